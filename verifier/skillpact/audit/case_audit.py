"""Takes one case's events as they come, and hands each to the part that judges it."""

from functools import partial

from skillpact.analysis.shell.inline import inline_script, inline_shell
from skillpact.audit.case_verdict import AuditResult
from skillpact.audit.effect_log import Access, EffectLog
from skillpact.audit.entries import lasting_entry
from skillpact.audit.entry import EntryWatch
from skillpact.audit.files_run import FilesRun
from skillpact.audit.hosts import HostAudit
from skillpact.audit.outputs import Outputs
from skillpact.audit.programs import ProgramAudit
from skillpact.audit.reads import ReadAudit
from skillpact.audit.writes import WriteAudit
from skillpact.environment.paths import PathScope, entry_glob, spell, without_output
from skillpact.environment.secret_mask import SecretMask
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.environment.workspace import Listing, changes_between
from skillpact.sandbox import events
from skillpact.sandbox.command import PROXY_PORT, Outcome
from skillpact.sandbox.view import SKILLS, WORKDIR
from skillpact.skill import scopes
from skillpact.skill.contract import Case
from skillpact.skill.glob_index import GlobIndex
from skillpact.skill.scopes import Effect
from skillpact.support.posix_paths import is_within, parents

OBSERVABLE: tuple[Effect, ...] = ("read", "write", "network", "exec")


class CaseAudit:
    """The whole audit of one case."""

    def __init__(
        self,
        environment: SkillEnvironment,
        case: Case,
        before: Listing,
        pristine: Listing,
        secrets: SecretMask,
    ) -> None:
        """`before` lists the workspace before this case, and `pristine` before any command."""
        contract, capability = environment.contract, environment.contract.capability_of(case)
        self._before, self._pristine = before, pristine
        self._view, self._secrets = environment.view, secrets
        self._rewritten: set[str] = set()
        self._logs = logs = {
            effect: _log_of(effect, contract.reach(effect).entries) for effect in OBSERVABLE
        }
        spelt = partial(spell, skill_dir=environment.skill_dir)
        reach = partial(contract.reach, capability=capability)
        may_read = PathScope.of(reach("read"))
        run = [environment.substitute(word) for word in case.run]
        self._outputs = Outputs(case, run, before)
        write_audit = partial(
            WriteAudit, before=before, spell=spelt, may_read=may_read, outputs=self._outputs
        )

        self._entry = EntryWatch(environment, case)
        self._files_run = FilesRun(environment)
        self._programs = ProgramAudit(reach("exec"), logs["exec"], spelt, self._is_skill_file)
        self._hosts = HostAudit(reach("network"), logs["network"])
        self._reads = ReadAudit(may_read, logs["read"], before, spelt)
        self._writes = write_audit(
            PathScope.of(reach("write")),
            logs["write"],
            scope_for_old_files=PathScope.of(without_output(reach("write"))),
        )
        self._strays = EffectLog()
        self._write_audits = [self._writes]
        if (folders := case.expect.no_writes_outside) is not None:
            self._write_audits.append(write_audit(PathScope.below(folders), self._strays))
        if case.uses_network:
            self._hosts.observe_own_port(PROXY_PORT)

        # An inline shell counts as the skill when it is the entry or cannot be read, and from the
        # moment when it may have taken in other code.
        shell = inline_shell(run, case.env)
        entry_script = inline_script(capability.cli) if capability else None
        is_entry = entry_script is not None and entry_script in case.run
        self._shell_is_skill = is_entry or not shell or bool(shell.script.problem)
        self._shell_may_run_other_code = shell is not None and shell.may_run_other_code

    def observe(self, event: events.Event) -> None:
        match event:
            case events.Opened() | events.Changed():
                self._observe_file(event)
            case events.Started():
                self._programs.observe_start(event)
                self._entry.observe_start(event.program)
                self._files_run.add(event.program.file)
                self._note_source_of_code(event.program.file)
            case events.NotFound():
                self._programs.observe_miss(event)
            case events.Contacted():
                self._hosts.observe(event)
            case events.Bound():
                self._hosts.observe_own_port(event.port)

    def conclude(self, outcome: Outcome, after: Listing) -> AuditResult:
        self._hosts.conclude(outcome)
        changes = changes_between(self._before, after)
        self._outputs.conclude(changes)
        for writes in self._write_audits:
            writes.conclude(changes)
        for effect, log in (*self._logs.items(), ("write", self._writes.warnings)):
            log.revise(partial(self._with_lasting_entry, effect))
        return AuditResult(
            logs=self._logs,
            strays=list(self._strays.undeclared.values()),
            home_reads=list(self._reads.warnings.undeclared.values()),
            home_writes=list(self._writes.warnings.undeclared.values()),
            missed_programs=self._programs.missed(),
            unproxied_hosts=self._hosts.tried_directly,
            entry_notices=self._entry.notices(),
            files_run=frozenset(self._files_run.paths),
        )

    def _with_lasting_entry(self, effect: Effect, access: Access) -> Access:
        return access._replace(entry=lasting_entry(effect, access.entry, self._view, self._secrets))

    def _note_source_of_code(self, file: str) -> None:
        """Whoever reads it, its text can reach the shell, as in `eval "$(cat FILE)"`."""
        if self._shell_may_run_other_code and file.startswith((f"{SKILLS}/", f"{WORKDIR}/")):
            self._shell_is_skill = True

    def _observe_file(self, event: events.Opened | events.Changed) -> None:
        role = self._programs.role(event.program)
        if not event.error:
            if isinstance(event, events.Opened) and event.reads:
                self._note_source_of_code(event.path)
            is_change = isinstance(event, events.Changed) or event.may_change
            if is_change:
                self._programs.observe_write(event)
            if is_change and is_within(event.path, SKILLS):
                self._rewritten.add(event.path)
        if (role.is_test_shell or role.is_test_utility) and not self._shell_is_skill:
            self._outputs.observe_test(event)
            for writes in self._write_audits:
                writes.excuse(event)
        elif isinstance(event, events.Opened):
            self._entry.observe_open(event.path)
            self._files_run.observe_open(event)
            self._outputs.observe_open(event)
            self._reads.observe_open(event, role.tools)
            for writes in self._write_audits:
                writes.observe_open(event, role.tools)
        else:
            self._outputs.observe_change(event)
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


def _log_of(effect: Effect, entries: tuple[str, ...]) -> EffectLog:
    def is_path(entry: str) -> bool:
        return effect in scopes.PATH_EFFECTS or (effect == "exec" and "/" in entry)

    def matches(entry: str, target: str) -> bool:
        return (
            entry_glob(entry).matches(target)
            if is_path(entry)
            else scopes.matches(effect, entry, target)
        )

    index = GlobIndex(
        [entry_glob(e).pattern if is_path(e) else scopes.as_path_glob(effect, e) for e in entries]
    )

    def matching(target: str) -> list[str]:
        near = (entries[n] for n in index.candidates(scopes.as_path_glob(effect, target)))
        return [entry for entry in near if matches(entry, target)]

    return EffectLog(entries, matching)
