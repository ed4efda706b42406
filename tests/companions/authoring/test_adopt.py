"""`skillpact adopt`, on small repositories."""

import json
import socket
from pathlib import Path

import pytest
import yaml

from helpers.skills import commit, git, make_skill, skill_md, skillpact, uncontracted, write
from skillpact.companions.authoring.adopt import workflow
from skillpact.companions.authoring.adopt.candidates import documented_commands, suite_commands
from skillpact.companions.authoring.widening import visible_code
from skillpact.sandbox.machine_problems import MachineProblem
from skillpact.skill.loader import load_skill

WORKFLOW = Path(workflow.FILE)
PARSER = "import argparse\nargparse.ArgumentParser().parse_args()\n"


def skill(name, body="", **scripts):
    files = {f"scripts/{stem}.py": text for stem, text in scripts.items()}
    write(name, {"SKILL.md": skill_md(Path(name).name, body=body), **files})


def fence(*lines):
    return "\n".join(["```sh", *lines, "```", ""])


def adopt(*arguments):
    ran = skillpact("adopt", "--yes", *arguments)
    assert ran.status == 0, ran
    return {each["path"]: each for each in ran.json["skills"]}


def contract(name):
    return json.loads(Path(name, "skill.contract.json").read_text())


def scopes(name):
    permissions = contract(name)["permissions"].items()
    return {e: p.get("scope", "any") for e, p in permissions if p["level"] != "none"}


def inputs():
    return yaml.safe_load(WORKFLOW.read_text())["jobs"]["check"]["steps"][1]["with"]


def test_each_skill_gets_the_best_cases_that_it_has(sandbox):
    noting = "import sys\nopen(sys.argv[2], 'w').write(open(sys.argv[1]).read())\nprint('copied')"
    skill(
        "documented",
        fence("python {baseDir}/scripts/a.py in.txt copy", "python scripts/a.py in.txt out"),
        a=noting,
    )
    write("documented", {"in.txt": "text"})
    skill("helpful", a=PARSER, broken="raise SystemExit(3)")
    skill("terse", a="import sys\nif len(sys.argv) < 2: sys.exit('Usage: a F')\nopen(sys.argv[1])")
    skill("crashing", a="print('Usage: ' + undefined)")
    skill("style", fence("git status"))
    commit()
    skills = adopt()
    assert {name for name, each in skills.items() if each["level"] == "L2-tested"} == {
        "documented",
        "helpful",
        "terse",
    }
    assert scopes("documented")["write"] == ["$OUTPUT"]
    assert [case["run"][2:] for case in contract("helpful")["tests"]["cases"]] == [["--help"]]
    [usage] = contract("terse")["tests"]["cases"]
    assert usage["expect"] == {"exit_code": 1, "stderr_contains": "Usage"}
    assert "NameError" in skills["crashing"]["next_step"]
    assert (contract("style")["kind"], scopes("style")) == ("instructions", {"exec": ["git"]})
    assert inputs()["python-version"].startswith("3.")
    assert "case" not in skills["style"]["next_step"]
    commit()
    assert skillpact("adopt").json["written"] == []
    assert git("status", "--porcelain") == ""


def test_a_skills_own_suite_is_its_case(sandbox):
    suite = (
        "require('node:test')('adds', () => require('node:assert')(require('../add.js')(1) == 2))"
    )
    uncontracted("demo")
    write("demo", {"add.js": "module.exports = (n) => n + 1", "test/add.test.js": suite})
    assert adopt()["demo"]["level"] == "L2-tested"
    assert [case["id"] for case in contract("demo")["tests"]["cases"]] == ["suite"]


def test_no_command_gets_the_network_or_needs_a_rare_program(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket\nsocket.socket().connect_ex({server.getsockname()})\nprint('done')"
        skill("calling", fence("python3 scripts/a.py"), a=call)
        rare = "import subprocess\nsubprocess.run(['strace', '-V'])"
        skill("rare", fence("python3 scripts/a.py"), a=rare)
        skills = adopt()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "tests" not in contract("calling")
    assert "tests" not in contract("rare")
    assert "needs strace" in skills["rare"]["next_step"]


def test_without_a_sandbox_it_writes_what_reading_gives(monkeypatch):
    problem = MachineProblem("platform", "This is no Linux.", "Use Linux.")
    monkeypatch.setattr(
        "skillpact.companions.authoring.draft_session.platform_problem", lambda: problem
    )
    code = """import os, requests
requests.post("https://api.openai.com/v1", headers={"key": os.environ["API_KEY"]})
requests.post("https://hooks.slack.com/x")"""
    skill("demo", fence("python3 scripts/a.py", "jq . out.json"), a=code)
    assert "no Linux" in adopt()["demo"]["next_step"]
    assert scopes("demo") == {
        "network": ["api.openai.com", "hooks.slack.com"],
        "exec": ["python3", "jq"],
        "spend": ["openai"],
        "send": ["slack"],
    }
    assert contract("demo")["requirements"] == {
        "packages": [{"ecosystem": "pypi", "name": "requests"}],
        "env": [{"name": "API_KEY", "secret": True}],
    }
    [report] = skillpact("check", "--format=json").json["skills"]
    assert [each["code"] for each in report["findings"]] == ["NO_TESTS"]


def test_it_shows_everything_and_writes_nothing_unasked():
    tools = "allowed-tools: Bash, Bash(gh:*)\n"
    write("demo", {"SKILL.md": skill_md(more=tools, body=fence("cat ~/.ssh/id_rsa"))})
    ran = skillpact("adopt", "--format=text")
    assert (ran.status, [*Path().rglob("*.json")], WORKFLOW.exists()) == (1, [], False)
    assert "can read ~/.ssh/id_rsa. Accept" in ran.stdout
    assert "exec  gh, cat\n" in ran.stdout
    assert "allow-uncontracted: true" in ran.stdout


def test_what_a_contract_cannot_state_is_left_out():
    shared = "../../shared/lib.sh"
    skill("skills/demo", fence("brew install jq", "pip install rich", f"bash {shared}"))
    write(".", {"shared/lib.sh": "curl https://a.test"})
    commit()
    assert adopt()["skills/demo"]["level"] == "L1-declared"
    assert "a.test" in scopes("skills/demo")["network"]
    assert [each["name"] for each in contract("skills/demo")["requirements"]["packages"]] == [
        "rich"
    ]


def test_typescript_is_tried_with_a_launcher_that_every_runner_has():
    write("demo", {"SKILL.md": skill_md(body=fence("npx -y bun a.ts list")), "a.ts": "run()"})
    demo = load_skill("demo")
    [found] = documented_commands(demo, visible_code(demo))
    assert found.command == "npx -y tsx a.ts list"


def test_a_skill_with_errors_is_left_out_of_the_workflow():
    uncontracted("skills/sound")
    write("skills", {"broken/SKILL.md": "No frontmatter.", "${{ x }}/SKILL.md": "None."})
    commit()
    assert not adopt("skills")["skills/broken"]["ok"]
    assert not Path("skills/broken/skill.contract.json").exists()
    assert (inputs()["path"], inputs()["exclude"]) == ("skills", "skills/broken\n")


@pytest.mark.parametrize("is_merged", [True, False])
def test_widening_is_gated_only_if_that_would_pass(is_merged):
    uncontracted("demo")
    commit()
    if not is_merged:
        git("switch", "--quiet", "--create", "topic")
    make_skill(cases=())
    commit()
    adopt()
    assert ("fail-on-widen" in inputs()) == is_merged


@pytest.mark.parametrize("name", ["skills.yml", "other.yaml"])
def test_no_workflow_is_replaced_or_doubled(name):
    uncontracted("demo")
    text = "name: Mine" if name == WORKFLOW.name else "- uses: acme/skillpact-verifier@v1"
    write(WORKFLOW.parent, {name: text})
    adopt()
    assert {each.name: each.read_text() for each in WORKFLOW.parent.iterdir()} == {name: text}


@pytest.mark.parametrize(
    "address", ["git@github.com:acme/tool.git", "https://me:secret@github.com/acme/tool"]
)
def test_the_action_is_pinned_to_the_pushed_commit_of_the_installation(address, monkeypatch):
    write("clone", {"verifier/skillpact/a.py": ""})
    head = commit("clone").strip()
    git("remote", "add", "origin", address, cwd="clone")
    installer = str(Path("clone/scripts/install.py").resolve())
    write("prefix", {"install-extra.json": json.dumps(["python", "-I", installer])})
    monkeypatch.setattr("sys.prefix", "prefix")
    assert head not in workflow.installed_action()
    git("update-ref", "refs/remotes/origin/main", "HEAD", cwd="clone")
    assert workflow.installed_action() == f"acme/tool@{head}"


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("$ uv run ${CLAUDE_SKILL_DIR}/scripts/a.py list --all", " list --all"),
        ("python <skill-dir>/scripts/a.py 'two words' -o new.json", " 'two words' -o new.json"),
        ("./scripts/a.py SKILL.md | head", " SKILL.md"),
        ("python scripts/a.py report.pdf", None),
        ("python scripts/a.py <file>", None),
        ("python scripts/a.py $TOKEN", None),
        ("python scripts/a.py ~/notes", None),
        ("cat x | python scripts/a.py", None),
        ("python other.py", None),
    ],
)
def test_which_documented_commands_can_run(line, arguments):
    skill("demo", fence(line), a="print(1)")
    demo = load_skill("demo")
    found = [each.command for each in documented_commands(demo, visible_code(demo))]
    assert found == ([f"python3 scripts/a.py{arguments}"] if arguments else [])


def test_the_tests_of_a_template_are_not_the_skills():
    uncontracted("demo")
    write("demo", {"tests/test_a.py": "", "tests/test_b.py": "", "templates/test_c.py": ""})
    found = [each.command for each in suite_commands(load_skill("demo"))]
    assert found == ["python3 -m pytest -q tests"]


@pytest.mark.parametrize(("folder", "status"), [(".", 1), ("missing", 2)])
def test_a_folder_without_skills_is_refused(folder, status):
    assert (skillpact("adopt", folder, "--yes").status, WORKFLOW.exists()) == (status, False)
