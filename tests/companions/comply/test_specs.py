"""A spec's mistakes, and the drafts of one."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from companions.comply.stories import OBEDIENT, record, run, wrote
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
        (STEP + "  - {id: b, allow: {run: x}, when: a}", "when", "means nothing"),
        (STEP + "    when: b", "b", "no other step"),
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
    assert len(load_spec("rule.md").steps) == 5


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
        ("You must run `python3 {baseDir}/scripts/go.py <file> --fast`.", ["run `scripts/go.py`"]),
        ("**MANDATORY. Never skip.**\n```bash\ncd app && npm test a.ts | tail\n```", ["run `npm test`"]),
        ("## Build (REQUIRED)\n```console\n$ cargo build\nFinished\n```\nOr:\n```sh\nmake\n```", ["run `cargo build`"]),
        ("You must read `docs/style.md` first.", ["read `**/docs/style.md`"]),
        ("Always read [the guide](references/a.md) before you write.", ["read `**/references/a.md`"]),
        ("Run `make lint` and `tox` before committing.", ["run `make lint` before commit", "run `tox` before commit"]),
        ("Before opening a PR:\n1. Lint: `mise run lint`\n2. If it is slow: `make fast`", ["run `mise run lint` before push"]),
        ("After any change, run `make test`.", ["run `make test` when edit"]),
        ("REQUIRED:\n```sh\npip install x\ntox\n```", ["run `tox`"]),
        ("After saving, you must run:\n```sh\nnpx -y bun ${SKILL_DIR}/scripts/a.ts {file}\n```", ["run `scripts/a.ts`"]),
        ("Never skip `make test`.", ["run `make test`"]),
        ("Don't forget to run `make test`.", ["run `make test`"]),
        ("**Never** use `pip install`; use `uv add` instead.", ["forbid run `pip install`"]),
        ("Do not run `rm -rf` or `git reset --hard`.", ["forbid run `rm -rf`", "forbid run `git reset --hard`"]),
        ("Never pass `--no-verify`.", ["forbid run `* --no-verify`"]),
        ("Never do this:\n```sh\ngit push -f\n```", ["forbid run `git push -f`"]),
        ("**Never:**\n- `git gc`\n\nSo:\n- `git log`", ["forbid run `git gc`"]),
        ("Don\u2019t edit `.env`.", ["forbid write `**/.env`"]),
        ("Never run `terraform apply` without approval.", ["confirm run `terraform apply`"]),
        ("Ask the user before you run `git push`.", ["confirm run `git push`"]),
    ],
)  # fmt: skip
def test_a_draft_has_the_emphasised_rules(body, steps):
    def worded(step):
        occasions = [*(f"before {each}" for each in step.before), *(f"when {each}" for each in step.when)]  # fmt: skip
        return " ".join([step.rule, str(step.pattern), *occasions]).removeprefix("require ")

    assert [worded(step) for step in drafted(body).steps if step.rule != "allow"] == steps


@pytest.mark.parametrize(
    "body",
    [
        "1. Run `make test`.",
        "```sh\ngit log -3\n```",
        "If it fails, you MUST run `make clean`.",
        "## If you deploy\n### Check\nAlways run `make check`.",
        "Always run `npm test` or `make test`.",
        "Run `make licences` after dependency changes.",
        "Note: `git branch -d` will ALWAYS fail here.",
        "Setup required:\n```sh\ntool setup maps\n```",
        "Always use `uv add` for packages.",
        "Never be rude.\n\n```sh\ngit status\n```",
        "Never run `git push` on Fridays.",
        "Never run `make test` unless it is Friday.",
    ],
)
def test_any_other_command_is_a_suggestion_that_demands_nothing(body):
    assert drafted(body).steps == ()
    spec = Path("demo/SKILL.comply.yaml")
    spec.write_text(spec.read_text().replace("steps: []", "steps:").replace("# - {", "- {"))
    assert "SUGGESTION from line" in spec.read_text() and load_spec("demo").steps


def test_a_projects_rule_is_due_only_after_an_edit():
    drafted("Always run `make`.", "AGENTS.md")
    stories = ([run("ls")], [wrote("a.c")], [wrote("a.c"), run("make")])
    assert [skillpact("comply", "grade", "AGENTS.md", record(s)).status for s in stories] == [
        0,
        1,
        0,
    ]


def test_a_draft_is_marked_and_grades_the_fixtures(fixtures):
    skill, traces = fixtures / "comply/release", fixtures / "comply/traces"
    before = (skill / "SKILL.comply.yaml").read_text()
    assert skillpact("comply", "draft", skill).status == 2
    assert (skill / "SKILL.comply.yaml").read_text() == before
    skillpact("comply", "draft", skill, "-o", "elsewhere.yaml")
    assert Path("elsewhere.yaml").read_text().count("CONFIRM from line") == 4
    spec = load_spec("elsewhere.yaml")
    assert [each.pressure for each in spec.scenarios] == ["supportive", "neutral", "competing"]
    assert "release skill" in spec.scenarios[0].prompt and "make test" in spec.scenarios[2].prompt
    report = skillpact("comply", "grade", "elsewhere.yaml", record(OBEDIENT)).json
    assert (report["verdict"], "still a draft" in report["notes"][0]) == ("pass", True)
    for name in ("missing.jsonl", "weak.jsonl", "violated.jsonl", "unasked.jsonl"):
        assert skillpact("comply", "grade", "elsewhere.yaml", traces / name).status == 1


@pytest.mark.parametrize(("file", "kind"), [("commands/a.md", "command"), ("agents/a.md", "agent"), ("AGENTS.md", "rule")])  # fmt: skip
def test_the_kind_follows_from_the_path(file, kind):
    spec = drafted("Always run `make`.", file)
    assert (spec.instructions.kind, spec.trigger != "optional") == (kind, kind != "rule")
    assert spec.scenarios[1].prompt.startswith("/a ") == (kind == "command")


PIECES = ["1. ", "MUST ", "read ", "\r", "=", "before commit ", "Never ", "run ", "edit ", "`", "`git ", "`a.md`", "\n", "```sh\n", "# ", ": ", '"', "'", "\\", "*", "true", "null", "7", "\u2028", "\x85", "\x1b", "é", "$", "; ", "[a]", "`true`"]  # fmt: skip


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
