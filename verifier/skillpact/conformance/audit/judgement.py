"""Turns what the audit found in one case into failures and warnings."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from skillpact.conformance.audit.accusation import accuse, sentence
from skillpact.conformance.audit.ledger import Ledger, Offence
from skillpact.conformance.audit.places import spell
from skillpact.conformance.results import Notice, Violation
from skillpact.conformance.stage import Stage
from skillpact.sandbox.command import UNDECLARED_HOST, Outcome
from skillpact.sandbox.view import WORKDIR, is_within
from skillpact.skill.contract import Case
from skillpact.skill.scopes import Effect
from skillpact.skill.source import Problem
from skillpact.wording import count, listing, show

_MAX_REPORTED = 10  # for each effect
_MAX_PROGRAMS_REPORTED = 30  # each needs its own entry, and an ordinary shell script starts 15


class Findings(NamedTuple):
    ledgers: Mapping[Effect, Ledger]
    strays: Sequence[Offence]  # writes that `no_writes_outside` forbids
    home_reads: Sequence[Offence]
    home_writes: Sequence[Offence]
    missed_programs: Sequence[Offence]
    unproxied_hosts: Sequence[str]
    entry_notices: Sequence[Notice]


class Judgement:
    def __init__(self, stage: Stage, case: Case, outcome: Outcome, findings: Findings) -> None:
        self._stage, self._contract, self._case = stage, stage.contract, case
        self._outcome, self._findings = outcome, findings
        is_traced = stage.bench.machine.can_trace
        self.failures = [*self._broken_trace(), *self._stray_writes(), *self._closed_hosts()]
        self.violations: list[Violation] = []
        self.notices = list(self._warnings()) if is_traced else []
        for effect, ledger in findings.ledgers.items():
            offences = self._worth_reporting(effect, ledger)
            for offence in offences:
                violation = accuse(self._contract, case, effect, offence, offences)
                if (is_traced and stage.bench.options.audit == "fail") or self._is_always_fatal(
                    effect, offence
                ):
                    self.failures.append(violation.problem)
                    self.violations.append(violation)
                elif is_traced:
                    self.notices.append(self._notice("X_UNDECLARED_EFFECT", violation.problem))
                    self.violations.append(violation)

    def _is_always_fatal(self, effect: Effect, offence: Offence) -> bool:
        """By the format's own rules, whatever the audit's mode."""
        if effect == "write":
            return is_within(offence.target, "$SKILL_DIR") and not offence.was_blocked
        return effect == "exec" or (
            effect == "network" and offence.target in self._outcome.hosts_refused
        )

    def _worth_reporting(self, effect: Effect, ledger: Ledger) -> list[Offence]:
        """What is in a new folder goes without saying."""
        folders = tuple(f"{o.target}/" for o in ledger.offences.values() if o.entry.endswith("/**"))
        offences = [o for o in ledger.offences.values() if not o.target.startswith(folders)]
        del offences[_MAX_PROGRAMS_REPORTED if effect == "exec" else _MAX_REPORTED :]
        return list(map(self._as_output, offences)) if effect == "write" else offences

    def _as_output(self, offence: Offence) -> Offence:
        """A path that the command line names is the caller's choice, whatever the test calls it."""
        words = (self._stage.substitute(word).rpartition("=")[2] for word in self._case.run[1:])
        paths = (posixpath.normpath(posixpath.join(WORKDIR, word)) for word in words)
        is_named = any(spell(path, self._stage.skill_dir) == offence.target for path in paths)
        if is_named and offence.target.startswith("$WORKDIR/"):
            return offence._replace(
                entry="$OUTPUT/**" if offence.entry.endswith("/**") else "$OUTPUT"
            )
        return offence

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
        for offence in self._findings.strays[:_MAX_REPORTED]:
            yield self._contract.problem(at, f"no_writes_outside: {sentence(offence)}.", fix)

    def _warnings(self) -> Iterator[Notice]:
        findings = self._findings
        yield from self._warn("X_HOME_ACCESS", "read", findings.home_reads)
        yield from self._warn("X_HOME_ACCESS", "write", findings.home_writes)
        yield from self._warn("X_UNDECLARED_EFFECT", "exec", findings.missed_programs)
        if self._case.uses_network and findings.unproxied_hosts:
            message = (
                f"it tried {listing(findings.unproxied_hosts)} directly, which reaches nothing."
            )
            fix = "Use a client that honours HTTPS_PROXY and HTTP_PROXY."
            problem = self._contract.problem((*self._case.at, "network"), message, fix)
            yield self._notice("X_PROXY_IGNORED", problem)

    def _warn(self, code: str, effect: Effect, offences: Sequence[Offence]) -> Iterator[Notice]:
        if offences:
            first, *others = offences
            problem = accuse(self._contract, self._case, effect, first).problem
            more = f" (and {count(len(others), 'other')})" if others else ""
            yield self._notice(code, problem._replace(message=f"{sentence(first)}{more}."))

    def _notice(self, code: str, problem: Problem) -> Notice:
        message = f"In the case {show(self._case.id)}: {problem.message}"
        return Notice(code, problem._replace(message=message))
