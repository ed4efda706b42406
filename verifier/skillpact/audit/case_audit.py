"""Takes one case's events as they come, and hands each to the part that judges it."""

from functools import partial

from skillpact.analysis.shell.inline import command_words, inline_script
from skillpact.audit.case_verdict import AuditResult
from skillpact.audit.effect_log import EffectLog
from skillpact.audit.entry import EntryWatch
from skillpact.audit.hosts import HostAudit
from skillpact.audit.programs import ProgramAudit
from skillpact.audit.reads import ReadAudit
from skillpact.audit.writes import WriteAudit
from skillpact.environment.paths import PathScope, entry_glob, spell
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.environment.workspace import Listing
from skillpact.sandbox import events
from skillpact.sandbox.command import PROXY_PORT, Outcome
from skillpact.sandbox.view import SKILLS
from skillpact.skill import scopes
from skillpact.skill.contract import Case
from skillpact.skill.scopes import Effect
from skillpact.support.posix_paths import is_within, parents

OBSERVABLE: tuple[Effect, ...] = ("read", "write", "network", "exec")


class CaseAudit:
    """The whole audit of one case."""

    def __init__(
        self, environment: SkillEnvironment, case: Case, before: Listing, pristine: Listing
    ) -> None:
        """`before` lists the workspace before this case, and `pristine` before any command."""
        contract, capability = environment.contract, environment.contract.capability_of(case)
        self._before, self._pristine = before, pristine
        self._rewritten: set[str] = set()
        self._logs = logs = {
            effect: EffectLog(contract.reach(effect).entries, partial(_matches, effect))
            for effect in OBSERVABLE
        }
        spelt = partial(spell, skill_dir=environment.skill_dir)
        reach = partial(contract.reach, capability=capability)
        may_read = PathScope.of(reach("read"))
        write_audit = partial(WriteAudit, before=before, spell=spelt, may_read=may_read)

        self._entry = EntryWatch(environment, case)
        self._programs = ProgramAudit(reach("exec"), logs["exec"], spelt, self._is_skill_file)
        self._hosts = HostAudit(reach("network"), logs["network"])
        self._reads = ReadAudit(may_read, logs["read"], before, spelt)
        self._writes = write_audit(PathScope.of(reach("write")), logs["write"])
        self._strays = EffectLog()
        self._write_audits = [self._writes]
        if (folders := case.expect.no_writes_outside) is not None:
            self._write_audits.append(write_audit(PathScope.below(folders), self._strays))
        if case.uses_network:
            self._hosts.observe_own_port(PROXY_PORT)

        # An inline shell is the skill itself when it is the entry, or takes in the skill's code.
        entry_script = inline_script(capability.cli) if capability else None
        self._shell_is_skill = entry_script is not None and entry_script == inline_script(case.run)
        self._shell_takes_in_code = not {".", "source", "eval"}.isdisjoint(command_words(case.run))

    def observe(self, event: events.Event) -> None:
        match event:
            case events.Opened() | events.Changed():
                self._observe_file(event)
            case events.Started():
                self._programs.observe_start(event)
                self._entry.observe_start(event.program)
            case events.NotFound():
                self._programs.observe_miss(event)
            case events.Contacted():
                self._hosts.observe(event)
            case events.Bound():
                self._hosts.observe_own_port(event.port)

    def conclude(self, outcome: Outcome, after: Listing) -> AuditResult:
        self._hosts.conclude(outcome)
        for writes in self._write_audits:
            writes.conclude(after)
        return AuditResult(
            logs=self._logs,
            strays=list(self._strays.undeclared.values()),
            home_reads=list(self._reads.warnings.undeclared.values()),
            home_writes=list(self._writes.warnings.undeclared.values()),
            missed_programs=self._programs.missed(),
            unproxied_hosts=self._hosts.tried_directly,
            entry_notices=self._entry.notices(),
        )

    def _observe_file(self, event: events.Opened | events.Changed) -> None:
        role = self._programs.role(event.program)
        if is_within(event.path, SKILLS) and not event.error:
            if isinstance(event, events.Changed) or event.may_change:
                self._rewritten.add(event.path)
            elif role.is_test_shell and self._shell_takes_in_code:
                self._shell_is_skill = True
        if (role.is_test_shell or role.is_test_utility) and not self._shell_is_skill:
            for writes in self._write_audits:
                writes.excuse(event)
        elif isinstance(event, events.Opened):
            self._entry.observe_open(event.path)
            self._reads.observe_open(event, role.tools)
            for writes in self._write_audits:
                writes.observe_open(event, role.tools)
        else:
            self._reads.observe_change(event, role.tools)
            for writes in self._write_audits:
                writes.observe_change(event, role.tools)
        self._reads.track(event)

    def _is_skill_file(self, file: str) -> bool:
        """Whether it came with this skill or one that it requires, and is still as it came."""
        is_as_it_came = self._before.get(file) == self._pristine.get(file)
        return (
            is_within(file, SKILLS)
            and is_as_it_came
            and self._rewritten.isdisjoint((file, *parents(file)))
        )


def _matches(effect: Effect, entry: str, target: str) -> bool:
    is_path = effect in scopes.PATH_EFFECTS or (effect == "exec" and "/" in entry)
    return entry_glob(entry).matches(target) if is_path else scopes.matches(effect, entry, target)
