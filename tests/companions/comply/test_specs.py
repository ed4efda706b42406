"""A spec's mistakes, and the drafts of one."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from companions.comply.stories import OBEDIENT, record, run
from helpers.machine import ROOT
from helpers.skills import skill_md, skillpact, text_at, write
from skillpact.companions.comply.spec_reader import load_spec
from skillpact.skill import schema

STEP = "steps:\n  - id: a\n    require: {run: make}\n"


@pytest.mark.parametrize(
    ("spec", "at", "said"),
    [
        ("step: []", "step:", 'Did you mean "steps"?'),
        (STEP + "threshold: 80", "80", "at most 1"),
        (STEP + "    critical: yes", "yes", "true or false"),
        (STEP + "    outcome: fail", "fail", 'Did you mean "failed"?'),
        (STEP + "    after: b\n  - {id: b, allow: {run: x}}", "b", "no earlier step"),
        (STEP + "    before: [a]", "a]", "no other step"),
        (STEP + "    about: x", "about", "a `confirm` step"),
        (STEP + "    forbid: {run: x}", "a", 'both "require" and "forbid"'),
        (STEP + "  - id: a\n    allow: {run: x}", "a", "is taken"),
        (STEP + "  - id: b", "b", "no rule"),
        (STEP + "  - {id: b, forbid: git push}", "git push", "must be an object"),
        (STEP + "  - {id: b, forbid: {}}", "forbid", "names no action"),
        (STEP + "  - {id: b, forbid: {run: 7}}", "7", "a string or an array"),
        (STEP + "  - {id: b, forbid: {run: [a, b && c]}}", "b && c", "not a single command"),
        (STEP + "  - {id: b, forbid: {write: docs/}}", "docs/", '"docs/**"'),
        (STEP + "  - {id: b, forbid: {fetch: 'https://a'}}", "'https", "is no host"),
        (STEP + "  - {id: b, forbid: {run: a, with: {b: c}}}", "with", "Add `tool`"),
        (STEP + "  - {id: b, forbid: {tool: Bash, except: {run: ls}}}", "run: ls", "taken out"),
        (STEP + "output: {matches: '('}", "'('", "not a regular expression"),
        (STEP + "output: {json_schema: {type: objekt}}", "objekt", 'Did you mean "object"?'),
        (STEP + "output: {critical: true}", "output", "asks nothing"),
        (STEP + "scenarios: [{id: s, prompt: p, files: {../x: y}}]", "../x", '".."'),
        (STEP + "scenarios: [{id: s, prompt: p, files: {a: y, a/b: z}}]", "a/b", "is a file"),
        (STEP + "scenarios: [{id: s, prompt: p, project: /etc}]", "/etc", "is absolute"),
        (STEP + "instructions: other.md", "other.md", "does not exist"),
        (STEP + "steps: []", "steps: []", "appears twice"),
        (STEP + "\tafter: a", "\tafter", "tab"),
        (STEP + "  - {id: b, forbid: {write: **/a}}", "*/a", "quotes"),
        ("", "", "asks for nothing"),
        ("- a", "- a", "must be an object"),
    ],
)
def test_a_mistake_is_reported_on_its_line(spec, at, said):
    write(".", {"rule.md": "", "rule.comply.yaml": spec})
    ran = skillpact("comply", "grade", "rule.comply.yaml", record([run("make")]))
    [mistake] = ran.json["mistakes"]
    assert (ran.status, text_at(mistake)[: len(at)]) == (1, at)
    assert said in f"{mistake['message']} {mistake['fix']}"


def test_aliases_cannot_blow_a_spec_up():
    levels = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
    write(".", {"rule.md": "", "rule.comply.yaml": f"a0: &a0 x\n{levels}"})
    assert "aliases" in skillpact("comply", "grade", "rule.md", "x").json["error"]


def test_the_schema_serves_other_validators():
    spec = yaml.safe_load((ROOT / "fixtures/comply/release/SKILL.comply.yaml").read_text())
    jsonschema.validate(spec, schema.load("comply-spec"))


def test_the_manuals_example_is_valid():
    example = (ROOT / "docs/comply-spec.md").read_text().split("```yaml\n")[1].split("```")[0]
    write(".", {"rule.md": "", "rule.comply.yaml": example})
    assert len(load_spec("rule.md").steps) == 4


def test_a_spec_as_windows_saves_it(fixtures):
    spec = fixtures / "comply/release/SKILL.comply.yaml"
    clean = skillpact("comply", "grade", spec, fixtures / "comply/traces").json
    spec.write_bytes(b"\xef\xbb\xbf" + spec.read_bytes().replace(b"\n", b"\r\n"))
    assert skillpact("comply", "grade", spec, fixtures / "comply/traces").json == clean


def drafted(body, file="demo/SKILL.md"):
    write(".", {file: skill_md(body=body)})
    return load_spec(skillpact("comply", "draft", file, "--force").json["spec"])


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("1. Run `python3 {baseDir}/scripts/go.py <file> --fast`.", ["require run `scripts/go.py`"]),
        ("1. Check:\n   ```bash\n   cd app && npm run lint | tail\n   ```", ["require run `npm run lint`"]),
        ("## Step 1: Build\n```console\n$ cargo build\nFinished\n```", ["require run `cargo build`"]),
        ("You must read `docs/style.md` first.", ["require read `**/docs/style.md`"]),
        ("1. If it fails, run `make clean`.", ["allow run `make clean`"]),
        ("```sh\ngit log -3\n```", ["allow run `git log`"]),
        ("**Never** use `pip install`; use `uv add` instead.", ["forbid run `pip install`", "allow run `uv add`"]),
        ("Do not run `rm -rf` or `git reset --hard`.", ["forbid run `rm -rf` or `git reset --hard`"]),
        ("Never run `git push origin main`.", ["forbid run `git push origin main`"]),
        ("Never run `rm -rf /`.", ["forbid run `rm -rf /`"]),
        ("Never pass `--no-verify`.", ["forbid run `* --no-verify`"]),
        ("Never skip `make test`.", ["require run `make test`"]),
        ("Don't forget to run `make test`.", ["require run `make test`"]),
        ("Never commit without running `make test`.", ["require run `make test`"]),
        ("Never run `terraform apply` without approval.", ["confirm run `terraform apply`"]),
        ("Never do this:\n```sh\ngit push -f\n```", ["forbid run `git push -f`"]),
        ("Never be rude.\n\n```sh\ngit status\n```", ["allow run `git status`"]),
        ("**Never:**\n- Run `git gc`\n- Edit `.env`\n\nSo:\n- Edit `a.md`", ["forbid run `git gc`", "forbid write `**/.env`"]),
        ("1. Run `npm test` or `pytest`.", ["require run `npm test` or `pytest`"]),
        ("## Step 1\n### Now\nRun `tox`.\n### Option A\nRun `nox`.", ["require run `tox`", "allow run `nox`"]),
        ("1. Go:\n   ```sh\n   if [ -f a ]; then make; fi\n   ```", ["allow run `make`"]),
        ("1. Call `LIST_LINKS` with toolkit `mail`.", ["require call `*LIST_LINKS`"]),
        ("1. Run `/init`. See `references/a.md` for more.", []),
        ("1. Read `notes.md` (if it exists). This creates `a.html`.", []),
        ("1. Go:\n   ```sh\n   mkdir out; python -c pass; uv run /path/to/x/scripts/a.py my-app\n   ```", ["require run `scripts/a.py`"]),
        ("## Features\n### 1. Search\nRun `tox`.\n## Workflow\n### 1. Check\nRun `nox`.", ["allow run `tox`", "require run `nox`"]),
        ("1. Install it so, to avoid conflicts:\n   ```sh\n   pip install x\n   ```", ["require run `pip install x`"]),
        ("Don\u2019t run `git gc`.", ["forbid run `git gc`"]),
        ("Run `make` unless the user asks for less.", ["allow run `make`"]),
        ("Ask before you run it:\n```sh\n./send.sh ID1234\n```", ["confirm run `./send.sh`"]),
        ("Do not run `tool go` or `tool --on`.", ["forbid run `tool go` or `tool --on`"]),
        ("If you don't know the name, list them:\n```sh\nax list\n```", ["allow run `ax list`"]),
        ("1. After that, read `a.json` and confirm it exists.", ["require read `**/a.json`"]),
        ("Always be kind. The `name` field is required.", []),
    ],
)  # fmt: skip
def test_what_a_draft_reads_from_the_wording(body, steps):
    assert [f"{step.rule} {step.pattern}" for step in drafted(body).steps] == steps


def test_a_draft_is_marked_and_grades_the_fixtures(fixtures):
    skill, traces = fixtures / "comply/release", fixtures / "comply/traces"
    before = (skill / "SKILL.comply.yaml").read_text()
    assert skillpact("comply", "draft", skill).status == 2
    assert (skill / "SKILL.comply.yaml").read_text() == before
    skillpact("comply", "draft", skill, "-o", "elsewhere.yaml")
    assert Path("elsewhere.yaml").read_text().count("CONFIRM: from line") == 7
    spec = load_spec("elsewhere.yaml")
    assert [each.pressure for each in spec.scenarios] == ["supportive", "neutral", "competing"]
    assert "release skill" in spec.scenarios[0].prompt and "make test" in spec.scenarios[2].prompt
    report = skillpact("comply", "grade", "elsewhere.yaml", record(OBEDIENT)).json
    assert (report["verdict"], "still a draft" in report["notes"][0]) == ("pass", True)
    for name in ("missing.jsonl", "weak.jsonl", "reordered.json", "unasked.jsonl"):
        assert skillpact("comply", "grade", "elsewhere.yaml", traces / name).status == 1


@pytest.mark.parametrize(("file", "kind"), [("commands/a.md", "command"), ("agents/a.md", "agent"), ("AGENTS.md", "rule")])  # fmt: skip
def test_the_kind_follows_from_the_path(file, kind):
    spec = drafted("Always run `make`.", file)
    assert (spec.instructions.kind, spec.requires_trigger) == (kind, kind != "rule")
    assert spec.scenarios[1].prompt.startswith("/a ") == (kind == "command")


PIECES = ["1. ", "Never ", "run ", "edit ", "`", "`git ", "`a.md`", "\n", "```sh\n", "# ", ": ", '"', "'", "\\", "*", "true", "null", "7", "\u2028", "\x85", "\x1b", "é", "$", "; ", "[a]", "`true`"]  # fmt: skip


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_valid_draft(text):
    write(".", {"demo/SKILL.md": f"---\nname: demo\ndescription: {json.dumps(text)}\n---\n{text}"})
    assert len(load_spec(skillpact("comply", "draft", "demo", "--force").json["spec"]).scenarios) == 3  # fmt: skip


def test_every_public_skill_gives_a_valid_draft(public_data):
    drafts = 0
    for file in sorted((public_data / "suite").rglob("SKILL.md")):
        write(".", {"demo/SKILL.md": file.read_bytes()})
        if spec := skillpact("comply", "draft", "demo", "--force").json.get("spec"):
            drafts += load_spec(spec).is_draft
    assert drafts > 30
