"""Tells a case's outputs from the files that were there before it.

`$OUTPUT` stands for any new path in the work folder. It covers an old one only if the case names
that as its output: in `expect.files`, after a flag such as `--output`, or as an operand that it
fills without having read it.
"""

import posixpath
from collections.abc import Iterator, Sequence

from skillpact.analysis.shell import BUILTINS
from skillpact.analysis.shell.inline import inline_shell, own_words
from skillpact.audit import exemptions
from skillpact.environment.workspace import Changes, Entry, Listing
from skillpact.sandbox.events import Changed, Opened
from skillpact.sandbox.view import WORKDIR
from skillpact.skill.contract import Case
from skillpact.skill.named_paths import Named, named_in_words
from skillpact.support.posix_paths import parents

_MAX_REMEMBERED = 50_000


class Outputs:
    """Follows which old files one case reads and writes. Paths are the sandbox's own."""

    def __init__(self, case: Case, run: Sequence[str], before: Listing) -> None:
        """`run` is the case's command, with its variables substituted."""
        named = [*_named_in(run), *(Named(value, False) for value in case.env.values())]
        self._given = {_in_work_folder(each.path) for each in named}
        marked = [each.path for each in named if each.is_for_output]
        marked += [check.path for check in case.expect.files if check.exists]
        self._outputs = set(map(_in_work_folder, marked))
        self._before = before
        self._by_the_test: dict[str, bool] = {}  # whether the test's shell left each in place
        self._moved_by_the_test: dict[str, str] = {}
        self._rewritten: set[str] = set()
        self._read_operands: set[str] = set()

    def observe_test(self, event: Opened | Changed) -> None:
        """What the test's own shell prepares was there before the skill too."""
        if event.error or len(self._by_the_test) >= _MAX_REMEMBERED:
            return
        if isinstance(event, Changed):
            self._by_the_test[event.path] = event.verb != "remove"
            if event.verb == "move":
                self._by_the_test[event.source] = False
                self._moved_by_the_test[event.path] = event.source
        elif event.creates:
            self._by_the_test[event.path] = True

    def observe_open(self, event: Opened) -> None:
        if event.error or not self.was_there(event.path):
            return
        if event.truncates or event.is_exclusive:
            self._rewritten.add(event.path)
        elif event.reads and event.path not in self._rewritten:
            is_folder = event.path in self._before and self._before[event.path].is_folder
            if not is_folder and (operand := self.name_for(event.path)):
                self._read_operands.add(operand)

    def observe_change(self, event: Changed) -> None:
        """Moving or linking a file is a way to read it under another name."""
        is_old = not event.error and self.was_there(event.source)
        if is_old and event.source not in self._rewritten and (name := self.name_for(event.source)):
            self._read_operands.add(name)

    def conclude(self, changes: Changes) -> None:
        """Only now is it known which operands were outputs."""
        written = (
            path
            for path, entry in changes.items()
            if entry and not entry.is_folder and not _is_unwritten(self._before.get(path), entry)
        )
        tidied_away = (path for path in self._rewritten if self._by_the_test.get(path) is False)
        filled = filter(None, map(self.name_for, (*written, *tidied_away)))
        self._outputs |= set(filled) - self._read_operands

    def is_output(self, path: str) -> bool:
        """Whether `$OUTPUT` covers a write to it, once the case is concluded."""
        return not self.was_there(path) or self.name_for(path) in self._outputs

    def is_given(self, path: str) -> bool:
        """Whether the command names this very path, which makes it the caller's choice."""
        return path in self._given

    def was_there(self, path: str) -> bool:
        if not path.startswith(WORKDIR) or path in self._by_the_test:
            return self._by_the_test.get(path, False)
        for folder in parents(path) if self._moved_by_the_test else ():
            if origin := self._moved_by_the_test.get(folder):
                moved = origin + path[len(folder) :]
                return self._by_the_test.get(moved, moved in self._before)
        return path in self._before

    def name_for(self, path: str) -> str | None:
        """The longest name that is the path, a folder above it, or its stem, as in `out-1.png`."""
        ends = (n for n in range(len(path), len(WORKDIR) - 1, -1) if not path[n : n + 1].isalpha())
        names = (path[:end] for end in ends)
        return next((name for name in names if name in self._given or name in self._outputs), None)


def _named_in(run: Sequence[str]) -> Iterator[Named]:
    """In an inline shell, what the test's own utilities are given is not given to the skill."""
    if not (shell := inline_shell(run)):
        yield from named_in_words(run[1:])
        return
    yield from named_in_words(run[2:])  # the script's own arguments
    for command in shell.script.commands:
        words = [word.text for word in own_words(command)]
        if words and words[0] not in (*BUILTINS, *exemptions.TEST_UTILITIES.split()):
            yield from named_in_words(words[1:])
            yield from (Named(word.text, is_write) for is_write, word in command.redirections)


def _is_unwritten(old: Entry | None, new: Entry) -> bool:
    return old is not None and (old.size, old.modified) == (new.size, new.modified)


def _in_work_folder(text: str) -> str:
    text = text.replace("${WORKDIR}", WORKDIR).replace("$WORKDIR", WORKDIR)
    return posixpath.normpath(posixpath.join(WORKDIR, text))
