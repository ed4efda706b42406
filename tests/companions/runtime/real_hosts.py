"""A real host lists and calls a tool, with no model and no network. See scripts/test-harnesses."""

import json
import os
import subprocess
from pathlib import Path

from helpers.machine import require, with_loopback_only
from helpers.skills import skillpact, write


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
