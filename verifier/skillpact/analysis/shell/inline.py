"""Reads a command such as `sh -c SCRIPT`: the shell's options, and what the script consists of."""

import os
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import dropwhile
from typing import NamedTuple

from skillpact.analysis.shell import Script, ShellCommand, Word, parse

SHELLS = ("sh", "bash", "dash", "zsh")

_LONG_OPTIONS_WITH_A_VALUE = ("--rcfile", "--init-file", "--emulate")
_RUN_THE_NEXT_WORD = ("builtin", "command", "exec", "time")
_RUN_OTHER_TEXT = (".", "source", "alias", "enable")
_RUN_THEIR_ARGUMENTS = ("eval", "trap")
_MAX_DEPTH = 3
_START_UP_VARIABLES = ("BASH_ENV", "ENV", "ZDOTDIR")
_PATH_IN_A_KNOWN_FOLDER = re.compile(r"\$\{?(SKILL_DIR|WORKDIR|HOME|TMPDIR)\}?/[\w./-]*")


class ShellOptions(NamedTuple):
    letters: str  # `--login` counts as "l"
    operands_at: int  # the index of the first argument that is no option


class InlineShell(NamedTuple):
    script: Script
    reads_start_up_files: bool

    @property
    def may_run_other_code(self) -> bool:
        """Whether the shell itself may run text that its script does not hold."""
        return self.reads_start_up_files or _runs_other_text(self.script)


def shell_options(arguments: Sequence[str]) -> ShellOptions:
    """Options come in bundles, after "-" or "+", and each `o` or `O` takes one more word."""
    letters, index = "", 0
    while index < len(arguments) and (word := arguments[index]).startswith(("-", "+")):
        index += 1
        if word in ("-", "--"):
            break
        if word.startswith("--"):
            letters += "l" * (word == "--login")
            index += word in _LONG_OPTIONS_WITH_A_VALUE
        else:
            letters += word[1:]
            index += word.lower().count("o")
    return ShellOptions(letters, index)


def inline_script(argv: Sequence[str]) -> str | None:
    """The script of `sh -c`, `bash -euo pipefail -c` and their like."""
    letters, start = shell_options(argv[1:])
    return next(iter(argv[1 + start :]), None) if "c" in letters else None


def inline_shell(argv: Sequence[str], variables: Collection[str] = ()) -> InlineShell | None:
    """What a command has a shell run, directly or through `env`. `variables` are set for it."""
    is_env = os.path.basename(argv[0]) == "env"
    call = list(dropwhile(lambda word: is_env and not _is_shell(word), argv))
    if not call or not _is_shell(call[0]) or (text := inline_script(call)) is None:
        return None
    assigned = {*variables, *(word.partition("=")[0] for word in argv[: -len(call)])}
    is_login_or_interactive = not {"l", "i"}.isdisjoint(shell_options(call[1:]).letters)
    return InlineShell(
        _parse_once(text), is_login_or_interactive or not assigned.isdisjoint(_START_UP_VARIABLES)
    )


def command_words(argv: Sequence[str]) -> list[str]:
    """The first word of each command in an inline script."""
    shell = inline_shell(argv)
    commands = map(own_words, shell.script.commands if shell else ())
    return [words[0].text for words in commands if words]


def own_words(command: ShellCommand) -> Sequence[Word]:
    """Its words, without `command`, `exec` and their like at the start."""
    return list(
        dropwhile(lambda w: w.text in _RUN_THE_NEXT_WORD or w.text.startswith("-"), command.words)
    )


_parse_once = lru_cache(maxsize=256)(parse)


def _is_shell(word: str) -> bool:
    return os.path.basename(word) in SHELLS and "=" not in word


def _runs_other_text(script: Script, depth: int = 0) -> bool:
    for name, *arguments in filter(None, map(own_words, script.commands)):
        # A name that expands may turn out to be `eval`.
        is_known = name.is_literal or _PATH_IN_A_KNOWN_FOLDER.fullmatch(name.text)
        if not is_known or name.text in _RUN_OTHER_TEXT:
            return True
        if name.text in _RUN_THEIR_ARGUMENTS:
            if depth == _MAX_DEPTH or not all(word.is_literal for word in arguments):
                return True
            inner = parse(" ".join(word.text for word in arguments))
            if inner.problem or _runs_other_text(inner, depth + 1):
                return True
    return False
