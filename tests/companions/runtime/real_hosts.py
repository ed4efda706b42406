"""Real harnesses call `mcp` and obey the hook, with no network. See scripts/test-harnesses."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from companions.comply import scripted_model
from companions.comply.real_harnesses import ADDRESS, CODEX_SETTINGS
from helpers.machine import require, with_loopback_only
from helpers.skills import make_skill, process, skillpact, write


def test_codex_lists_and_calls_a_tool(sandbox, fixtures):
    codex = os.environ.get("SKILLPACT_TEST_CODEX")
    require(codex, "Codex, in SKILLPACT_TEST_CODEX")
    flags = ("--root", fixtures / "tools", "--audit-log", "audit.jsonl")
    offline = (
        "check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\n"
    )
    write(
        Path.home(),
        {
            ".codex/config.toml": offline
            + skillpact("mcp", *flags, "--print-config", "codex").stdout
        },
    )
    with subprocess.Popen(
        [*with_loopback_only(), "timeout", "120", codex, "app-server"],
        env={name: os.environ[name] for name in ("PATH", "HOME")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as host:

        def ask(method, **params):
            print(
                json.dumps({"id": method, "method": method, "params": params}),
                file=host.stdin,
                flush=True,
            )
            answer = next(each for each in map(json.loads, host.stdout) if each.get("id") == method)
            assert "result" in answer, answer
            return answer["result"]

        ask("initialize", clientInfo={"name": "test", "version": "1"})
        thread = ask("thread/start", cwd=os.getcwd())["thread"]["id"]
        [server] = ask("mcpServerStatus/list")["data"]
        call = {"server": "skills", "tool": "count_words", "arguments": {"text": "one two"}}
        result = ask("mcpServer/tool/call", threadId=thread, **call)
    assert {
        name: tool["annotations"]["readOnlyHint"] for name, tool in server["tools"].items()
    } == {
        "count_words": True,
        "save_note": False,
    }
    assert result["structuredContent"] == {"words": 2}
    assert json.loads(Path("audit.jsonl").read_text())["outcome"] == "ok"


SCRIPT = "import os, sys\nopen(sys.argv[1], 'w').write(str(os.access('private.txt', os.R_OK)))"
LINE = "python3 skills/demo/tool.py out.txt"
APPROVED = ["--allow", "filesystem-write"]


def drive(harness, move, flags, *options):
    """What the skill wrote: whether it could read an undeclared file. None if it did not run."""
    make_skill("project/skills/demo", SCRIPT, declare={"write": ["$OUTPUT"]})
    hook = skillpact("hook", "--print-config", harness, *flags).stdout
    write(".", {"moves.json": json.dumps([move]), "tmp/.keep": "", "project/private.txt": ""})
    write(
        Path.home(),
        {
            ".claude/settings.json": hook,
            ".codex/hooks.json": hook,
            ".codex/config.toml": CODEX_SETTINGS,
        },
    )
    environment = {
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "HOME": os.environ["HOME"],
        "ANTHROPIC_BASE_URL": ADDRESS,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **dict.fromkeys(("ANTHROPIC_API_KEY", "SCRIPTED_KEY"), "dummy"),
        **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), os.path.abspath("tmp")),
    }
    model = [
        *with_loopback_only(),
        sys.executable,
        scripted_model.__file__,
        os.path.abspath("moves.json"),
    ]
    program = os.environ[f"SKILLPACT_TEST_{harness.partition('-')[0].upper()}"]
    ran = process(*model, program, *options, "Go.", env=environment, cwd="project", input="")
    assert "Done." in ran.stdout, ran
    return next((path.read_text() for path in Path("project").rglob("out.txt")), None)


@pytest.mark.parametrize(
    ("line", "flags", "allowed", "written"),
    [
        (LINE, APPROVED, "Read", "False"),
        (f"touch x && {LINE}", APPROVED, "Bash", "False"),
        (f"touch x && {LINE}", APPROVED, "Read", None),
        (LINE, [], "Bash", None),
        (f"bash -c '{LINE}'", APPROVED, "Bash", None),
    ],
)
def test_claude_code_runs_a_skill_confined_or_asks(sandbox, line, flags, allowed, written):
    options = (
        "--allowedTools",
        allowed,
        "--permission-mode",
        "default",
        "--output-format",
        "stream-json",
        "--verbose",
        "-p",
    )
    assert drive("claude-code", ["Bash", {"command": line}], flags, *options) == written


@pytest.mark.parametrize("own_sandbox", ["danger-full-access", "workspace-write"])
@pytest.mark.parametrize(
    ("call", "flags", "written"),
    [
        ({"cmd": LINE}, APPROVED, "False"),
        ({"cmd": "python3 tool.py ../../out.txt", "workdir": "skills/demo"}, APPROVED, "False"),
        ({"cmd": LINE}, [], None),
        ({"cmd": f"bash -c '{LINE}'"}, APPROVED, None),
    ],
)
def test_codex_runs_a_skill_confined_or_not_at_all(sandbox, own_sandbox, call, flags, written):
    """Our sandbox cannot start within Codex's own, and then nothing runs."""
    options = ["exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
    written = None if own_sandbox == "workspace-write" else written
    assert (
        drive("codex", ["exec_command", call], flags, *options, "--sandbox", own_sandbox) == written
    )
