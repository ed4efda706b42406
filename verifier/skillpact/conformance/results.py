"""What a test run found."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from skillpact.sandbox.obstacles import Obstacle
from skillpact.skill.scopes import Effect
from skillpact.skill.source import Place, Problem


class Notice(NamedTuple):
    """A warning, under a code of the catalogue."""

    code: str
    problem: Problem


class Requirement(NamedTuple):
    name: str
    kind: Literal["program", "feature", "package", "skill", "env"]
    place: Place
    reason: str = ""  # why it is unmet; empty when it is met
    fix: str = ""
    details: Mapping[str, Any] = {}  # what was asked for and found, under the report's keys

    @property
    def is_met(self) -> bool:
        return not self.reason

    @property
    def problem(self) -> Problem:
        return Problem(
            f"The requirement {self.name} is not met: {self.reason}.", self.fix, self.place
        )


class Violation(NamedTuple):
    """Something that a case did, and that its declaration does not cover."""

    effect: Effect
    target: str  # a program, a path or a host
    program: str  # who did it, with those that started it
    entry: str  # the scope entry that would declare it
    problem: Problem


class Sightings(NamedTuple):
    """What the cases were seen to do through one effect."""

    targets: tuple[str, ...] = ()  # the first few
    entries: frozenset[str] = frozenset()  # those of the skill's scope that something matched


class CaseResult(NamedTuple):
    id: str
    capability: str | None
    place: Place
    failures: tuple[Problem, ...] = ()
    skip_reason: str | None = None
    seconds: float = 0
    uses_network: bool = False
    stdout_tail: str = ""
    stderr_tail: str = ""
    violations: tuple[Violation, ...] = ()
    notices: tuple[Notice, ...] = ()
    sightings: Mapping[Effect, Sightings] = {}
    audit_fault: str | None = None
    details: Mapping[str, Any] = {}  # what only some cases have, under the report's keys

    @property
    def has_passed(self) -> bool:
        return not self.failures and not self.skip_reason


class EffectUse(NamedTuple):
    """One row of the table that sets what was declared beside what was done."""

    effect: Effect
    observed: tuple[str, ...]
    undeclared: tuple[str, ...]
    unexercised: tuple[str, ...]


class TestRun(NamedTuple):
    requirements: tuple[Requirement, ...] = ()
    cases: tuple[CaseResult, ...] = ()
    error: Problem | None = None  # why no case ran
    is_confined: bool = False
    is_traced: bool = False
    obstacle: Obstacle | None = None
    audit_fault: str | None = None  # why an audit that was wanted is missing or incomplete
    effects: tuple[EffectUse, ...] = ()
    notices: tuple[Notice, ...] = ()
    altered_files: tuple[str, ...] = ()  # hashed files that the tests changed in their copy

    @property
    def is_ok(self) -> bool:
        return not self.error and not self.failed

    @property
    def failed(self) -> list[CaseResult]:
        return [case for case in self.cases if case.failures]

    @property
    def passed(self) -> list[CaseResult]:
        return [case for case in self.cases if case.has_passed]

    @property
    def skipped(self) -> list[CaseResult]:
        return [case for case in self.cases if case.skip_reason]

    @property
    def unmet(self) -> list[Requirement]:
        return [requirement for requirement in self.requirements if not requirement.is_met]
