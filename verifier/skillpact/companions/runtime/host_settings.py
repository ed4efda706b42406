"""What each host needs in its settings in order to start the MCP server."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import tomli_w

from skillpact.support.yaml_writer import as_yaml

_SERVER = "skills"
_SECONDS = 600  # the longest that a tool may take


class Host(NamedTuple):
    """A host's settings file, and the text to put there."""

    file: str
    snippet: Callable[[Sequence[str], Sequence[str]], str]  # of the command, and passed variables


def _claude_code(argv: Sequence[str], _: Sequence[str]) -> str:
    server = {"type": "stdio", "command": argv[0], "args": argv[1:]}
    return json.dumps({"mcpServers": {_SERVER: server}}, indent=2)


def _opencode(argv: Sequence[str], _: Sequence[str]) -> str:
    server = {"type": "local", "command": argv, "enabled": True, "timeout": _SECONDS * 1000}
    return json.dumps({"mcp": {_SERVER: server}}, indent=2)


def _codex(argv: Sequence[str], variables: Sequence[str]) -> str:
    server = {"command": argv[0], "args": argv[1:], "tool_timeout_sec": _SECONDS}
    passed = {"env_vars": variables} if variables else {}  # Codex passes on no others
    return tomli_w.dumps({"mcp_servers": {_SERVER: server | passed}}).rstrip()


def _deepseek(argv: Sequence[str], variables: Sequence[str]) -> str:
    config = {
        "serverName": _SERVER,
        "transport": "stdio",
        "command": argv[0],
        "args": list(argv[1:]),
    }
    plugin = {"id": _SERVER, "name": "@deepseek-ai/dsh-mcp-client"}
    entry = plugin | {"config": config | {"toolCallTimeoutMs": _SECONDS * 1000}}
    advice = f"# It withholds secrets. Add to config.env: {', '.join(variables)}\n"
    return (advice * bool(variables) + as_yaml([entry])).rstrip()


HOSTS: Mapping[str, Host] = {
    "claude-code": Host(".mcp.json", _claude_code),
    "codex": Host("~/.codex/config.toml", _codex),
    "deepseek": Host("cordis.yml", _deepseek),
    "opencode": Host("opencode.json", _opencode),
}
