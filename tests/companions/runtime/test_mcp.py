"""The MCP server, through the official SDK's client."""

import json
import os
import signal
import subprocess
import time
import tomllib
import uuid
from collections import Counter
from pathlib import Path

import anyio
import pytest
import yaml
from mcp import Client, StdioServerParameters

from helpers.machine import processes_with
from helpers.skills import COMMAND, make_skill, skill_md, skillpact
from helpers.tools import log, with_manifest

pytestmark = pytest.mark.usefixtures("sandbox")

SERVER = [*COMMAND, "mcp", "--root", "root", "--audit-log", "audit.jsonl"]


def talk(conversation, argv=SERVER, mode="auto"):
    async def connect():
        async with Client(
            StdioServerParameters(command=argv[0], args=argv[1:]), mode=mode
        ) as client:
            return await conversation(client)

    return anyio.run(connect)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_tools_are_listed_and_called(mode):
    with_manifest("print(json.dumps({'got': a}))", outputSchema={"type": "object"})
    with_manifest("print(7)", "root/skills/number", name="number", outputSchema={"type": "integer"})
    with_manifest(folder="root/skills/writer", name="writer", capabilities=["filesystem-write"])
    make_skill("root/command")
    make_skill(
        "root/hidden", files={"SKILL.md": skill_md("hidden", "disable-model-invocation: true\n")}
    )

    async def conversation(client):
        calls = [
            ("tool", {"a": "é"}),
            ("number", {}),
            ("command_tool", {}),
            ("tool", {"b": 1}),
            ("writer", {}),
            ("hidden_tool", {}),
        ]
        return (await client.list_tools()).tools, [await client.call_tool(*each) for each in calls]

    tools, results = talk(conversation, mode=mode)
    assert {tool.name: tool.annotations.read_only_hint for tool in tools} == {
        "tool": True,
        "number": True,
        "writer": False,
        "command_tool": True,
    }
    assert [(r.is_error, r.structured_content, r.content[0].text[:18]) for r in results] == [
        (False, {"got": "é"}, '{"got": "é"}'),
        (False, None, "7"),
        (False, None, "ok\n"),
        (True, None, "SKILL_VALIDATION_E"),
        (True, None, "SKILL_POLICY_ERROR"),
        (True, None, "SKILL_VALIDATION_E"),
    ]


def test_a_model_gets_the_usage_and_the_whole_answer_and_no_key_that_hosts_reject():
    body = "Run `python tool.py <in.pdf> \\\n  <out.pdf>` first.\n"
    files = {"SKILL.md": skill_md("command", body=body)}
    make_skill("root/command", "print('x' * 9999); raise SystemExit(3)", files=files)
    schema = {"type": "object", "properties": {"ids[]": {}}, "additionalProperties": False}
    with_manifest(inputSchema=schema)

    async def conversation(client):
        calls = [await client.call_tool(name, {}) for name in ("command_tool", "tool")]
        return (await client.list_tools()).tools, *calls

    [tool], failed, unfit = talk(conversation)
    assert "tool.py <in.pdf> <out.pdf>" in tool.description
    assert (failed.is_error, failed.content[1].text) == (True, "x" * 9999 + "\n")
    assert '"ids[]", which hosts reject' in unfit.content[0].text


def test_two_hundred_calls_leave_no_process_and_a_whole_log():
    marker = uuid.uuid4().hex
    with_manifest(
        "a % 5 or time.sleep(600)\nprint(a)",
        entrypoint={"engine": "python", "path": "tool.py", "args": [marker]},
    )
    answers = {}

    async def conversation(client):
        async def caller(numbers):
            for number in numbers:
                with anyio.move_on_after(None if number % 5 else 0.05 + number / 2000):
                    answers[number] = (
                        (await client.call_tool("tool", {"a": number})).content[0].text
                    )

        async with anyio.create_task_group() as group:
            for first in range(8):
                group.start_soon(caller, range(first, 200, 8))
        with anyio.fail_after(60):  # while the server is still there
            while len(Path("audit.jsonl").read_text().splitlines()) < 200:
                await anyio.sleep(0.05)
        return processes_with(marker)

    assert talk(conversation) == []
    assert answers == {number: str(number) for number in range(200) if number % 5}
    assert Counter(each["outcome"] for each in log()) == {"ok": 160, "cancelled": 40}


@pytest.mark.parametrize("ending", ["close", signal.SIGTERM, signal.SIGKILL])
def test_a_call_ends_with_the_server(ending):
    marker = uuid.uuid4().hex
    with_manifest(
        "time.sleep(600)", entrypoint={"engine": "python", "path": "tool.py", "args": [marker]}
    )
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "tool"}},
    ]

    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    with subprocess.Popen(
        SERVER, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0
    ) as server:
        server.stdin.write(
            "".join(json.dumps({"jsonrpc": "2.0", **each}) + "\n" for each in messages).encode()
        )
        wait_until(lambda: processes_with(marker))
        server.stdin.close() if ending == "close" else server.send_signal(ending)
        server.wait(20)
    wait_until(lambda: not processes_with(marker))
    assert [each["outcome"] for each in log()] == ["cancelled"] * (ending != signal.SIGKILL)


@pytest.mark.parametrize(
    ("host", "command_in"),
    [
        ("claude-code", lambda text: json.loads(text)["mcpServers"]["skills"]),
        ("codex", lambda text: tomllib.loads(text)["mcp_servers"]["skills"]),
        ("deepseek", lambda text: yaml.safe_load(text)[0]["config"]),
        ("opencode", lambda text: json.loads(text)["mcp"]["skills"]),
    ],
)
def test_each_hosts_snippet_starts_the_server(host, command_in, monkeypatch):
    with_manifest(folder='a "root" é/skills/demo', capabilities=["process"])
    entry = command_in(
        skillpact(
            "mcp", "--root", 'a "root" é', "--allow", "process", "--print-config", host
        ).stdout
    )
    argv = entry["command"] if host == "opencode" else [entry["command"], *entry["args"]]
    monkeypatch.chdir(os.environ["HOME"])
    assert talk(lambda client: client.call_tool("tool", {}), argv).content[0].text == "1"
