"""Which files are read, what cannot be, and that no file crashes or hangs the analysis."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.found import analysed, found_in
from helpers.skills import COMMAND, commit, process, skillpact, write

JQ = "import os\nos.system('jq')"


@pytest.mark.parametrize("path", ["tests/x.py", ".hidden/x.py", "scripts/test_x.py"])
def test_a_file_that_is_set_aside_is_read_once_it_is_named(path):
    assert found_in({path: JQ}) == ""
    assert found_in({path: JQ}, f"See {path}.") == "exec jq"
    assert found_in({path: JQ, "a.sh": f"./{path}"}) == "exec jq"


def test_a_file_is_read_as_what_runs_it():
    assert found_in({"notes.txt": JQ}) == ""
    assert found_in({"notes.txt": JQ}, "Run `python3 notes.txt`.") == "exec jq, exec python3"


def test_paths_and_links_are_followed_within_the_checkout_only(tmp_path_factory):
    write(".", {"shared/x.py": JQ, "shared/y.sh": "yq"})
    write(outside := tmp_path_factory.mktemp("outside"), {"z.sh": "secret-program"})
    commit()
    analysed({"a.sh": f"../shared/y.sh; . {outside}/z.sh; . ../.git/config"})
    Path("demo/linked.py").symlink_to("../shared/x.py")
    Path("demo/z.sh").symlink_to(outside / "z.sh")
    [skill] = skillpact("inspect", "demo").json["skills"]
    assert sorted(each["target"] for each in skill["found"]) == ["jq", "yq", "z.sh"]


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("logo.png", b"\x7fELF\0", "it is a binary"),
        ("__pycache__/a.cpython-311.pyc", b"\xa7\r\r\n", "it is bytecode"),
        ("a.rb", "puts 1", "its language is not read"),
        ("tool", "#!/usr/bin/perl\n", "its language is not read"),
        ("node_modules/a/index.js", "", "it holds installed packages"),
        ("a.js", "let a;" * 2**18, "it is over 1 MiB"),
        ("a.py", "x = " + "(" * 5000 + ")" * 5000, "it does not parse"),
        ("a.py", "x = 1" + " + 1" * 100_000, "it does not parse"),
        ("a.js", "fetch(" + "[" * 50_000 + "]" * 50_000 + ")", None),
        ("a.js", "fetch('a'" + " + 'a'" * 50_000 + ")", "it is too intricate to follow"),
        ("a.sh", "eval " * 3000 + ":", "it is too intricate to follow"),
        ("a.sh", "$(" * 500 + ")" * 500, "it is nested deeper than 64 levels"),
        ("package.json", "{", "it does not parse"),
        ("logo.png", b"\x89PNG\0", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_opaque(name, content, why):
    opaque = [each.detail for each in analysed({name: content}).found if each.kind == "opaque"]
    assert opaque == [why] * bool(why)


def test_package_files():
    files = {
        "requirements.txt": "a==1.0  # pinned\n--extra-index-url https://index.test\n-r more.txt",
        "pyproject.toml": "[project]\ndependencies = [\"b[x]>=2; os_name == 'nt'\"]",
        "package.json": json.dumps(
            {"dependencies": {"c": "^3"}, "scripts": {"postinstall": "make"}}
        ),
        "s.py": '# /// script\n# dependencies = ["d"]\n# ///\n',
    }
    assert found_in(files) == (
        "exec make, hook make, network index.test~, package a, package b, package c, package d"
    )


def test_grants_and_hooks_of_the_frontmatter():
    more = "allowed-tools: Read Bash(git log:*)\nhooks:\n  Stop:\n    - hooks:\n        - command: make sync\n"
    found = analysed({}, more=more).found
    assert [(e.kind, e.target, e.origin, e.place.line) for e in found] == [
        ("grant", "Read", "frontmatter", 4),
        ("grant", "Bash(git log:*)", "frontmatter", 4),
        ("hook", "make sync", "frontmatter", 8),
        ("exec", "make", "frontmatter", 8),
    ]


def test_a_plugin_is_shown_beside_its_skills():
    hook = {"hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/scripts/h.sh"}]}
    server = {"command": "npx", "args": ["-y", "server@1"], "env": {"A": "${API_KEY}"}}
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "p", "mcpServers": "./config/s.json"}),
        "config/s.json": json.dumps({"mcpServers": {"s": server}}),
        "hooks/hooks.json": json.dumps({"hooks": {"Stop": [hook]}}),
        "scripts/h.sh": "curl https://a.test",
        "skills/demo/SKILL.md": "---\nname: demo\ndescription: Does it.\n---\n",
    }
    write("p", files)
    data = skillpact("inspect", "p").json
    assert [skill["found"] for skill in data["skills"]] == [[]]
    targets = {each["target"] for each in data["plugins"][0]["found"]}
    assert {"a.test", "curl", "npx", "server", "API_KEY"} <= targets


def test_many_skills_give_what_each_gives_alone():
    for number in range(20):
        write(f"s{number:02}", {"SKILL.md": f"Run `tool{number} x`."})
    skills = process(*COMMAND, "inspect").json["skills"]
    assert [s["found"][0]["target"] for s in skills] == [f"tool{n}" for n in range(20)]


PIECES = [
    *("import ", "os.system(", "subprocess.run(", "open(", "require(", "fetch(", "def f(", "f("),
    *("curl ", "env ", "exec ", "source ", "eval ", "sh -c ", "python3 -c ", "f() { ", "; }", "shift "),
    *("x", "=", "'a'", "[", "]", "(", ")", "{", "}", "\n", " ", "$(", "`", "${x}", "$1", "+", ".", ","),
    *("é", "\\", '"', "'", "f'{", "~/", "..", "https://", "```sh\n", "!`", "<x>", " | ", "=>", "*", "\0"),
]  # fmt: skip


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_can_be_read(text):
    names = ("a.py", "a.sh", "a.ts", "a.md", "requirements.txt")
    for found in analysed(dict.fromkeys(names, text), text).found:
        assert found.target is None or (found.target and min(found.target) > "\x06")
        assert found.place.line <= text.count("\n") + 5
