"""Collects what a case did through one effect, in bounded memory."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from skillpact.audit.results import EffectsSeen
from skillpact.sandbox.events import Program

_MAX_UNDECLARED = 200
_MAX_TARGETS = 30


class Access(NamedTuple):
    """One use of a path, program or host."""

    verb: str  # such as "wrote" or "tried to reach"
    target: str
    program: Program | None  # None when only the folder's listing shows it
    entry: str  # the scope entry that would declare it
    was_blocked: bool = False
    is_beyond_output: bool = False  # a write to an old file, which `$OUTPUT` does not cover


class EffectLog:
    """One effect's declared and undeclared accesses in one case."""

    def __init__(
        self,
        entries: Iterable[str] = (),
        matching: Callable[[str], Iterable[str]] = lambda target: [target],
    ) -> None:
        """`entries` is the skill's scope, and `matching` gives those that cover a target."""
        self.undeclared: dict[str, Access] = {}
        self._entries = frozenset(entries)
        self._unseen = set(self._entries)
        self._matching = matching
        self._targets: dict[str, None] = {}
        self._has_overflowed = False

    def see(self, target: str) -> None:
        if target not in self._targets:
            self.exercise(target)
            if len(self._targets) < _MAX_TARGETS:
                self._targets[target] = None

    def exercise(self, target: str) -> None:
        """For a target that needs no declaration, but may have one."""
        if self._unseen:
            self._unseen.difference_update(self._matching(target))

    def add_undeclared(self, access: Access) -> None:
        if len(self.undeclared) < _MAX_UNDECLARED:
            self.undeclared.setdefault(access.target, access)
        else:
            self._has_overflowed = True

    def forget(self, is_excused: Callable[[str], bool]) -> None:
        """Once violations have gone unrecorded, the recorded ones stand for them."""
        if not self._has_overflowed:
            self.undeclared = {t: o for t, o in self.undeclared.items() if not is_excused(t)}
            self._targets = {target: None for target in self._targets if not is_excused(target)}

    def revise(self, revised: Callable[[Access], Access]) -> None:
        self.undeclared = {target: revised(access) for target, access in self.undeclared.items()}

    def seen(self) -> EffectsSeen:
        return EffectsSeen(tuple(self._targets), self._entries - self._unseen)
