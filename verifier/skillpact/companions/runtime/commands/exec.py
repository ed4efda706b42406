"""`skillpact exec`: the command to run a shell command of a skill, confined to its declaration."""

import os
import stat
import sys
import threading
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from skillpact.arguments.common import add_repeatable
from skillpact.companions.runtime.bindings import working_folder
from skillpact.companions.runtime.commands.options import (
    add_calling,
    asking_at,
    settings_of,
    tell_notes,
)
from skillpact.companions.runtime.errors import SkillError, invalid
from skillpact.companions.runtime.executor import Executor
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.shell_route.skill_command import find_skill_command, registry_for
from skillpact.report.console import Console
from skillpact.support.errors import UsageError
from skillpact.support.wording import show

TAKES_A_COMMAND = True


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="COMMAND", help="after --, as in a shell")
    add_repeatable(parser, "--input", "PATH", "for $INPUT")
    add_repeatable(parser, "--output", "PATH", "for $OUTPUT")
    add_calling(parser)
    parser.set_defaults(format="text")


def run(arguments: Namespace, console: Console) -> int:
    if not (words := arguments.words):
        raise UsageError("Give a command, as in `skillpact exec -- python3 SKILL/scripts/tool.py`.")
    settings = asking_at(console, settings_of(arguments))
    try:
        command = find_skill_command(words, working_folder(settings.cwd), arguments.root)
        if not command:
            why = f"{show(' '.join(words[:3]))} runs no file of a skill."
            raise invalid(
                f"{why} Name the script by its path, or its skills' folder with `--root`."
            )
        registry = registry_for(command, settings.policy)
    except SkillError as error:
        Executor(Registry([]), settings).refuse(os.path.basename(words[0]), error)
    with Executor(registry, settings) as executor:
        try:
            result = executor.execute(
                registry.tools[0].name,
                {"args": list(command.arguments)},
                inputs=[*map(os.path.abspath, arguments.input)],
                outputs=[*map(os.path.abspath, arguments.output)],
                pipe=_stdin(),
                listeners=(
                    partial(_pass_on, sys.stdout.buffer),
                    partial(_pass_on, sys.stderr.buffer),
                ),
            )
        except SkillError as error:
            if error.exit_code is None:
                raise
            tell_notes(error.message.splitlines()[1:])
            return error.exit_code
        except KeyboardInterrupt as interrupt:
            tell_notes(getattr(interrupt, "__notes__", ()))
            raise
    tell_notes(result.notes)
    return result.exit_code


def _pass_on(stream: BinaryIO, chunk: bytes) -> None:
    """A reader that has gone, as `head` does, must not cost the tool its changes."""
    with suppress(BrokenPipeError):
        while chunk:
            chunk = chunk[os.write(stream.fileno(), chunk) :]


def _stdin() -> int | None:
    """A file is fed through a pipe, since a tool could open it again to write.

    Its position stays where it is, for the sake of a shell's `while read` loop.
    """
    if not sys.stdin:
        return None
    mode = os.fstat(0).st_mode
    if not stat.S_ISREG(mode):  # a folder or a device would lead out of the sandbox
        return 0 if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or sys.stdin.isatty() else None
    reader, writer = os.pipe()

    def feed(position: int) -> None:
        with suppress(OSError), open(writer, "wb") as pipe:
            while chunk := os.pread(0, 2**16, position):
                position += pipe.write(chunk)

    threading.Thread(target=feed, args=[os.lseek(0, 0, os.SEEK_CUR)], daemon=True).start()
    return reader
