"""`skillpact mcp-annotations`: the command to derive each MCP tool's hints from the contract."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from functools import partial

from skillpact.arguments.common import add_skill, named_skill, sound_contract
from skillpact.report.console import Console
from skillpact.report.terminal import Terminal


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser, verifies=False)


def run(arguments: Namespace, console: Console) -> int:
    tools = sound_contract(named_skill(arguments), "capabilities").hints_by_tool()
    return console.result({"ok": True, "tools": tools}, partial(_text, tools))


def _text(tools: Mapping[str, Mapping[str, bool]], terminal: Terminal) -> Iterator[str]:
    heading = [(title, "strong") for title in ("Tool", *next(iter(tools.values())))]
    rows = [
        [(name, ""), *((str(value).lower(), "") for value in hints.values())]
        for name, hints in tools.items()
    ]
    return terminal.table([heading, *rows])
