"""`comply run` with small programs for harnesses. The real ones are in real_harnesses.py."""

import json
import os
import pty
import subprocess
import sys
import time
from pathlib import Path

import pytest

from companions.comply.stories import FORMS, run, say, skill
from helpers.machine import processes_with
from helpers.skills import COMMAND, skill_md, skillpact, write

SPEC = """
steps: [{id: build, require: {run: make}}]
scenarios:
  - {id: one, prompt: "First; $(touch pwned)", files: {src/a.txt: A}, setup: "echo B > b.txt", project: start}
  - {id: two, prompt: Second}
"""
STORY = [skill("demo"), run("make"), say("Done.")]
REPORTER = """
import json, os, pathlib, sys
files = sorted(str(path) for path in pathlib.Path().rglob("*") if path.is_file())
seen = {"argv": sys.argv[1:], "stdin": sys.stdin.read(), "files": files, "cwd": os.getcwd()}
print(json.dumps(seen), file=open(os.environ["LOG"], "a"))
for path in files:
    pathlib.Path(path).write_text("spoilt")
pathlib.Path("left-over").touch()
print(open(os.environ["TRACE"]).read())
"""


@pytest.fixture(autouse=True)
def _demo(monkeypatch, tmp_path):
    write("demo", {"SKILL.md": skill_md(), "SKILL.comply.yaml": SPEC, "tool.py": "", "start/c.txt": ""})  # fmt: skip
    write(".", {"agent": f"#!{sys.executable}\n{REPORTER}", "trace": FORMS["codex-exec"](STORY)})
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    monkeypatch.setenv("TRACE", str(tmp_path / "trace"))


def drive(*options):
    return skillpact("comply", "run", "demo", "--yes", "--output", "out", *options)


def seen():
    return list(map(json.loads, Path("log").read_text().splitlines()))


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


def test_a_harness_that_prints_one_document():
    write(".", {"trace": FORMS["opencode-export"](STORY)})
    ran = drive(
        "--command", "./agent", "--scenario", "two", "--install-to", ".opencode/skills/demo"
    )
    assert (ran.status, seen()[0]["stdin"]) == (0, "Second")
    assert seen()[0]["files"][0] == ".opencode/skills/demo/SKILL.md"


@pytest.mark.parametrize(
    ("harness", "form", "folder", "resumes"),
    [("claude-code", "claude-stream", ".claude", ["--resume=s1"]), ("codex", "codex-exec", ".agents", ["resume", "t1", "-"])],
)  # fmt: skip
def test_a_reply_resumes_the_session(harness, form, folder, resumes):
    write(".", {"trace": FORMS[form](STORY), "demo/SKILL.comply.yaml": SPEC.replace("Second", "Second, replies: 'yes'")})  # fmt: skip
    ran = drive(
        "--harness",
        harness,
        "--program",
        "./agent",
        "--scenario",
        "two",
        "--model",
        "m",
        "-y",
        "-j",
        "1",
    )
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
def test_a_harness_failure_is_not_the_agents(script, said):
    ran = drive("--command", f"sh -c '{script}'", "--scenario", "two", "--timeout", "1")
    [trace] = ran.json["traces"]
    assert (ran.status, trace["verdict"], trace["classes"]) == (3, "inconclusive", [])
    assert said in trace["steps"][0]["message"]
    for _ in range(100):
        time.sleep(0.05 * bool(processes_with("98.76")))
    assert processes_with("98.76") == []


def test_a_failed_setup_starts_no_harness():
    write("demo", {"SKILL.comply.yaml": SPEC.replace("echo B > b.txt", "false")})
    ran = drive("--command", "./agent", "--scenario", "one")
    assert (ran.status, "setup command" in ran.stdout, Path("log").exists()) == (3, True, False)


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
        [*COMMAND, "comply", "run", "demo", "--command", "./agent"],
        stdin=terminal if typed else subprocess.DEVNULL, capture_output=True, text=True, check=False, timeout=60,
    )  # fmt: skip
    os.close(keyboard), os.close(terminal)
    assert (done.returncode, Path("log").exists()) == (status, status == 0)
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
        (["--command", "./agent", "--runs", "0"], 2, "whole number"),
    ],
)
def test_wrong_usage_starts_nothing(options, status, said):
    ran = drive(*options)
    assert (ran.status, said in ran.stderr, Path("out").exists()) == (status, True, False)
