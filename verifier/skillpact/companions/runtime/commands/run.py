"""`skillpact run`: the command to call one tool, confined to what it declares."""

import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from skillpact.arguments.common import add_repeatable
from skillpact.companions.runtime.commands.options import (
    add_calling,
    asking_at,
    registry_of,
    settings_of,
    tell_notes,
)
from skillpact.companions.runtime.errors import SkillError, invalid
from skillpact.companions.runtime.executor import Executor
from skillpact.companions.runtime.registry import Registry
from skillpact.report.console import Console
from skillpact.report.safe_text import as_json, one_line
from skillpact.skill.source import Source, Unreadable
from skillpact.skill.strict_json import JsonDocument

TAKES_A_COMMAND = True
_MAX_INPUT = 16 * 2**20


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("tool", metavar="TOOL", help="its input is JSON on stdin")
    add("words", nargs="*", metavar="ARG", help="a command's arguments instead, after --")
    add_repeatable(parser, "--input", "PATH", "for $INPUT")
    add_repeatable(parser, "--output", "PATH", "for $OUTPUT")
    add_calling(parser)
    parser.set_defaults(format="text")


def run(arguments: Namespace, console: Console) -> int:
    registry = registry_of(arguments)
    inputs, outputs = (
        [*map(os.path.abspath, each)] for each in (arguments.input, arguments.output)
    )
    with Executor(registry, asking_at(console, settings_of(arguments))) as executor:
        try:
            name, value, is_json = _request(registry, arguments)
        except SkillError as error:
            executor.refuse(arguments.tool, error)
        is_piped = not is_json and sys.stdin and stat.S_ISFIFO(os.fstat(0).st_mode)
        try:
            result = executor.execute(
                name, value, inputs=inputs, outputs=outputs, pipe=0 if is_piped else None
            )
        except SkillError as error:
            _print(error.stdout, console)
            raise
        except KeyboardInterrupt as interrupt:
            tell_notes(getattr(interrupt, "__notes__", ()))
            raise
    sys.stderr.writelines(f"{one_line(line)}\n" for line in result.stderr.splitlines())
    tell_notes(result.notes)
    if is_json:
        console.lines([as_json(result.value, separators=(",", ":"))])
    else:
        _print(result.stdout, console)
    return result.exit_code


def _print(stdout: bytes, console: Console) -> None:
    if sys.stdout.isatty():
        lines = stdout.decode(errors="replace").splitlines()
        console.lines(one_line(line.expandtabs()) for line in lines)
    elif stdout:
        sys.stdout.buffer.write(stdout)
        sys.stdout.flush()


def _request(registry: Registry, arguments: Namespace) -> tuple[str, Any, bool]:
    """The tool, its input, and whether it is to answer in JSON."""
    name, words = arguments.tool, arguments.words
    for tool in registry.find(skill=name):
        if tool.fields.dispatch == "tool" and tool.fields.dispatch_tool in (tool.name, tool.alias):
            raw = {"command": " ".join(words), "commandName": name, "skillName": name}
            return (tool.name, raw, True) if tool.manifest else (tool.name, {"args": words}, False)
    if registry.get(name).manifest:
        if words:
            raise invalid(f"{name} takes JSON on stdin, and no arguments.")
        return name, _parsed(_stdin()), True
    has_words = words or arguments.input or arguments.output
    if has_words:
        # A pipe is handed on. A file is not, since a tool could open that again to write.
        is_file = sys.stdin and stat.S_ISREG(os.fstat(0).st_mode)
        return (
            name,
            {"args": words, "stdin": _stdin().decode(errors="replace") if is_file else ""},
            False,
        )
    if not sys.stdin or sys.stdin.isatty() or not (raw_input := _stdin()).strip():
        return name, {}, False
    return name, _parsed(raw_input), True


def _stdin() -> bytes:
    raw = sys.stdin.buffer.read(_MAX_INPUT + 1) if sys.stdin else b""
    if len(raw) > _MAX_INPUT:
        raise invalid(f"The input is over {_MAX_INPUT >> 20} MiB.")
    return raw


def _parsed(raw: bytes) -> Any:
    if not raw.strip():
        raise invalid("stdin is empty. Give the tool's input as JSON, such as {}.")
    try:
        return JsonDocument(Source("stdin", raw)).data
    except Unreadable as error:
        raise invalid(error.problem.located) from None
