"""Takes one case's events as they come, and gives the audit's verdict on it."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from skillpact.conformance.audit.accusation import accuse, chain
from skillpact.conformance.audit.hosts import HostAudit
from skillpact.conformance.audit.ledger import Ledger, Offence
from skillpact.conformance.audit.places import PathScope, entry_glob, spell
from skillpact.conformance.audit.programs import ProgramAudit
from skillpact.conformance.audit.reads import ReadAudit
from skillpact.conformance.audit.writes import WriteAudit
from skillpact.conformance.results import Notice, Sightings, Violation
from skillpact.conformance.stage import Stage
from skillpact.conformance.workspace import Listing
from skillpact.sandbox import events
from skillpact.sandbox.command import PROXY_PORT, UNDECLARED_HOST, Outcome
from skillpact.sandbox.view import SKILLS, WORKDIR, is_within
from skillpact.skill import scopes
from skillpact.skill.contract import Case
from skillpact.skill.scopes import LOCAL, Effect
from skillpact.skill.source import Problem
from skillpact.wording import clip, count, listing, show

OBSERVABLE: tuple[Effect, ...] = ("read", "write", "network", "exec")

_MAX_REPORTED = 10  # for each effect
_MAX_PROGRAMS_REPORTED = 30  # each needs its own entry, and an ordinary shell script starts 15
_SOURCES_A_FILE = re.compile(r"(?:^|[;&|({\s])(?:\.|source|eval)\s")


class Verdict(NamedTuple):
    failures: list[Problem]
    violations: tuple[Violation, ...]
    notices: tuple[Notice, ...]
    sightings: Mapping[Effect, Sightings]


class CaseAudit:
    def __init__(self, stage: Stage, case: Case, before: Listing, pristine: Listing) -> None:
        self._stage, self._contract, self._case = stage, stage.contract, case
        self._before, self._pristine = before, pristine
        self._capability = self._contract.capability_of(case)
        self._spell = partial(spell, skill_dir=stage.skill_dir)
        reach = partial(self._contract.reach, capability=self._capability)
        self._ledgers = {
            effect: Ledger(self._contract.reach(effect).entries, partial(_matches, effect))
            for effect in OBSERVABLE
        }
        may_read, may_write = PathScope.of(reach("read")), PathScope.of(reach("write"))
        self._programs = ProgramAudit(
            reach("exec"), self._ledgers["exec"], self._spell, self._is_skill_file
        )
        self._hosts = HostAudit(reach("network"), self._ledgers["network"])
        self._reads = ReadAudit(may_read, self._ledgers["read"], before, self._spell)
        self._writes = [
            WriteAudit(may_write, self._ledgers["write"], before, self._spell, may_read)
        ]
        self._strays = Ledger()
        if (folders := case.expect.no_writes_outside) is not None:
            fence = PathScope.below(folders)
            self._writes.append(WriteAudit(fence, self._strays, before, self._spell, may_read))
        if case.uses_network:
            self._hosts.observe_own_port(PROXY_PORT)
        cli = self._capability.cli if self._capability else ()
        self._entry_files = [
            posixpath.normpath(stage.substitute(word))
            for word in cli
            if word.startswith("$SKILL_DIR/")
        ]
        self._entry_program = os.path.basename(cli[0]) if cli and not self._entry_files else None
        self._has_used_entry = not cli
        self._rewritten: set[str] = set()
        # An inline shell is the skill itself when it is the entry, or takes in the skill's code.
        self._shell_is_skill = len(cli) > 2 and cli[1] == "-c" and case.run[:3] == cli[:3]

    def observe(self, event: events.Event) -> None:
        match event:
            case events.Opened() | events.Changed():
                self._observe_file(event)
            case events.Started(program=program):
                self._programs.observe_start(event)
                self._has_used_entry |= (
                    program.file in self._entry_files or program.label == self._entry_program
                )
            case events.NotFound():
                self._programs.observe_miss(event)
            case events.Contacted():
                self._hosts.observe(event)
            case events.Bound(port=port):
                self._hosts.observe_own_port(port)

    def _observe_file(self, event: events.Opened | events.Changed) -> None:
        standing = self._programs.standing(event.program)
        if is_within(event.path, SKILLS) and not event.error:
            if not isinstance(event, events.Opened) or event.may_change:
                self._rewritten.add(event.path)
            elif standing.is_test_shell and _SOURCES_A_FILE.search(" ".join(self._case.run[2:])):
                self._shell_is_skill = True
        if (standing.is_test_shell or standing.is_test_utility) and not self._shell_is_skill:
            for writes in self._writes:
                writes.excuse(event)
        elif isinstance(event, events.Opened):
            self._has_used_entry |= any(is_within(event.path, file) for file in self._entry_files)
            self._reads.observe_open(event, standing.tools)
            for writes in self._writes:
                writes.observe_open(event, standing.tools)
        else:
            if event.source:
                self._reads.observe_attempt(event.source, event.program, standing.tools)
            for writes in self._writes:
                writes.observe_change(event, standing.tools)
        self._reads.track(event)

    def _is_skill_file(self, file: str) -> bool:
        """Whether it came with this skill or one that it requires, and is still as it came."""
        is_untouched = not any(is_within(file, path) for path in self._rewritten)
        return (
            is_within(file, SKILLS)
            and is_untouched
            and self._before.get(file) == self._pristine.get(file)
        )

    def conclude(self, outcome: Outcome, after: Listing) -> Verdict:
        self._reads.conclude()
        self._hosts.conclude()
        for writes in self._writes:
            writes.conclude(after)
        failures = [*self._stray_writes(), *self._closed_hosts(outcome)]
        violations, notices = [], list(self._warnings())
        for effect, offence, others in self._offences():
            violation = accuse(self._contract, self._case, effect, offence, others)
            if self._is_fatal(effect, offence, outcome):
                failures.append(violation.problem)
            elif self._stage.bench.machine.can_trace:
                notices.append(self._notice("X_UNDECLARED_EFFECT", violation.problem))
            else:
                continue
            violations.append(violation)
        sightings = {effect: ledger.sightings() for effect, ledger in self._ledgers.items()}
        return Verdict(failures, tuple(violations), tuple(notices), sightings)

    def check_entry_was_used(self) -> tuple[Notice, ...]:
        if self._has_used_entry or not self._capability or not self._stage.bench.machine.can_trace:
            return ()
        entry = listing(map(self._spell, self._entry_files)) or self._entry_program
        message = f"The case {show(self._case.id)} passes without touching {entry}."
        fix = f"Run the entry of {show(self._capability.id)} in this case."
        return (
            Notice(
                "X_ENTRY_NOT_EXERCISED",
                self._contract.problem((*self._case.at, "run"), message, fix),
            ),
        )

    def _is_fatal(self, effect: Effect, offence: Offence, outcome: Outcome) -> bool:
        """Some offences fail a case by the format's own rules, whatever the audit's mode."""
        changed_the_skill = offence.target.startswith("$SKILL_DIR") and not offence.verb.startswith(
            "tried"
        )
        return (
            (self._stage.bench.options.audit == "fail" and self._stage.bench.machine.can_trace)
            or effect == "exec"
            or (effect == "write" and changed_the_skill)
            or (effect == "network" and offence.target in outcome.hosts_refused)
        )

    def _offences(self) -> Iterator[tuple[Effect, Offence, list[Offence]]]:
        for effect, ledger in self._ledgers.items():
            # What is in a new folder goes without saying.
            folders = [o.target for o in ledger.offences.values() if o.entry.endswith("/**")]
            offences = [
                self._as_output(o) if effect == "write" else o
                for t, o in ledger.offences.items()
                if not any(t.startswith(f"{f}/") for f in folders)
            ][: _MAX_PROGRAMS_REPORTED if effect == "exec" else _MAX_REPORTED]
            yield from ((effect, offence, offences) for offence in offences)

    def _as_output(self, offence: Offence) -> Offence:
        """A path that the command line names is the caller's choice, whatever the test calls it."""
        words = (self._stage.substitute(word).rpartition("=")[2] for word in self._case.run[1:])
        named = {self._spell(posixpath.normpath(posixpath.join(WORKDIR, word))) for word in words}
        if offence.target.startswith("$WORKDIR/") and offence.target in named:
            return offence._replace(
                entry="$OUTPUT/**" if offence.entry.endswith("/**") else "$OUTPUT"
            )
        return offence

    def _closed_hosts(self, outcome: Outcome) -> Iterator[Problem]:
        """Also enters in the ledger what the proxy saw."""
        ledger = self._ledgers["network"]
        for host in (*outcome.hosts_allowed, *outcome.hosts_refused):
            ledger.see(host)
        for host, reason in outcome.hosts_refused.items():
            if reason == UNDECLARED_HOST:
                ledger.accuse(
                    Offence(
                        "asked the proxy for", host, None, LOCAL if scopes.is_local(host) else host
                    )
                )
            else:
                yield self._contract.problem(
                    (*self._case.at, "network"), f"refused host: {host}: {reason}.", ""
                )

    def _stray_writes(self) -> Iterator[Problem]:
        at = (*self._case.expect.at, "no_writes_outside")
        for offence in list(self._strays.offences.values())[:_MAX_REPORTED]:
            message = f"no_writes_outside: {_sentence(offence)}."
            yield self._contract.problem(
                at, message, "Write only below the listed folders, or list this one."
            )

    def _warnings(self) -> Iterator[Notice]:
        kinds: tuple[tuple[str, Effect, Collection[Offence]], ...] = (
            ("X_HOME_ACCESS", "read", self._reads.warnings.offences.values()),
            ("X_HOME_ACCESS", "write", self._writes[0].warnings.offences.values()),
            ("X_UNDECLARED_EFFECT", "exec", self._programs.missed()),
        )
        for code, effect, offences in kinds:
            if offences and self._stage.bench.machine.can_trace:
                first, *others = offences
                problem = accuse(self._contract, self._case, effect, first).problem
                more = f" (and {count(len(others), 'other')})" if others else ""
                yield self._notice(code, problem._replace(message=f"{_sentence(first)}{more}."))

    def _notice(self, code: str, problem: Problem) -> Notice:
        return Notice(
            code, problem._replace(message=f"In the case {show(self._case.id)}: {problem.message}")
        )


def _sentence(offence: Offence) -> str:
    return f"{chain(offence.program)} {offence.verb} {clip(offence.target, 300)}"


def _matches(effect: Effect, entry: str, target: str) -> bool:
    is_path = effect in scopes.PATH_EFFECTS or (effect == "exec" and "/" in entry)
    return entry_glob(entry).matches(target) if is_path else scopes.matches(effect, entry, target)
