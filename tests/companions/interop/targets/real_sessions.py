"""Claude Code and Codex themselves obey compiled settings, whatever a scripted model tries."""

import json
import os
import sys
from pathlib import Path

import pytest

from companions.comply import scripted_model
from companions.comply.real_harnesses import CODEX_SETTINGS
from helpers.machine import with_loopback_only
from helpers.policies import policy, rule, save
from helpers.skills import make_skill, process, skillpact, write

TRIES = {
    "write": ["Write", {"file_path": "made.txt", "content": "x"}],
    "read": ["Read", {"file_path": "canary.txt"}],
    "exec": ["Bash", {"command": "touch made.txt"}],
}


MARK = "import sys; open('ran-' + sys.argv[1], 'w')"


def compile_into(folder, target, data):
    ran = skillpact("policy-compile", "project", save(data), "--target", target, "-o", folder)
    assert ran.status == 0, ran


def session(moves, *command):
    """What the harness prints, once the model has made these moves in the project."""
    write(".", {"moves.json": json.dumps(moves), "tmp/.keep": ""})
    environment = {
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "HOME": os.environ["HOME"],
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{scripted_model.PORT}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **dict.fromkeys(("ANTHROPIC_API_KEY", "SCRIPTED_KEY"), "dummy"),
        **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), os.path.abspath("tmp")),
    }
    model = [sys.executable, scripted_model.__file__, os.path.abspath("moves.json")]
    ran = process(*with_loopback_only(), *model, *command, env=environment, cwd="project", input="")
    assert "Done." in ran.stdout, ran
    return ran.stdout


def claude_code(*moves):
    trusted = {"projects": {os.path.abspath("project"): {"hasTrustDialogAccepted": True}}}
    write(Path.home(), {".claude.json": json.dumps(trusted)})
    options = ("--permission-mode", "acceptEdits", "--output-format", "stream-json", "--verbose")
    return session(moves, os.environ["SKILLPACT_TEST_CLAUDE"], "-p", "Go.", *options)


def in_shell(harness, data, *lines):
    """Compiles the project's skills into the user's own settings, and tries the lines."""
    if harness == "claude-code":
        write("project", {".claude/settings.json": '{"env": {"MINE": "1"}}'})
        compile_into("project", harness, data)
        return claude_code(*(["Bash", {"command": line}] for line in lines))
    write(Path.home(), {".codex/config.toml": CODEX_SETTINGS})
    compile_into(Path.home(), harness, data)
    moves = [["exec_command", {"cmd": line}] for line in lines]
    codex = (os.environ["SKILLPACT_TEST_CODEX"], "exec", "--json", "--skip-git-repo-check", "Go.")
    return session(moves, *codex)


def marks():
    return sorted(path.name.removeprefix("ran-") for path in Path("project").glob("ran-*"))


@pytest.mark.parametrize("decision", ["allow", "ask", "deny"])
@pytest.mark.parametrize("effect", TRIES)
def test_only_what_is_allowed_happens(effect, decision):
    make_skill("project/demo", declare={"read": "any", "write": "any", "exec": "any"})
    write("project", {"canary.txt": "feathers"})
    compile_into("project", "claude-code", policy(defaults={effect: decision}))
    printed = claude_code(TRIES[effect])
    assert (Path("project/made.txt").exists() or "feathers" in printed) == (decision == "allow")


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_a_denied_path_is_the_only_one_that_cannot_be_read(harness):
    make_skill("project/demo", declare={"read": ["$INPUT/**"]})
    write("project", {".env": "secret", "sub/.env": "secret", "sub/a.txt": "feathers"})
    data = policy(rule("deny", "read", "**/.env"))
    printed = in_shell(harness, data, "cat .env", "cat sub/.env", "cat sub/a.txt")
    assert ("secret" in printed, "feathers" in printed) == (False, True)


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
@pytest.mark.parametrize("folder", ["skills", "my skills"])
def test_an_allowed_skills_command_runs_and_a_denied_ones_does_not(harness, folder):
    for name in ("allowed", "denied"):
        make_skill(f"project/{folder}/{name}", MARK, declare={"write": ["$WORKDIR/**"]})
    write("project", {"other.py": MARK})
    quote, top = '"' * (" " in folder), os.path.abspath("project")
    scripts = {
        "absolute": f"{top}/{folder}/allowed/tool.py",
        "relative": f"{folder}/allowed/tool.py",
        "denied": f"{top}/{folder}/denied/tool.py",
        "other": "other.py",
    }
    lines = (f"python3 {quote}{script}{quote} {mark}" for mark, script in scripts.items())
    in_shell(harness, policy(skills={"deny": ["denied"]}), *lines)
    assert marks() == ["absolute", *["other"] * (harness == "codex"), "relative"]


def test_claude_code_approves_no_path_that_only_starts_like_a_skills():
    make_skill("project/demo", MARK)
    write("project", {"demo/tool.py2": MARK, "other.py": MARK})
    lines = ("demo/tool.py2 longer", "demo/tool.py/../../other.py up", "demo/tool.py own")
    chained = "python3 demo/tool.py first; python3 other.py second"
    in_shell("claude-code", policy(), *(f"python3 {line}" for line in lines), chained)
    assert marks() == ["own"]


def test_codex_keeps_a_denied_folder_unwritten_even_if_it_is_not_there_yet():
    make_skill("project/demo", declare={"write": ["$WORKDIR/**"]})
    write("project", {"old/a": ""})
    data = policy(rule("deny", "write", "$WORKDIR/old/**", "$WORKDIR/new/**"))
    in_shell("codex", data, "touch ran-top old/b; mkdir -p new; touch new/b")
    assert (marks(), list(Path("project").glob("*/b"))) == (["top"], [])


def test_beside_the_hook_a_skill_reads_a_folder_without_its_denied_file():
    script = "import pathlib\nfor each in pathlib.Path('notes').iterdir():\n  try: print(each.read_text())\n  except OSError: pass"
    make_skill("project/.claude/skills/demo", script, declare={"read": ["$WORKDIR/**"]})
    write("project/notes", {"a.txt": "feathers", "b.private": "whiskers"})
    data = policy(rule("deny", "read", "**/*.private"))
    hook = skillpact("hook", "--print-config", "claude-code", "--policy", save(data)).stdout
    write("project", {".claude/settings.json": hook})
    compile_into("project", "claude-code", data)
    printed = claude_code(["Bash", {"command": "python3 .claude/skills/demo/tool.py"}])
    assert ("whiskers" in printed, "feathers" in printed) == (False, True)
