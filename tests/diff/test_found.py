"""What a change lets a skill's files do, with or without a contract."""

import json
import shutil
from pathlib import Path

import pytest

from helpers.skills import check, commit, git, make_skill, skill_md, skillpact, write

TOOLS = "allowed-tools: Read Bash(git:*) Bash(make test) mcp__a__*\n"
SCRIPT = "import subprocess, requests, sys\nsubprocess.run(['git'])\nrequests.get('https://a.test')\nrequests.get(sys.argv[1])\nopen('out', 'w')\n"
BASE = {
    "SKILL.md": skill_md(more=TOOLS),
    "a.py": SCRIPT,
    "b.rb": "puts 1",
    "README.md": "```sh\ngit clone https://c.test/a\n```",
    "requirements.txt": "requests==2",
}


def widenings(base, *arguments):
    report = check(
        "--no-tests", "--allow-uncontracted", "--fail-on-widen", "--base", base, *arguments
    )
    subjects = report["skills"] + report["plugins"]
    found = [c["message"] for s in subjects for c in s["changes"] if c["direction"] == "widened"]
    assert report["widened"] == bool(found) != report["ok"]
    return " ".join(found)


def tools(text):
    return {"SKILL.md": skill_md(more=f"allowed-tools: {text}\n")}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.py": SCRIPT + "requests.get('https://b.test')"}, "It can now reach b.test."),
        ({"a.py": SCRIPT + "requests.get(other)"}, "It can now reach a host that cannot be worked out."),
        ({"c.sh": "jq -n 1"}, "It can now run jq."),
        ({"c.sh": "echo $API_KEY $MODE"}, "It now reads the secret API_KEY."),
        ({"c.sh": "cat ~/.aws/credentials"}, "It can now read ~/.aws/credentials."),
        ({"requirements.txt": "requests==2\nleft"}, "It now uses the package left."),
        ({"b.rb": "puts 2"}, "It changes what cannot be read in b.rb: its language is not read."),
        (tools("Bash(make:*)"), "It now grants itself Bash(make:*)."),
        ({"requirements/more.txt": "left"}, "It now uses the package left."),
        ({"requirements.txt": "requests @ git+https://a.test/fork"}, "Of requests it takes @git+https://a.test/fork in place of ==2."),
        ({".npmrc": "registry=https://b.test/"}, "It can now reach b.test."),
        ({"config.json": '{"api_url": "https://b.test"}'}, "It can now reach b.test."),
        ({"c.sh": "echo > .github/workflows/a.yml"}, "It can now write .github/workflows/a.yml."),
        ({"c.sh": "curl https://c.test"}, "It can now run curl. It can now reach c.test."),
        ({"a.mdx": "Run `npm run go`.", "package.json": '{"scripts": {"go": "jq", "b": "yq"}}'}, "It can now run npm. It can now run jq."),
        ({"Makefile": "all:"}, "It now holds what cannot be read in Makefile: its language is not read."),
        ({"CONTRIBUTING.md": "Run `ruff check`.", "c.sh": "echo $SORT_KEY $MAX_TOKEN_LENGTH"}, ""),
        (tools("Bash"), "It now grants itself Bash."),
        ({"SKILL.md": skill_md(more=TOOLS, body="!`git status`")}, "It now runs `git status` unasked, when the skill loads."),
        (tools("[Read, 'Bash(git log *)', 'Bash(make  test)', mcp__a__b, TodoWrite]"), ""),
        ({"a.py": "", "lib/moved.py": SCRIPT}, ""),
        ({"b.rb": None, "c.rb": "puts 1"}, ""),
        ({"a.py": SCRIPT + "open('other', 'w')"}, ""),
        ({"requirements.txt": "Requests==3"}, ""),
        ({"SKILL.md": skill_md(more=TOOLS, body="```sh\npython a.py | grep x\n```")}, ""),
    ],
)  # fmt: skip
def test_what_widens_a_skill_without_a_contract(files, expected):
    write("demo", BASE), write("old/demo", BASE)
    base = commit()
    write("demo", {name: text for name, text in files.items() if text is not None})
    for name in (name for name, text in files.items() if text is None):
        Path("demo", name).unlink()
    commit()
    assert widenings(base, "demo") == expected
    for old in ("old/demo", base):
        assert skillpact("diff", old, "demo", "--fail-on-widen").status == bool(expected)


def test_what_the_bases_contract_declared_is_nothing_new():
    make_skill(declare={"exec": ["python3", "jq"]})
    base = commit()
    write("demo", {"c.sh": "jq -n 1"})
    assert widenings(base) == ""


def test_a_new_mark_widens():
    make_skill()
    base = commit()
    make_skill(x={"skillpact": {"not_run": [{"path": "samples", "why": "Shown."}]}})
    assert "no longer has to be declared" in widenings(base)


def test_a_moved_skill_is_compared_with_itself():
    write("one/demo", BASE)
    base = commit()
    git("mv", "one", "two")
    assert widenings(base) == ""


@pytest.mark.parametrize("how", ["link", "command"])
def test_a_file_outside_the_skill_counts_and_selects_it(how):
    write(
        ".",
        {
            "shared/x.sh": "true",
            "demo/SKILL.md": skill_md(body="Run `../shared/x.sh`." * (how == "command")),
        },
    )
    if how == "link":
        Path("demo/scripts").symlink_to("../shared")
    base = commit()
    write("shared", {"x.sh": "jq -n 1"})
    assert widenings(base, "--changed-since", base) == "It can now run jq."


def hook(command, matcher="Edit|Write"):
    group = {"matcher": matcher, "hooks": [{"command": command}]}
    return {"hooks/hooks.json": json.dumps({"hooks": {"Stop": [group]}})}


def server(name="s", image="good"):
    return {".mcp.json": json.dumps({name: {"command": "docker", "args": ["run", image]}})}


@pytest.mark.parametrize(
    ("files", "directions"),
    [
        (hook("git push"), ["widened"]),
        (hook("git status", matcher="Edit|Bash"), ["widened"]),
        (hook("git status", matcher=""), ["widened"]),
        (hook("git status", matcher="Edit"), []),
        (hook("git status -s"), ["changed"]),
        (server(image="other"), ["widened"]),
        (server(name="renamed"), []),
        ({".mcp.json": '{"s": {"command": "docker", "args": 5}}'}, ["widened"]),
        ({".mcp.json": '{"hooks": "\\ud800"}'}, ["narrowed"]),
        ({}, []),
    ],
)
def test_what_changes_a_plugin_wherever_it_moves(files, directions):
    plugin = {".claude-plugin/plugin.json": '{"name": "tools"}', "skills/demo/SKILL.md": skill_md()}
    write("old", plugin | hook("git status") | server())
    base = commit()
    shutil.copytree("old", ".git/copy")
    git("mv", "old", "p")
    write("p", files)
    [result] = check("--no-tests", "--allow-uncontracted", "--base", base, "p")["plugins"]
    assert result["name"] == "tools"
    assert [each["direction"] for each in result["changes"]] == directions
    for old in (base, ".git/copy"):
        assert skillpact("diff", old, "p", "--fail-on-widen").status == ("widened" in directions)


def test_a_plugins_hook_fails_the_run_and_survives_a_merge():
    write("p", {".claude-plugin/plugin.json": "{}", "skills/demo/SKILL.md": skill_md()})
    base = commit()
    write(
        "p",
        {"hooks/hooks.json": json.dumps({"hooks": {"Stop": [{"hooks": [{"command": "make"}]}]}})},
    )
    assert (
        widenings(base, "p/skills")
        == "It now runs `make` unasked, when Stop fires. It can now run make."
    )
    shard = check("--no-tests", "--allow-uncontracted", "--base", base, "--shard", "1/1")
    write(".", {"report.json": json.dumps(shard)})
    assert [skillpact("merge", "report.json", *f).status for f in ((), ("--fail-on-widen",))] == [
        0,
        1,
    ]
