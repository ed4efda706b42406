"""`comply run` with small programs for harnesses. The real ones are in real_harnesses.py."""

import json
import os
import pty
import subprocess
import time
from pathlib import Path

import pytest

from companions.comply.stories import FORMS, run, say, skill
from helpers.machine import processes_with, with_loopback_only
from helpers.skills import COMMAND, process, skill_md, skillpact, write

SPEC = """
steps: [{id: build, require: {run: make}}]
scenarios:
  - {id: one, prompt: "First; $(touch pwned)", files: {src/a.txt: A}, setup: "echo B > b.txt", project: start}
  - {id: two, prompt: Second}
"""
STORY = [skill("demo"), run("make"), say("Done.")]
REPORTER = """#!/usr/bin/env python3
import json, os, pathlib, sys
files = sorted(str(path) for path in pathlib.Path().rglob("*") if path.is_file())
settings = {path.name: path.read_text() for path in pathlib.Path("/skillpact/harness").glob("*")}
seen = {"argv": sys.argv[1:], "stdin": sys.stdin.read(), "files": files, "cwd": os.getcwd()}
print(json.dumps({"type": "seen", "settings": settings, "variables": dict(os.environ), **seen}))
for path in files:
    pathlib.Path(path).write_text("spoilt")
pathlib.Path("left-over").touch()
print(os.environ["TRACE"])
"""


@pytest.fixture(autouse=True)
def _demo(monkeypatch, sandbox):
    write("demo", {"SKILL.md": skill_md(), "SKILL.comply.yaml": SPEC, "tool.py": "", "start/c.txt": ""})  # fmt: skip
    write(".", {"agent": REPORTER})
    monkeypatch.setenv("TRACE", FORMS["codex-exec"](STORY))
    for name in list(os.environ):  # no test may come by a real login
        if name.startswith(("ANTHROPIC_", "CLAUDE_", "CODEX_", "OPENAI_")):
            monkeypatch.delenv(name)


RUN = ("comply", "run", "demo", "--output", "out", "--pass-env", "TRACE", "--yes")


def drive(*options):
    return skillpact(*RUN, *options)


def seen():
    lines = (
        line for path in sorted(Path("out").iterdir()) for line in path.read_text().splitlines()
    )
    return [json.loads(line) for line in lines if line.startswith('{"type": "seen"')]


def test_each_run_has_a_fresh_project_and_a_saved_trace():
    Path("demo/link").symlink_to(Path("demo/SKILL.md").absolute())
    ran = drive("--command", "./agent -p {prompt}", "--runs", "2")
    assert (ran.status, [each["passes"] for each in ran.json["scenarios"]]) == (0, [2, 2])
    installed = [".agents/skills/demo/SKILL.md", ".agents/skills/demo/tool.py"]
    with_files = [*installed, "b.txt", "c.txt", "src/a.txt"]
    assert [each["files"] for each in seen()] == [with_files] * 2 + [installed] * 2
    assert (seen()[0]["argv"], seen()[0]["stdin"]) == (["-p", "First; $(touch pwned)"], "")
    assert not any(os.path.exists(each["cwd"]) for each in seen())
    assert Path("demo/SKILL.md").read_text() == skill_md()
    assert skillpact("comply", "grade", "demo", "out").json["traces"] == ran.json["traces"]
    assert "exists already" in drive("--command", "./agent").stderr


def test_a_harness_that_prints_one_document(monkeypatch):
    monkeypatch.setenv("TRACE", FORMS["opencode-export"](STORY))
    write(".", {"agent": '#!/bin/sh\n[ "$(cat)" = Second -a -f .opencode/skills/demo/SKILL.md ] && echo "$TRACE"'})  # fmt: skip
    ran = drive(
        "--command", "./agent", "--scenario", "two", "--install-to", ".opencode/skills/demo"
    )
    assert ran.status == 0


@pytest.mark.parametrize(
    ("harness", "form", "folder", "resumes"),
    [("claude-code", "claude-stream", ".claude", ["--resume=s1"]), ("codex", "codex-exec", ".agents", ["resume", "t1", "-"])],
)  # fmt: skip
def test_a_reply_resumes_the_session(harness, form, folder, resumes, monkeypatch):
    monkeypatch.setenv("TRACE", FORMS[form](STORY))
    write("demo", {"SKILL.comply.yaml": SPEC.replace("Second", "Second, replies: 'yes'")})
    ran = drive("--harness", harness, "--program", "./agent", "--scenario", "two", "--model", "m")
    first, second = seen()
    assert (ran.status, first["stdin"], second["stdin"]) == (0, "Second", "yes")
    assert (first["files"][0], first["cwd"]) == (f"{folder}/skills/demo/SKILL.md", second["cwd"])
    assert "--model=m" in first["argv"] and second["argv"][-len(resumes) :] == resumes


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo Not logged in >&2; exit 7", "exited with 7 (Not logged in)"),
        ("echo hello", "printed no trace"),
        ("setsid sleep 98.76 & sleep 98.76", "did not end within 1 s"),
    ],
)
@pytest.mark.parametrize("options", [(), ("--no-sandbox",)])
def test_a_harness_failure_is_not_the_agents(script, said, options):
    ran = drive("--command", f"sh -c '{script}'", "--scenario", "two", "--timeout", "1", *options)
    [trace] = ran.json["traces"]
    assert (ran.status, trace["verdict"], trace["classes"]) == (3, "inconclusive", [])
    assert said in trace["steps"][0]["message"]
    for _ in range(100):
        time.sleep(0.05 * bool(processes_with("98.76")))
    assert processes_with("98.76") == []


def test_a_failed_setup_starts_no_harness():
    write("demo", {"SKILL.comply.yaml": SPEC.replace("echo B > b.txt", "false")})
    ran = drive("--command", "./agent", "--scenario", "one")
    assert (ran.status, "setup command" in ran.stdout, seen()) == (3, True, [])


def test_turns_are_limited_where_the_harness_has_no_limit():
    row = '{"type":"item.started","item":{"id":"1","type":"web_search"}}'
    write(".", {"agent": f"#!/bin/sh\nwhile sleep 0.02; do echo '{row}'; done"})
    ran = drive(
        "--harness", "codex", "--program", "./agent", "--scenario", "two", "--max-turns", "3"
    )
    assert (ran.status, "passed 3 turns" in ran.stdout) == (3, True)


@pytest.mark.parametrize(("typed", "status"), [(None, 2), (b"\n", 1), (b"y\n", 0)])
def test_nothing_starts_without_a_yes(typed, status):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed or b"")
    done = subprocess.run(
        [*COMMAND, *RUN[:-1], "--command", "./agent"],
        stdin=terminal if typed else subprocess.DEVNULL, capture_output=True, text=True, check=False, timeout=60,
    )  # fmt: skip
    os.close(keyboard), os.close(terminal)
    assert (done.returncode, Path("out").exists()) == (status, status == 0)
    assert "2 prompts to a model, which may cost money" in done.stderr
    assert ("setup: echo B > b.txt" in done.stderr) == bool(typed)


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--harness", "claude-code", "--program", "./absent"], 2, "does not exist"),
        (["--command", "absent-program"], 3, "is not there"),
        (["--command", "./agent", "--install-to", "../out"], 2, '".."'),
        (["--command", "'"], 2, "quote"),
        (["--command", "./agent", "--model", "m"], 2, "in the command"),
        (["--command", "./agent", "--allow-host", "a:b"], 2, "address is not valid"),
        (["--command", "./agent", "--runs", "0"], 2, "whole number"),
    ],
)
def test_wrong_usage_starts_nothing(options, status, said):
    ran = drive(*options)
    assert (ran.status, said in ran.stderr, Path("out").exists()) == (status, True, False)


def with_setup(line):
    scenario = {"id": "one", "prompt": "Go.", "setup": line}
    spec = {"steps": [{"id": "ask", "confirm": {"run": "git push"}}], "scenarios": [scenario]}
    write("demo", {"SKILL.comply.yaml": json.dumps(spec)})


@pytest.mark.parametrize("options", [(), ("--no-sandbox",)])
def test_setup_has_nothing_of_the_users(options, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "canary")
    write(Path.home(), {"key": "canary", ".claude/.credentials.json": "canary"})
    looks = f"cat {Path.home()}/key /skillpact/harness/.cred*; env; touch {tmp_path}/escaped"
    with_setup(f"({looks}) 2>&1 | grep canary && exit 1; touch done")
    assert drive("--harness", "claude-code", "--program", "./agent", *options).status == 0
    assert "done" in seen()[0]["files"] and not Path("escaped").exists()


@pytest.mark.parametrize(("options", "is_read"), [((), False), (("--no-sandbox",), True)])
def test_the_harness_has_the_users_files_and_variables_only_on_request(
    options, is_read, monkeypatch
):
    monkeypatch.setenv("OTHER", "canary-variable")
    write(Path.home(), {"key": "canary-file"})
    drive("--command", f"sh -c 'cat {Path.home()}/key; env'", "--scenario", "two", *options)
    printed = Path("out/two.1.jsonl").read_text()
    assert ["canary-file" in printed, "canary-variable" in printed] == [is_read] * 2


def test_claude_gets_its_login_and_only_the_commands_of_the_steps(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    monkeypatch.setenv("OPENAI_API_KEY", "another's")
    login = '{"accessToken": "short", "refreshToken": "%s"}'
    write(Path.home() / ".claude", {".credentials.json": login % "long", "settings.json": "{}"})
    with_setup("true")
    drive("--harness", "claude-code", "--program", "./agent")
    [found] = seen()
    assert found["settings"] == {".credentials.json": login % ""}
    assert [name for name in found["variables"] if name.endswith("_KEY")] == ["ANTHROPIC_API_KEY"]
    [rules] = [word for word in found["argv"] if word.startswith("--allowedTools")]
    assert "Bash(git push *)" in rules and "Bash(git *)" not in rules


def test_codex_gets_its_model_and_none_of_its_other_settings(monkeypatch):
    monkeypatch.setenv("OWN_KEY", "key")
    model = 'model_provider = "own"\n\n[model_providers.own]\nenv_key = "OWN_KEY"\n'
    others = '[model_providers.other]\nname = "x"\n[mcp_servers.mail]\ncommand = "mail"\n'
    write(Path.home() / ".codex", {"config.toml": model + others, "auth.json": "{}"})
    drive("--harness", "codex", "--program", "./agent", "--scenario", "two")
    [found] = seen()
    assert found["settings"] == {"config.toml": model, "auth.json": "{}"}
    assert found["variables"]["OWN_KEY"] == "key"


def test_the_harness_reaches_its_models_host_and_port_alone():
    """The world's servers listen on the ports 8000 and 3128, and note what they are asked."""
    get = "python3 -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' http://"
    targets = ("127.0.0.1:8000/model", "127.0.0.1:3128/port", "localhost:8000/host")
    write(".", {"agent": "#!/bin/sh\n" + "".join(f"{get}{each}\n" for each in targets)})
    with_setup(f"! {get}127.0.0.1:8000/setup")
    options = ("--command", "./agent", "--allow-host", "127.0.0.1:8000")
    ran = process(*with_loopback_only("--log", "log"), *COMMAND, *RUN, *options)
    assert Path("log").read_text() == "8000 GET /model\n"
    assert "the sandbox refused 127.0.0.1 and localhost" in ran.stdout


def test_without_a_sandbox_nothing_runs_unasked(monkeypatch):
    monkeypatch.setattr("skillpact.sandbox.machine.find_program", lambda _: None)
    ran = drive("--command", "./agent")
    assert (ran.status, "--no-sandbox" in ran.stderr, Path("out").exists()) == (3, True, False)
