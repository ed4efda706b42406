"""What the audit says of a case."""

from typing import Literal, NamedTuple

from skillpact.skill.scopes import Effect
from skillpact.skill.source import Place, Problem

AuditMode = Literal["fail", "warn", "off"]  # the first is the default


class Violation(NamedTuple):
    """Something that a case did, and that its declaration does not cover."""

    effect: Effect
    target: str  # a program, a path or a host
    program: str  # who did it, with those that started it
    entry: str  # the scope entry that would declare it; empty if that would show a secret
    problem: Problem

    @property
    def place(self) -> Place:
        return self.problem.place


class EffectsSeen(NamedTuple):
    """What the cases were seen to do through one effect."""

    targets: tuple[str, ...] = ()  # the first few
    entries: frozenset[str] = frozenset()  # those of the skill's scope that something matched
