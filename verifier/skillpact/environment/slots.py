"""One budget of simultaneous commands, shared by all the skills of a run."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Slots:
    """Limits how many commands run at once."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._changed = threading.Condition()
        self._running = 0
        self._starts = 0
        self._claims = 0  # callers that have, or wait for, the whole machine

    @contextmanager
    def one(self) -> Iterator[Callable[[], bool]]:
        """Yields a function that tells whether anything else has run meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: self._running < self.count and not self._claims)
            self._running += 1
            self._starts += 1
            had_company, starts = self._running > 1, self._starts
        try:
            yield lambda: had_company or self._starts != starts
        finally:
            self._release(1, claims=0)

    @contextmanager
    def all(self) -> Iterator["Slots"]:
        """Waits for the machine to be idle, and yields a budget of one that nobody shares."""
        with self._changed:
            self._claims += 1
            self._changed.wait_for(lambda: not self._running)
            self._running = self.count
        try:
            yield Slots(1)
        finally:
            self._release(self.count, claims=1)

    def _release(self, slots: int, claims: int) -> None:
        with self._changed:
            self._running -= slots
            self._claims -= claims
            self._changed.notify_all()
