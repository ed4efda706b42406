"""What a test run found."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from skillpact.audit.results import EffectsSeen, Violation
from skillpact.environment.results import Requirement
from skillpact.sandbox.machine_problems import MachineProblem
from skillpact.skill.scopes import Effect
from skillpact.skill.source import CodedProblem, Place, Problem


class CaseResult(NamedTuple):
    """How one case went."""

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
    notices: tuple[CodedProblem, ...] = ()
    seen: Mapping[Effect, EffectsSeen] = {}
    ran: frozenset[str] = frozenset()  # the skill's own files that it started or loaded
    hidden_path_fix: str = ""  # also in the first failure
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
    """The results of one skill's requirements and cases."""

    requirements: tuple[Requirement, ...] = ()
    cases: tuple[CaseResult, ...] = ()
    error: Problem | None = None  # why no case ran
    is_confined: bool = False
    is_traced: bool = False
    obstacle: MachineProblem | None = None
    audit_fault: str | None = None  # why an audit that was wanted is missing or incomplete
    effects: tuple[EffectUse, ...] = ()
    notices: tuple[CodedProblem, ...] = ()
    packages: tuple[str, ...] = ()  # that `install` gave them, such as pypi:requests==2.32.3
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
