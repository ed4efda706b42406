"""Turns what the audit found in one case into failures and warnings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from skillpact.audit.effect_log import Access, EffectLog
from skillpact.audit.messages import sentence, violation_of
from skillpact.audit.results import AuditMode, Violation
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.sandbox.command import UNDECLARED_HOST, Outcome
from skillpact.skill.contract import Case
from skillpact.skill.scopes import Effect
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import count, listing, show

_MAX_REPORTED = 10  # for each effect
_MAX_PROGRAMS_REPORTED = 30  # each needs its own entry, and an ordinary shell script starts 15


class AuditResult(NamedTuple):
    """All that the audit collected in one case."""

    logs: Mapping[Effect, EffectLog]
    strays: Sequence[Access]  # writes that `no_writes_outside` forbids
    home_reads: Sequence[Access]
    home_writes: Sequence[Access]
    missed_programs: Sequence[Access]
    unproxied_hosts: Sequence[str]
    entry_notices: Sequence[CodedProblem]
    files_run: frozenset[str]  # by their path in the skill


class CaseVerdict:
    """The failures and warnings that follow from an audit's result."""

    def __init__(
        self,
        environment: SkillEnvironment,
        case: Case,
        outcome: Outcome,
        result: AuditResult,
        mode: AuditMode,
    ) -> None:
        self._contract, self._case = environment.contract, case
        self._outcome, self._result = outcome, result
        is_traced = environment.session.machine.can_trace
        self.failures = [*self._broken_trace(), *self._stray_writes(), *self._closed_hosts()]
        self.violations: list[Violation] = []
        self.notices = list(self._warnings()) if is_traced else []
        for effect, log in result.logs.items():
            undeclared = self._worth_reporting(effect, log)
            for access in undeclared:
                violation = violation_of(self._contract, case, effect, access, undeclared)
                if (is_traced and mode == "fail") or self._is_always_fatal(effect, access):
                    self.failures.append(violation.problem)
                    self.violations.append(violation)
                elif is_traced:
                    self.notices.append(self._notice("X_UNDECLARED_EFFECT", violation.problem))
                    self.violations.append(violation)

    def _is_always_fatal(self, effect: Effect, access: Access) -> bool:
        """By the format's own rules, whatever the audit's mode."""
        if effect == "write":
            return is_within(access.target, "$SKILL_DIR") and not access.was_blocked
        return effect == "exec" or (
            effect == "network" and access.target in self._outcome.hosts_refused
        )

    def _worth_reporting(self, effect: Effect, log: EffectLog) -> list[Access]:
        """What is in a new folder goes without saying."""
        folders = tuple(f"{o.target}/" for o in log.undeclared.values() if o.entry.endswith("/**"))
        undeclared = [o for o in log.undeclared.values() if not o.target.startswith(folders)]
        del undeclared[_MAX_PROGRAMS_REPORTED if effect == "exec" else _MAX_REPORTED :]
        return undeclared

    def _broken_trace(self) -> Iterator[Problem]:
        """The case may have broken it on purpose, so it must not pass."""
        if fault := self._outcome.trace_fault:
            fix = "If `skillpact doctor` finds nothing wrong, the case hides what it does."
            yield self._contract.problem(
                (*self._case.at, "id"), f"the audit did not run: {fault}.", fix
            )

    def _closed_hosts(self) -> Iterator[Problem]:
        for host, reason in self._outcome.hosts_refused.items():
            if reason != UNDECLARED_HOST:
                message = f"refused host: {host}: {reason}."
                yield self._contract.problem((*self._case.at, "network"), message, "")

    def _stray_writes(self) -> Iterator[Problem]:
        at = (*self._case.expect.at, "no_writes_outside")
        fix = "Write only below the listed folders, or list this one."
        for access in self._result.strays[:_MAX_REPORTED]:
            yield self._contract.problem(at, f"no_writes_outside: {sentence(access)}.", fix)

    def _warnings(self) -> Iterator[CodedProblem]:
        result = self._result
        yield from self._warn("X_HOME_ACCESS", "read", result.home_reads)
        yield from self._warn("X_HOME_ACCESS", "write", result.home_writes)
        yield from self._warn("X_UNDECLARED_EFFECT", "exec", result.missed_programs)
        if self._case.uses_network and result.unproxied_hosts:
            message = f"it tried {listing(result.unproxied_hosts)} directly, which reaches nothing."
            fix = "Use a client that honours HTTPS_PROXY and HTTP_PROXY."
            problem = self._contract.problem((*self._case.at, "network"), message, fix)
            yield self._notice("X_PROXY_IGNORED", problem)

    def _warn(
        self, code: str, effect: Effect, undeclared: Sequence[Access]
    ) -> Iterator[CodedProblem]:
        if undeclared:
            first, *others = undeclared
            problem = violation_of(self._contract, self._case, effect, first).problem
            more = f" (and {count(len(others), 'other')})" if others else ""
            yield self._notice(code, problem._replace(message=f"{sentence(first)}{more}."))

    def _notice(self, code: str, problem: Problem) -> CodedProblem:
        message = f"In the case {show(self._case.id)}: {problem.message}"
        return CodedProblem(code, problem._replace(message=message))
