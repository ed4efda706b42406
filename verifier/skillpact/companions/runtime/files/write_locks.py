"""Calls that would work on copies of the same files wait for one another."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from skillpact.companions.runtime.files.path_sets import PathSet, PathSets
from skillpact.sandbox.command import Cancelled

_PATIENCE = 0.02


class WriteLocks:
    """Makes a call wait while another may write the same files."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken: list[PathSets] = []

    @contextmanager
    def hold(self, writable: Sequence[PathSet], is_cancelled: Callable[[], bool]) -> Iterator[None]:
        wanted = PathSets(writable)
        with self._changed:
            while any(map(wanted.meets, self._taken)):
                if is_cancelled():
                    raise Cancelled
                self._changed.wait(_PATIENCE)
            self._taken.append(wanted)
        try:
            yield
        finally:
            with self._changed:
                self._taken.remove(wanted)
                self._changed.notify_all()
