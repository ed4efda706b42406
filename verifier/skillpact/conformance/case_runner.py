"""Runs one case in a workspace, and judges it."""

import os
import threading
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from skillpact.conformance.audit.case_audit import CaseAudit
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
    was_stopped: bool  # by a limit, which the load on the machine may have caused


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
        self._touched: set[str] = set()

    def run(self) -> Attempt:
        stage, case = self._stage, self._case
        result = CaseResult(case.id, case.capability, stage.contract.place(*case.at, "id"))
        try:
            with closing(self._launch(self._audit.observe)) as outcome:
                return Attempt(self._judge(result, outcome), outcome.was_stopped)
        except TooLarge as error:
            message = f"the work folder cannot be checked: it holds {error}."
            failure = stage.contract.problem((*case.at, "id"), message, "Write less.")
            return Attempt(result._replace(failures=(failure,)), was_stopped=False)

    def _judge(self, result: CaseResult, outcome: Outcome) -> CaseResult:
        stage, case, workspace = self._stage, self._case, self._workspace
        failures = check_expectations(stage, case, outcome, workspace)
        verdict = self._audit.conclude(outcome, workspace.listing)
        details: dict[str, Any] = {}
        if outcome.exit_code is not None:
            runtime_failures, details = check_runtime(stage.contract, case, outcome)
            failures += runtime_failures
        failures += verdict.failures
        rerun_failures, rerun_details = check_idempotency(
            stage, case, workspace, partial(self._launch, lambda _: None), has_passed=not failures
        )
        failures += rerun_failures
        if case.uses_network:
            hosts = {"allowed": [*outcome.hosts_allowed], "denied": [*outcome.hosts_refused]}
            details["network_hosts"] = hosts
        self._note_expected_files()
        secrets = Secrets(self._passed_variables().values())
        tail = partial(secrets.tail, characters=_TAIL_CHARACTERS if failures else 0)
        judged: CaseResult = secrets.hide_in(
            result._replace(
                failures=tuple(failures),
                seconds=outcome.seconds,
                uses_network=case.uses_network,
                stdout_tail=tail(outcome.stdout),
                stderr_tail=tail(outcome.stderr),
                violations=verdict.violations,
                notices=verdict.notices + (() if failures else self._audit.check_entry_was_used()),
                sightings=verdict.sightings,
                audit_fault=outcome.trace_fault,
                details=details | rerun_details,
            )
        )
        return judged

    def _note_expected_files(self) -> None:
        if self._footprint:
            for check in self._case.expect.files:
                found = locate_expected_file(self._stage, check, self._workspace)
                for path in (found.path, *found.detours):
                    self._footprint.look_at(path)

    def _launch(self, observer: events.Observer) -> Outcome:
        stage, case, workspace = self._stage, self._case, self._workspace
        own = {name: stage.substitute(value) for name, value in case.env.items()}
        timeout = case.timeout * stage.bench.options.timeout_scale
        command = stage.command(case.run, workspace, timeout, self._passed_variables() | own)
        tracing = None
        if stage.bench.machine.can_trace:
            includes_looks = self._footprint is not None and self._footprint.wants_looks
            tracing = Tracing(partial(self._observe, observer), workspace.links, includes_looks)
        egress = self._egress() if case.uses_network else None
        outcome = stage.launch(
            command._replace(tracing=tracing, egress=egress, cancel=self._cancel)
        )
        if not tracing or outcome.trace_fault or outcome.was_stopped:
            workspace.rescan()
        elif self._touched:
            workspace.refresh(self._touched)
        return outcome

    def _observe(self, observer: events.Observer, event: events.Event) -> None:
        observer(event)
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
        refusal = None
        if LOCAL not in reach.entries:
            refusal = f'the contract does not declare "{LOCAL}"'
        elif not self._stage.bench.options.allow_local:
            refusal = "the caller has not given `--allow-local`"
        return Egress(reach.allows, refusal)
