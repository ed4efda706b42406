"""Tells which process made a new one from the order of the trace alone.

strace can name each child itself, but takes time in proportion to all the threads there are for
each. Without that, a child comes from one of the calls that have begun and have no child yet. That
settles it as long as all of those would give the same child.
"""

from collections import Counter
from typing import NamedTuple

from skillpact.sandbox.calls import Folder, Process
from skillpact.sandbox.events import Program


class _Child(NamedTuple):
    program: Program
    folder: Folder | str  # the one that it shares, or the path that it starts in


class Parents:
    """The calls that have made, or are making, a process that has not been seen yet."""

    def __init__(self) -> None:
        self._unseen: Counter[_Child] = Counter()
        self._begun: dict[str, _Child] = {}  # by the caller's id

    def begin(self, pid: str, parent: Process, *, shares_folder: bool) -> None:
        child = _Child(parent.program, parent.folder if shares_folder else parent.folder.path)
        self._begun[pid] = child
        self._unseen[child] += 1

    def end(self, pid: str, *, has_failed: bool) -> bool:
        """Returns whether the processes seen so far still fit the calls."""
        child = self._begun.pop(pid, None)
        return self._cross_off(child) if child and has_failed else True

    def new_process(self) -> Process | None:
        """The state that a process starts in, or None if that is in doubt."""
        if len(self._unseen) != 1:
            return None
        program, folder = child = next(iter(self._unseen))
        self._cross_off(child)
        return Process(program, Folder(folder) if isinstance(folder, str) else folder)

    def _cross_off(self, child: _Child) -> bool:
        was_unseen = child in self._unseen
        self._unseen -= Counter([child])
        return was_unseen
