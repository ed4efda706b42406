import os
import re

import pytest

from helpers.skills import check, commit, skill_md, skillpact, text_at, write


def warnings(body="", files=None, *, more="", folder="skills/demo"):
    write(folder, {"SKILL.md": skill_md(more=more, body=body), **(files or {})})
    report = check(folder, "--allow-uncontracted")
    assert report["ok"]
    return [each for each in report["skills"][0]["findings"] if each["code"].startswith("X_")]


def only(code, found):
    assert [each["code"] for each in found] == [code]
    return found[0]


@pytest.mark.parametrize(
    ("body", "more", "at"),
    [
        ("```sh\nps | awk '{print $1}'\n```\n", "", "$1}'"),
        ('1. Run:\n\n   ```sh\n   echo "$0"\n   ```\n', "", '$0"'),
        ("```sh\ncat $1 | awk -F ',' '{print\t$2}'\n```\n", "argument-hint: FILE\n", "$2}'"),
    ],
)
def test_an_argument_placeholder_in_code(body, more, at):
    assert text_at(only("X_ARGUMENT_PLACEHOLDER", warnings(body, more=more))) == at


@pytest.mark.parametrize(
    ("body", "more"),
    [
        ("```sh\necho \"${1}\" \\$1 | awk '{print $(1)}'\n```\n", ""),
        ("It costs $1.\n", ""),
        ("```\nTotal: $1.50, $2,000, $10 or $2/month\n```\n", ""),
        ("```sh\ngh issue view $0\n```\n", "argument-hint: NUMBER\n"),
        ("Fix issue $0.\n```sh\ngh issue view $0\n```\n", ""),
    ],
)
def test_placeholders_that_are_meant_or_harmless(body, more):
    assert warnings(body, more=more) == []


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["```", "~~~"])
def test_a_fence_that_closes_early(mark, ending):
    body = "Say:\n@markdown\n# Title\n@sh\nls\n@\nMore\n@\n".replace("@", mark)
    found = only("X_FENCE_NESTED", warnings(body.replace("\n", ending)))
    assert (found["line"], "ends at line 10" in found["message"]) == (6, True)


def test_an_inner_fence_without_a_language():
    body = "@markdown\nLog:\n@\nerror\n@\nRun:\n@sh\nls\n@\n@\n".replace("@", "```")
    found = only("X_FENCE_NESTED", warnings(body))
    assert (found["line"], "ends at line 7" in found["message"]) == (5, True)


@pytest.mark.parametrize(
    "body",
    [
        "````markdown\n```sh\nls\n```\n````\n",
        "~~~markdown\n```sh\nls\n```\n~~~\n",
        "```markdown\n    ```sh\n    ls\n    ```\n```\n",
        "- ```sh\n  ls\n  ```\n\n```sh\nls\n```\n",
    ],
)
def test_fences_that_nest_well(body):
    assert warnings(body) == []


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("Run `python3 scripts/rank.py --all`.", "scripts/rank.py"),
        ("- `./scripts/rank.py` ranks them", "scripts/rank.py"),
        ("Start `${CLAUDE_SKILL_DIR}/bin/rank.sh`, then `{baseDir}/bin/rank.sh`.", "bin/rank.sh"),
        ("Read `references/rules.md`.", "references/rules.md"),
    ],
)
def test_a_named_file_is_missing(body, path):
    found = only("X_FILE_MISSING", warnings(body, {"scripts/other.py": ""}))
    assert text_at(found).startswith(path)


@pytest.mark.parametrize(
    "body",
    [
        "Run `scripts/other.py`.",
        "See `references/*.md` and `references/<topic>.md`.",
        "For example, `scripts/rotate.py`.",
        "Save it to `references/notes.md`.",
        "Run `python scripts/script_name.py --help`.",
        "Paths are relative (`scripts/example.py`, `references/guide.md`).",
        "Read `references/local.md` if it exists.",
        "Run the project's `scripts/build.sh`.",
        "Read `references/rules.md` in the sibling skill.",
        "Take any name (e.g. `run.sh`, `scripts/demo.sh`).",
        "The checkout must contain `scripts/train.py`.",
        "It is in the build skill's `references/schema.md`.",
        "Read `{baseDir}/config.json`.",
        "```\nRun `scripts/rank.py`\n```",
    ],
)
def test_named_files_that_need_not_be_there(body):
    write("skills/sibling", {"references/rules.md": ""})
    assert warnings(body, {"scripts/other.py": ""}) == []


def test_a_file_of_the_repository_serves_only_its_own_skills():
    write(".", {"scripts/build.sh": ""})
    commit()
    assert warnings("Run `scripts/build.sh`.", folder=".claude/skills/demo") == []
    only("X_FILE_MISSING", warnings("Run `scripts/build.sh`."))


def test_a_missing_file_that_is_also_linked_is_reported_once():
    only("X_LINK_BROKEN", warnings("Read [`references/rules.md`](references/rules.md)."))


@pytest.mark.parametrize(
    ("tools", "fix"), [("Read Webfetch", "WebFetch"), ("Bash(git:*) Git(log)", "Bash(")]
)
def test_an_unknown_tool(tools, fix):
    assert fix in str(only("X_TOOL_UNKNOWN", warnings(more=f"allowed-tools: {tools}\n")))


def test_tools_of_servers_and_other_harnesses_are_not_unknown():
    tools = "Bash(echo $(Date) Now) mcp__db__Query read_file GitHub:create_issue Task"
    assert warnings(more=f"allowed-tools: {tools}\n") == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "import os\nif os.sep\n    pass\n"),
        ("a.py", "import os\nprint 'old'\n"),
        ("a.py", "x = f'{1}'\ny = (1,\n"),
        ("a.sh", "ls\n<<<<<<< HEAD\nls -l\n=======\nls -a\n>>>>>>> other\n"),
    ],
)
def test_a_script_that_does_not_parse(name, text):
    found = only("X_SCRIPT_SYNTAX", warnings(files={f"scripts/{name}": text}))
    assert (found["file"], found["line"]) == (f"skills/demo/scripts/{name}", 2)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'print(f"{d["key"]}")\n'),
        ("a.py", 'print(f"{\n1\n}")\n'),
        ("a.py", "type Pair = tuple\n"),
        ("a.py", "def first[T](items: list[T]): pass\n"),
        ("a.py", "x = t'{1}'\n"),
        ("a.py", "try: pass\nexcept OSError, ValueError: pass\n"),
        ("a.py", "#!/usr/bin/python2\nprint 'old'\n"),
        ("a.py", "class {{name}}: pass\n"),
        ("templates/a.py", "def <name>():\n"),
    ],
)
def test_another_python_or_a_template_is_no_syntax_error(path, text):
    assert warnings(files={path: text}) == []


@pytest.mark.parametrize("home", ["/Users/kq7", "/home/kq7", "C:\\Users\\kq7", "/mnt/c/Users/kq7"])
def test_a_home_path(home):
    found = warnings(f"Open {home}/a and {home}/b.", {"a.sh": f"ls '{home}/a'\n"})
    assert [each["code"] for each in found] == ["X_HOME_PATH"] * 2
    assert all(text_at(each).startswith(home) for each in found)


def test_paths_that_are_nobodys_home():
    names = ("me", "username", "you", "runner", "vscode", "Shared", "work", "<name>", "$USER")
    body = " ".join(f"/Users/{name}/a" for name in names) + " https://example.com/home/news/a"
    assert warnings(body, {"tests/test_a.py": "HOME = '/home/kq7/a'"}) == []


def test_links_that_lead_nowhere_or_out_of_the_repository():
    write(".", {"repo/shared.md": "", "repo/demo/a.md": "", "outside.md": ""})
    commit("repo")
    targets = {"gone": "b.md", "loop": "loop", "out": "../../outside.md", "ok": "../shared.md"}
    for name, target in targets.items():
        os.symlink(target, f"repo/demo/{name}")
    found = warnings(folder="repo/demo")
    assert {each["code"] for each in found} == {"X_LINK_DANGLING"}
    assert [re.sub(".*/", "", each["file"]) for each in found] == ["gone", "loop", "out"]


def test_validate_does_not_read_the_other_files():
    warnings("```sh\necho $1\n```\n", {"a.py": "if"})
    assert "X_" not in skillpact("validate", "skills/demo").stdout
