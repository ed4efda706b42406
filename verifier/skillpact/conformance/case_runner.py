"""Runs one case in a workspace, and judges it."""

import os
import threading
from contextlib import closing
from typing import Any, NamedTuple

from skillpact.conformance.audit.case_audit import CaseAudit
from skillpact.conformance.audit.decoys import Sweep
from skillpact.conformance.audit.judgement import Judgement
from skillpact.conformance.expectations import check_expectations, locate_expected_file
from skillpact.conformance.footprint import Footprint
from skillpact.conformance.idempotency import check_idempotency
from skillpact.conformance.results import CaseResult
from skillpact.conformance.runtime_checks import check_runtime
from skillpact.conformance.secrets import Secrets
from skillpact.conformance.stage import Stage
from skillpact.conformance.workspace import MAX_TOUCHED, Listing, TooLarge, Workspace
from skillpact.sandbox import events
from skillpact.sandbox.command import Egress, Outcome, Tracing
from skillpact.skill.contract import Case
from skillpact.skill.scopes import LOCAL

_TAIL_CHARACTERS = 1200
_MAY_LEAD_TO_THE_WORKSPACE = ("/skillpact/", "/proc/")


class Attempt(NamedTuple):
    result: CaseResult
    was_stopped: bool = False  # by a limit, which the load on the machine may have caused
    met_decoys: bool = False


def skip_reason(stage: Stage, case: Case) -> str | None:
    """Whether a variable that the caller did not allow is set is no skill's business."""
    options = stage.bench.options
    if any(name not in options.pass_env for name in case.skip_unless_env):
        return "skip_unless_env not allowed (use --pass-env)"
    if not all(os.environ.get(name) for name in case.skip_unless_env):
        return "skip_unless_env not set"
    return options.network_skip_reason if case.uses_network else None


class CaseRun:
    def __init__(
        self,
        stage: Stage,
        case: Case,
        workspace: Workspace,
        pristine: Listing,
        *,
        footprint: Footprint | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        """`pristine` lists the workspace before any command ran in it."""
        self._stage, self._case, self._workspace = stage, case, workspace
        self._footprint, self._cancel = footprint, cancel
        self._audit = CaseAudit(stage, case, workspace.listing, pristine)
        self._sweep = Sweep(workspace)
        self._witness = stage.summon(case, workspace.listing) if stage.summon else None
        self._secrets = Secrets(self._passed_variables().values())
        self._touched: set[str] = set()
        self._trace_fault: str | None = None

    def run(self) -> Attempt:
        stage, case = self._stage, self._case
        result = CaseResult(case.id, case.capability, stage.contract.place(*case.at, "id"))
        try:
            with closing(self._launch()) as outcome:
                result = self._secrets.hide_in(self._judge(result, outcome))
                return Attempt(result, outcome.was_stopped, self._sweep.met_decoys)
        except TooLarge as error:
            message = f"the work folder cannot be checked: it holds {error}."
            failure = stage.contract.problem((*case.at, "id"), message, "Write less.")
            return Attempt(result._replace(failures=(failure,)))

    def _judge(self, result: CaseResult, outcome: Outcome) -> CaseResult:
        stage, case, workspace = self._stage, self._case, self._workspace
        failures = check_expectations(stage, case, outcome, workspace)
        details: dict[str, Any] = {}
        if outcome.exit_code is not None:
            runtime_failures, details = check_runtime(stage.contract, case, outcome)
            failures += runtime_failures
        # A second run is audited with the first.
        rerun_failures, rerun_details = check_idempotency(
            stage, case, workspace, self._launch, has_passed=not failures
        )
        outcome = outcome._replace(trace_fault=self._trace_fault)
        findings = self._audit.conclude(outcome, workspace.listing)
        if self._witness:
            self._witness.conclude(outcome, findings, workspace.listing)
        judgement = Judgement(stage, case, outcome, findings)
        failures += rerun_failures + judgement.failures
        if case.uses_network:
            hosts = {"allowed": [*outcome.hosts_allowed], "denied": [*outcome.hosts_refused]}
            details["network_hosts"] = hosts
        self._note_expected_files()
        is_proof = not failures and stage.bench.machine.can_trace
        return result._replace(
            failures=tuple(failures),
            seconds=outcome.seconds,
            uses_network=case.uses_network,
            stdout_tail=self._secrets.tail(outcome.stdout, _TAIL_CHARACTERS) if failures else "",
            stderr_tail=self._secrets.tail(outcome.stderr, _TAIL_CHARACTERS) if failures else "",
            violations=tuple(judgement.violations),
            notices=(*judgement.notices, *(findings.entry_notices if is_proof else ())),
            sightings={effect: ledger.sightings() for effect, ledger in findings.ledgers.items()},
            audit_fault=self._trace_fault,
            details=details | rerun_details,
        )

    def _note_expected_files(self) -> None:
        if self._footprint:
            for check in self._case.expect.files:
                found = locate_expected_file(self._stage, check, self._workspace)
                for path in (found.path, *found.detours):
                    self._footprint.look_at(path)

    def _launch(self) -> Outcome:
        stage, case, workspace = self._stage, self._case, self._workspace
        own = {name: stage.substitute(value) for name, value in case.env.items()}
        timeout = case.timeout * stage.bench.options.timeout_scale
        command = stage.command(case.run, workspace, timeout, self._passed_variables() | own)
        tracing = None
        if stage.bench.machine.can_trace:
            includes_looks = self._footprint is not None and self._footprint.wants_looks
            tracing = Tracing(self._observe, workspace.links, includes_looks, bool(self._witness))
        egress = self._egress() if case.uses_network else None
        outcome = stage.launch(
            command._replace(tracing=tracing, egress=egress, cancel=self._cancel)
        )
        self._trace_fault = self._trace_fault or outcome.trace_fault
        if not tracing or outcome.trace_fault or outcome.was_stopped:
            workspace.rescan()
        elif self._touched:
            workspace.refresh(self._touched)
        return outcome

    def _observe(self, event: events.Event) -> None:
        self._audit.observe(event)
        self._sweep.observe(event)
        if self._witness:
            self._witness.observe(event)
        if self._footprint:
            self._footprint.observe(event)
        if isinstance(event, events.Changed):
            self._touch(event.path)
            self._touch(event.source or event.path)
        elif isinstance(event, events.Opened) and event.may_change:
            self._touch(event.path)

    def _touch(self, path: str) -> None:
        if len(self._touched) < MAX_TOUCHED and path.startswith(_MAY_LEAD_TO_THE_WORKSPACE):
            self._touched.add(path)

    def _passed_variables(self) -> dict[str, str]:
        required = (v.name for v in self._stage.contract.requirements.variables if v.is_required)
        allowed = self._stage.bench.options.pass_env
        names = [name for name in (*self._case.skip_unless_env, *required) if name in allowed]
        return {name: os.environ[name] for name in names if os.environ.get(name)}

    def _egress(self) -> Egress:
        contract = self._stage.contract
        reach = contract.reach("network", contract.capability_of(self._case))
        allows_local = self._stage.bench.options.allow_local
        return Egress.of(
            reach.allows, declares_local=LOCAL in reach.entries, allows_local=allows_local
        )
