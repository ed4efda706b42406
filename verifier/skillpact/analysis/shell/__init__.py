"""The one shell parser: every simple command of a Bash script, wherever in it that stands.

It tells what is written. What a command makes of its arguments (`eval`, `sh -c`, `xargs`, an
arithmetic test) is for the caller to judge.
"""

from skillpact.analysis.shell.flat import read_flat
from skillpact.analysis.shell.quoting import unquote
from skillpact.analysis.shell.script import (
    Assignment,
    Redirection,
    Script,
    ShellCommand,
    Status,
    Word,
)

BUILTINS = frozenset(
    ": . (( [ [[ alias bg break builtin caller cd command compgen continue declare dirs disown echo"  # noqa: SIM905
    " eval exec exit export false fg getopts hash jobs kill let local mapfile popd printf pushd pwd"
    " read readarray readonly return set setopt shift shopt source test time trap true type typeset"
    " ulimit umask unset wait".split()
)

__all__ = [
    "BUILTINS",
    "Assignment",
    "Redirection",
    "Script",
    "ShellCommand",
    "Status",
    "Word",
    "literal",
    "parse",
]


def parse(text: str) -> Script:
    """Parses a script, and never raises. To grant anything, refuse one with a `problem`."""
    if flat := read_flat(text):
        return flat
    from skillpact.analysis.shell.reader import read

    return read(text.encode(errors="replace"))


def literal(text: str) -> str | None:
    """What `text` stands for, if it is a single literal word."""
    word, is_one_word = unquote(text)
    return word.text if is_one_word and word.is_literal else None
