"""`skillpact explain`: the command to say what a finding's code means, and how to fix it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from skillpact.arguments.common import add_format
from skillpact.report.console import Console
from skillpact.report.terminal import Terminal
from skillpact.rules.catalogue import CASE_FAILURES, OUTCOMES, RULES
from skillpact.support.errors import UsageError
from skillpact.support.wording import show, suggest

_CATALOGUE = RULES | OUTCOMES | CASE_FAILURES


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="default: list them all")
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    if arguments.code is None:
        entries = [_entry(code) for code in _CATALOGUE]
        rows = [[(each["code"], "strong"), (each["meaning"], "")] for each in entries]
        return console.result({"ok": True, "codes": entries}, lambda terminal: terminal.table(rows))
    code = arguments.code.upper().replace("-", "_")
    if code not in _CATALOGUE:
        fix = suggest(code, _CATALOGUE, "`skillpact explain` lists them all.")
        raise UsageError(f"{show(arguments.code)} is no code. {fix}")
    return console.result({"ok": True, **_entry(code)}, partial(_text, _entry(code)))


def _entry(code: str) -> dict[str, str]:
    rule = _CATALOGUE[code]
    return {"code": code, "severity": rule.severity, "meaning": rule.meaning, "cure": rule.fix}


def _text(entry: dict[str, str], terminal: Terminal) -> Iterator[str]:
    yield f"{terminal.paint(entry['code'], 'strong')} ({entry['severity']})"
    yield f"  {entry['meaning']}"
    yield f"  {terminal.paint('fix:', 'frame')} {entry['cure']}"
