"""A contract against a live MCP server, with the server in the sandbox."""

import json
import os
import sys
from pathlib import Path

import pytest

from helpers.skills import make_skill, process, skillpact

SDK_SERVER = """
    import os
    from mcp.server import MCPServer
    from mcp.types import ToolAnnotations
    assert "CANARY" not in os.environ and not os.path.exists({outside!r})
    app = MCPServer("demo")

    @app.tool(annotations=ToolAnnotations(read_only_hint=True))
    def look(word: str, limit: int = 3) -> str:
        return word

    app.run()
"""
# It lists one tool a page, and outlives its input.
PAGED_SERVER = """
    import json, sys, time
    tools = json.loads(sys.argv[1])
    print("starting", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        page = int((request.get("params") or {}).get("cursor") or 0)
        result = {"tools": tools[page:page + 1], **({"nextCursor": str(page + 1)} if tools[page + 1:] else {})}
        if request["method"] == "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
    time.sleep(600)
"""
LOOK = {
    "entry": {"mcp_tool": "look"},
    "inputs": {"properties": {"word": {}, "colour": {"x-cli-only": True}}},
}


def test_a_server_on_the_sdk_agrees(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("CANARY", "1")
    make_skill(script=SDK_SERVER.format(outside=str(tmp_path)), capability=LOOK)
    result = skillpact("mcp-check", "demo", "--", "python3", "-u", "demo/tool.py").json
    assert (result["problems"], result["tools_served"], result["tools_mapped"]) == ([], 1, 1)
    assert (result["tools"][0]["inputs_extra"], result["annotations_missing_on_server"]) == (
        ["limit"],
        0,
    )


def test_each_kind_of_difference_is_a_problem(sandbox):
    def edit(data):
        data["capabilities"].append(
            {"id": "b", "summary": "", "effects": [], "entry": {"mcp_tool": "stor"}}
        )

    make_skill(script=PAGED_SERVER, capability=LOOK, edit=edit)
    schema = {"inputSchema": {"type": "object"}}
    tools = [
        {"name": "store", **schema},
        {"name": "look", "annotations": {"openWorldHint": True}, **schema},
    ]
    ran = skillpact("mcp-check", "demo", "python3", "$SKILL_DIR/tool.py", json.dumps(tools))
    assert (ran.status, ran.json["problems"]) == (
        1,
        [
            '"look" lacks the inputs "word".',
            '"look" serves openWorldHint as true, against the contract.',
            '"stor", of "b", is not served. Did you mean "store"?',
            '"store" is served, but no capability has it as its "mcp_tool".',
        ],
    )


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("import absent", "No module named 'absent'"),
        ("import time; time.sleep(600)", "timeout"),
        ("while True: print('x' * 9999, end='')", "printed over"),
        ("""import json, time; print(json.dumps({"jsonrpc": "2.0", "id": json.loads(input())["id"], "error": {"code": 1, "message": "no thanks"}}), flush=True); time.sleep(600)""", "no thanks"),
    ],
)  # fmt: skip
def test_a_server_that_does_not_answer_is_reported(sandbox, monkeypatch, script, said):
    monkeypatch.setenv("SKILLPACT_TIMEOUT_SCALE", "0.03" if said == "timeout" else "1")
    make_skill(script=script, capability=LOOK)
    [problem] = skillpact("mcp-check", "demo", "python3", "tool.py").json["problems"]
    assert said in problem


def test_hints_follow_the_effects_and_the_most_wary_capability():
    def edit(data):
        sends = {"conditional_effects": [{"effect": "send", "when": "asked"}], "destructive": True}
        data["capabilities"] += [
            {"id": "b", "summary": "", "effects": [], "entry": {"mcp_tool": "look"}, **sends},
            {
                "id": "c",
                "summary": "",
                "effects": [],
                "idempotent": True,
                "mcp_annotations": {"readOnlyHint": False},
            },
        ]

    make_skill(capability=LOOK, edit=edit)
    tools = skillpact("mcp-annotations", "demo").json["tools"]
    assert {name: list(hints.values()) for name, hints in tools.items()} == {
        "look": [False, True, False, True],
        "c": [False, False, True, False],
    }


def test_hints_are_the_references(public_data, reference):
    make_skill()
    for contract in (public_data / "suite/examples/contracts").iterdir():
        arguments = ("mcp-annotations", "demo", "--contract", contract)
        assert skillpact(*arguments).json == process(reference, *arguments).json
