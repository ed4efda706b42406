"""A capability's own command, in the ways that an agent types it into a shell."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import product, takewhile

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
    plain = filter(_PLAIN_FOLDER.fullmatch, folders)
    programs = filter(None, (command[0], _OTHER_NAMES.get(command[0])))
    for folder, program in product(plain, programs):
        words = (program, *command[1:])
        if folder or SKILL_DIR not in program:  # without a folder it would be looked up in PATH
            inside = (word.replace(f"{SKILL_DIR}/", posixpath.join(folder, "")) for word in words)
            yield tuple(word.replace(SKILL_DIR, folder or ".") for word in inside)


def command_line(command: Argv) -> str:
    return " ".join(f'"{word}"' if " " in word else word for word in command)
