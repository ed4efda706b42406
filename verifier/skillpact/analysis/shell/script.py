"""What a script consists of."""

from typing import NamedTuple


class Word(NamedTuple):
    """One word of a command, without its quotes."""

    text: str  # without its quotes; an expansion stays as it is written
    is_literal: bool = True  # no expansion, glob or substitution: the command gets `text`


class Assignment(NamedTuple):
    """A variable that a command sets."""

    name: str
    value: Word


class Redirection(NamedTuple):
    """A file that a command's input or output is redirected to."""

    is_write: bool
    target: Word


class Status(NamedTuple):
    """What a command did, by the script's exit status, given that each `cd` works."""

    always_runs: bool = False
    runs_on_success: bool = False  # the script succeeds only if this ran
    shares_success: bool = False  # the script succeeds only if this ran and succeeded
    shares_failure: bool = False  # the script fails only if this ran and failed


class ShellCommand(NamedTuple):
    """One simple command. It has no words when it only assigns (as `for` does) or redirects."""

    words: tuple[Word, ...]
    assignments: tuple[Assignment, ...]
    redirections: tuple[Redirection, ...]  # of files, not of one descriptor to another
    here_text: str | None
    line: int
    status: Status
    subshells: tuple[int, ...] = ()  # where each starts that it is in: a `cd` ends with them
    reads_pipe: bool = False
    appends: bool = False  # it assigns with `+=`
    is_loop: bool = False  # it assigns each word of its value in turn
    function: str | None = None  # in whose body it stands

    @property
    def argv(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.words)


class Script(NamedTuple):
    """The commands and functions of a parsed script."""

    commands: tuple[ShellCommand, ...]  # a substitution comes before the command that holds it
    functions: frozenset[str]
    problem: str | None  # why `commands` may be wrong or incomplete
