"""A capability's own command, in the ways that an agent types it into a shell."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from skillpact.skill.contract import Argv

SKILL_DIR = "$SKILL_DIR"

_PLAIN_WORD = re.compile(r"[\w.+@/=,:%-]+")
_PLAIN_FOLDER = re.compile(r"(~/)?[\w.+@/ -]*")
_OTHER_NAMES = {"python3": "python", "python": "python3"}


def own_command(cli: Argv) -> Argv:
    """The start of `cli` that a rule can hold, if it names a file of the skill. Else nothing."""
    words = tuple(takewhile(lambda w: _PLAIN_WORD.fullmatch(w.replace(SKILL_DIR, "x")), cli))
    return words if any(SKILL_DIR in word for word in words) else ()


def as_typed(command: Argv, folders: Sequence[str]) -> Iterator[Argv]:
    """With each of the skill's `folders` that a rule can hold, and each name of the program."""
    line = "\n".join(command)
    for folder in filter(_PLAIN_FOLDER.fullmatch, folders):
        if not folder and SKILL_DIR in command[0]:  # it would be looked up in PATH
            continue
        typed = line.replace(SKILL_DIR, folder) if folder else line.replace(f"{SKILL_DIR}/", "")
        program, *arguments = typed.replace(SKILL_DIR, ".").split("\n")
        yield program, *arguments
        if program in _OTHER_NAMES:
            yield _OTHER_NAMES[program], *arguments


def command_line(command: Argv) -> str:
    return " ".join(f'"{word}"' if " " in word else word for word in command)
