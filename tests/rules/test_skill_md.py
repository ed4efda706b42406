import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.skills import codes, commit, contract, findings, make_skill, skill_md, skillpact
from skillpact.skill.skill_md import read_skill_md
from skillpact.skill.source import Source, Unreadable

ALIASES = "a0: &a0 {k: v}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)


def described(value):
    return f"---\nname: demo\ndescription: {value}\n---\n"


@pytest.mark.parametrize(
    "text",
    [
        skill_md().replace("\n", "\r\n"),
        skill_md().replace("---\n", "--- \n"),
        described(">-\n  Folded: over\n  two lines."),
        described("Plain,\n  and wrapped."),
        described('"Ticket #12"'),
        described("é" * 1024),
        skill_md(more="model: fast\nuser-invocable: false\nhooks: {Stop: [{type: x}]}\n"),
        skill_md(
            more='metadata: {"openclaw": {"requires": {"bins": ["python3"]}}, "team": "docs"}\n'
        ),
        skill_md(more="allowed-tools: Read Bash(cut -d, -f1:*)\n"),
        skill_md(body="line\n" * 500),
    ],
)
def test_accepted_as_people_save_it(text):
    assert findings(make_skill(files={"SKILL.md": text})) == []


@pytest.mark.parametrize(
    ("text", "code", "level", "line", "words"),
    [
        ("\ufeff" + skill_md(), "X_BOM", "warn", 1, "BOM"),
        (skill_md().encode("utf-16"), "FRONTMATTER_MISSING", "error", 1, "UTF-8"),
        (described("café").encode("latin-1"), "FRONTMATTER_MISSING", "error", 3, "UTF-8"),
        ("\n" + skill_md(), "FRONTMATTER_MISSING", "error", 1, "very first line"),
        ("---\nname: demo\n", "FRONTMATTER_MISSING", "error", 1, "never ends"),
        ("---\n- a\n---\n", "FRONTMATTER_MISSING", "error", 2, "key: value"),
        (described("Use when: asked"), "FRONTMATTER_MISSING", "error", 3, "quotes"),
        (described('"Never closed'), "FRONTMATTER_MISSING", "error", 3, "quotes"),
        (described("é\x07"), "FRONTMATTER_MISSING", "error", 3, "control character"),
        (skill_md(more="metadata:\n\ta: b\n"), "FRONTMATTER_MISSING", "error", 5, "tab"),
        (skill_md(more="date: 2026-13-45\n"), "FRONTMATTER_MISSING", "error", 4, "quotes"),
        (skill_md(more="a: " + "[" * 50_000 + "\n"), "FRONTMATTER_MISSING", "error", 4, "deeper"),
        (skill_md(more=ALIASES), "FRONTMATTER_MISSING", "error", 18, "aliases"),
        (described('"  "'), "FM_DESCRIPTION", "error", 3, "blank"),
        (described("yes"), "FM_DESCRIPTION", "error", 3, "quotes"),
        (described("x" * 1025), "FM_DESCRIPTION", "error", 3, "1024"),
        (skill_md().replace("description", "descripton"), "FM_DESCRIPTION", "error", 3, "Rename"),
        (skill_md().replace("name: demo\n", ""), "FM_NAME", "error", 1, "name"),
        (skill_md(more=f"compatibility: {'x' * 501}\n"), "FM_COMPAT", "error", 4, "500"),
        (skill_md(body="line\n" * 501), "BODY_LONG", "warn", 505, "501"),
        (described("Fixes ticket #12 too"), "X_FM_CUT", "warn", 3, "#12 too"),
        (skill_md(more="allowed-tools: Read, Grep\n"), "X_FM_FORM", "warn", 4, "allowed-tools"),
        (skill_md(more="argument-hint: [file]\n"), "X_FM_FORM", "warn", 4, "argument-hint"),
        (skill_md(more="metadata:\n  a: b\n  tags: [x]\n"), "X_FM_FORM", "warn", 6, "metadata"),
        (skill_md(more="name: demo\n"), "X_FM_REPEATED_KEY", "warn", 4, "twice"),
        (skill_md(body="See [it]({baseDir}/Tool.py).\n"), "X_LINK_BROKEN", "warn", 5, '"tool.py"'),
        (skill_md(body="\n![x](img/a%20b.png#top)\n"), "X_LINK_BROKEN", "warn", 6, "img/a b.png"),
        (skill_md(body="[a][1]\n\n[1]: gone.md\n"), "X_LINK_BROKEN", "warn", 7, "missing"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_mistake_gets_its_line_and_its_fix(text, code, level, line, words):
    [finding] = findings(make_skill(files={"SKILL.md": text}))
    assert (finding["code"], finding["level"], finding["line"]) == (code, level, line)
    assert words in finding["message"]
    assert (finding["file"], finding["where"]) == ("demo/SKILL.md", "SKILL.md")


def test_only_real_links_into_the_skill_are_checked():
    body = (
        "[a](tool.py) [b]({baseDir}/tool.py#L1) [c](https://example.com/x.md) [d](#top)\n"
        "[e](../other/SKILL.md) [f](URL) [g](<file>.md) `[h](gone.md)` [i](mailto:a@example.com)\n"
        "\n```\n[j](gone.md)\n```\n\n    [k](gone.md)\n"
    )
    assert findings(make_skill(files={"SKILL.md": skill_md(body=body)})) == []


def test_a_lower_case_file_name_is_refused():
    [finding] = findings(make_skill(files={"SKILL.md": None, "skill.md": skill_md()}))
    assert (finding["code"], finding["file"]) == ("SKILL_MD_MISSING", "demo/skill.md")
    assert "rename" in finding["message"]


def test_a_name_that_is_not_a_name_is_offered_one():
    make_skill(files={"SKILL.md": skill_md("My Demo")})
    assert 'Write "my-demo"' in findings()[0]["message"]


@pytest.mark.parametrize(("version", "level"), [("0.6", "warn"), ("0.7", "error")])
def test_the_name_is_that_of_the_folder(version, level):
    make_skill(contract_version=version).rename("elsewhere")
    for arguments in ([], ["--contract", "elsewhere/skill.contract.json"]):
        [finding] = findings("elsewhere", *arguments)
        assert (finding["code"], finding["level"], finding["line"]) == ("FM_NAME_DIR", level, 2)
    Path("elsewhere/skill.contract.json").rename("kept.json")
    assert codes("elsewhere", "--contract", "kept.json") == []


def test_a_checkout_under_another_name_is_told_how_to_check_out(monkeypatch):
    monkeypatch.chdir(make_skill().rename("demo-skill").resolve())
    commit()
    assert "`path: demo`" in findings(".")[0]["message"]


@given(
    st.lists(
        st.sampled_from([*"\n :-[]{}&*!|>'\"#?\ta1", "<<", "!!int ", "!!set ", "\x85"]), max_size=14
    )
)
@settings(max_examples=500)
def test_any_frontmatter_is_read_or_refused_at_a_line_of_the_file(pieces):
    text = f"---\n{''.join(pieces)}\n---\n"
    try:
        md = read_skill_md(Source("SKILL.md", text.encode()))
        places = [md.place(key) for key in md.fields]
    except Unreadable as refusal:
        places = [refusal.problem.place]
    assert all(1 <= place.line <= text.count("\n") + 1 for place in places)


def test_the_files_that_broke_other_tools(public_data, monkeypatch, tmp_path):
    for case in json.loads((public_data / "skill-md/expected.json").read_text()):
        folder = tmp_path / case["dir"]
        shutil.copytree(
            public_data / "skill-md" / case["dir"], folder, copy_function=shutil.copyfile
        )
        folder.chmod(0o755)
        data = contract(case["name"], capability={"entry": {"doc": "SKILL.md"}})
        (folder / "skill.contract.json").write_text(json.dumps(data))
        monkeypatch.chdir(folder if case.get("run_from_inside") else tmp_path)
        result = skillpact("validate", "." if case.get("run_from_inside") else folder).json
        assert result["ok"] == (case["verdict"] == "accept"), case["slug"]
        wanted = case.get("should_warn") or case.get("must_mention")
        said = (
            [(wanted["word"] in f["message"], f["line"]) for f in result["findings"]]
            if wanted
            else []
        )
        assert said == ([(True, wanted["line"])] if wanted else result["findings"]), case["slug"]
        if "description" in case:
            md = read_skill_md(Source.read(folder / "SKILL.md", "SKILL.md"))
            assert md.get("description").strip() == case["description"]
