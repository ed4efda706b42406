"""`skillpact prompt`: the command to word security guidance for a system prompt."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from skillpact.arguments.common import add_repeatable, add_root
from skillpact.companions.runtime.bindings import working_folder
from skillpact.companions.runtime.guidance import LEVELS, Mode, apply_guidance
from skillpact.companions.runtime.registry import Registry
from skillpact.policy.document import load_policy
from skillpact.report.console import Console
from skillpact.skill.source import MAX_BYTES, Source, Unreadable
from skillpact.support.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a system prompt to add it to, or - for stdin")
    add_root(parser)
    add("--policy", metavar="FILE", help="also describe its decisions")
    add("--level", choices=LEVELS, help="default: medium, or high if a skill asks for that")
    add("--mode", choices=get_args(Mode), default="prepend", help="default: prepend")
    add("--cwd", metavar="DIR", help="the folder to name as {{WORKSPACE}}")
    add("--template", metavar="FILE", help="your own text in place of ours")
    add_repeatable(parser, "--set", "KEY=VALUE", "fills {{KEY}}")
    parser.set_defaults(format="text")


def run(arguments: Namespace, console: Console) -> int:
    if not all("=" in each for each in arguments.set):
        raise UsageError("`--set` takes KEY=VALUE.")
    text = apply_guidance(
        _text_of(arguments.file) if arguments.file else "",
        Registry.load(arguments.root or ".", arguments.manifest),
        policy=load_policy(arguments.policy) if arguments.policy else None,
        level=arguments.level,
        mode=arguments.mode,
        workspace=working_folder(arguments.cwd) if arguments.cwd else None,
        template=_text_of(arguments.template) if arguments.template else None,
        variables=dict(each.split("=", 1) for each in arguments.set),
    )
    console.lines([text])
    return 0


def _text_of(file: str) -> str:
    try:
        if file != "-":
            return Source.read(Path(file).resolve(), file).text
        raw = sys.stdin.buffer.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise UsageError(f"The prompt is over {MAX_BYTES >> 20} MiB.")
        return Source("stdin", raw).text
    except FileNotFoundError:
        raise UsageError(f"{file} does not exist.") from None
    except Unreadable as error:
        raise UsageError(error.problem.located) from None
