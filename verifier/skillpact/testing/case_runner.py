"""Runs one case in a workspace, and judges it."""

import os
import threading
from contextlib import closing
from typing import Any, NamedTuple

from skillpact.audit.case_audit import CaseAudit
from skillpact.audit.case_verdict import CaseVerdict
from skillpact.audit.decoys import Sweep
from skillpact.environment.secret_mask import SecretMask
from skillpact.environment.workspace import MAX_TOUCHED, Listing, TooLarge, Workspace
from skillpact.sandbox import events
from skillpact.sandbox.command import Egress, Outcome, Tracing
from skillpact.skill.contract import Case
from skillpact.skill.scopes import LOCAL
from skillpact.testing.conditions import Conditions, Parentage, Unsuitable
from skillpact.testing.context import TestEnvironment
from skillpact.testing.expectations import check_expectations, locate_expected_file
from skillpact.testing.hidden_paths import HiddenPaths
from skillpact.testing.idempotency import check_idempotency
from skillpact.testing.paths_used import PathsUsed
from skillpact.testing.results import CaseResult
from skillpact.testing.runtime_checks import check_runtime

_TAIL_CHARACTERS = 1200
_MET_DECOYS = (
    "It went through all of $WORKDIR, where .home holds decoys of credentials that stay once a"
    " network case has run. Give it a folder of its own, or put it before the network cases."
)
_MAY_LEAD_TO_THE_WORKSPACE = ("/skillpact/", "/proc/")


class Attempt(NamedTuple):
    """The result of running a case once."""

    result: CaseResult
    was_stopped: bool = False  # by a limit, which the load on the machine may have caused
    needs: Conditions | None = None  # if they differ from those that it ran under


def skip_reason(environment: TestEnvironment, case: Case) -> str | None:
    """Whether a variable that the caller did not allow is set is no skill's business."""
    options = environment.session.options
    if any(name not in options.pass_env for name in case.skip_unless_env):
        return "skip_unless_env not allowed (use --pass-env)"
    if not all(os.environ.get(name) for name in case.skip_unless_env):
        return "skip_unless_env not set"
    return environment.options.network_skip_reason if case.uses_network else None


class CaseRun:
    """One run of one case."""

    def __init__(
        self,
        environment: TestEnvironment,
        case: Case,
        workspace: Workspace,
        pristine: Listing,
        conditions: Conditions,
        *,
        paths_used: PathsUsed | None = None,
        cancel: threading.Event | None = None,
    ) -> None:
        """`pristine` lists the workspace before any command ran in it."""
        self._environment, self._case, self._workspace = environment, case, workspace
        self._paths_used, self._cancel = paths_used, cancel
        self._conditions = conditions
        self._secrets = SecretMask(self._passed_variables().values())
        self._audit = CaseAudit(environment, case, workspace.listing, pristine, self._secrets)
        self._sweep, self._hidden = Sweep(workspace), HiddenPaths(environment)
        self._observer = (
            environment.new_observer(case, workspace.listing) if environment.new_observer else None
        )
        self._touched: set[str] = set()
        self._trace_fault: str | None = None

    def run(self) -> Attempt:
        environment, case = self._environment, self._case
        result = CaseResult(case.id, case.capability, environment.contract.place(*case.at, "id"))
        try:
            with closing(self._launch()) as outcome:
                result = self._secrets.hide_in(self._judge(result, outcome))
                met_decoys = self._sweep.met_decoys
                needs = self._conditions._replace(has_decoys=False) if met_decoys else None
                return Attempt(result, outcome.was_stopped, needs)
        except Unsuitable as unsuitable:
            failure = environment.contract.problem((*case.at, "id"), "it was cut short.", "")
            return Attempt(result._replace(failures=(failure,)), needs=unsuitable.conditions)
        except TooLarge as error:
            message = f"the work folder cannot be checked: it holds {error}."
            failure = environment.contract.problem((*case.at, "id"), message, "Write less.")
            return Attempt(result._replace(failures=(failure,)))

    def _judge(self, result: CaseResult, outcome: Outcome) -> CaseResult:
        environment, case, workspace = self._environment, self._case, self._workspace
        failures = check_expectations(environment, case, outcome, workspace)
        if hidden_path_fix := self._explain_by_hidden_path(outcome) if failures else "":
            failures[0] = failures[0]._replace(fix=hidden_path_fix)
        details: dict[str, Any] = {}
        if outcome.exit_code is not None:
            runtime_failures, details = check_runtime(environment.contract, case, outcome)
            failures += runtime_failures
        # A second run is audited with the first.
        rerun_failures, rerun_details = check_idempotency(
            environment, case, workspace, self._launch, has_passed=not failures
        )
        outcome = outcome._replace(trace_fault=self._trace_fault)
        findings = self._audit.conclude(outcome, workspace.listing)
        if self._observer:
            self._observer.conclude(outcome, findings, workspace.listing)
        verdict = CaseVerdict(environment, case, outcome, findings, environment.options.audit)
        failures += rerun_failures + verdict.failures
        if failures and self._sweep.met_decoys:
            failures[-1] = failures[-1]._replace(fix=_MET_DECOYS)
        if case.uses_network:
            hosts = {"allowed": [*outcome.hosts_allowed], "denied": [*outcome.hosts_refused]}
            details["network_hosts"] = hosts
        self._note_expected_files()
        is_proof = not failures and environment.session.machine.can_trace
        return result._replace(
            failures=tuple(failures),
            seconds=outcome.seconds,
            uses_network=case.uses_network,
            stdout_tail=self._secrets.tail(outcome.stdout, _TAIL_CHARACTERS) if failures else "",
            stderr_tail=self._secrets.tail(outcome.stderr, _TAIL_CHARACTERS) if failures else "",
            violations=tuple(verdict.violations),
            notices=(*verdict.notices, *(findings.entry_notices if is_proof else ())),
            seen={effect: log.seen() for effect, log in findings.logs.items()},
            ran=findings.files_run,
            hidden_path_fix=hidden_path_fix,
            audit_fault=self._trace_fault,
            details=details | rerun_details,
        )

    def _explain_by_hidden_path(self, outcome: Outcome) -> str:
        if outcome.exit_code is None or not self._environment.session.options.is_confined:
            return ""
        tails = (output.tail(_TAIL_CHARACTERS) for output in (outcome.stdout, outcome.stderr))
        return self._hidden.explanation("\n".join(tails), self._workspace.listing)

    def _note_expected_files(self) -> None:
        if self._paths_used:
            for check in self._case.expect.files:
                found = locate_expected_file(self._environment, check, self._workspace)
                for path in (found.path, *found.detours):
                    self._paths_used.look_at(path)

    def _launch(self) -> Outcome:
        environment, case, workspace = self._environment, self._case, self._workspace
        own = {name: environment.substitute(value) for name, value in case.env.items()}
        timeout = case.timeout * environment.session.options.timeout_scale
        command = environment.command(case.run, workspace, timeout, self._passed_variables() | own)
        tracing = None
        if environment.session.machine.can_trace:
            tracing = Tracing(
                self._observe,
                workspace.links,
                includes_looks=self._paths_used is not None and self._paths_used.wants_looks,
                includes_loading=bool(self._observer),
                includes_writes=self._conditions.traces_writes,
                infers_parents=self._conditions.parentage is Parentage.INFERRED,
            )
        egress = self._egress() if case.uses_network else None
        outcome = environment.launch(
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
        self._hidden.observe(event)
        if self._observer:
            self._observer.observe(event)
        if self._paths_used:
            self._paths_used.observe(event)
        if isinstance(event, events.Changed):
            self._touch(event.path)
            self._touch(event.source or event.path)
        elif isinstance(event, events.Opened) and event.may_change:
            self._touch(event.path)
        elif (needed := self._conditions.needed_for(event)) != self._conditions:
            raise Unsuitable(needed)

    def _touch(self, path: str) -> None:
        if len(self._touched) < MAX_TOUCHED and path.startswith(_MAY_LEAD_TO_THE_WORKSPACE):
            self._touched.add(path)

    def _passed_variables(self) -> dict[str, str]:
        required = (
            v.name for v in self._environment.contract.requirements.variables if v.is_required
        )
        allowed = self._environment.session.options.pass_env
        names = [name for name in (*self._case.skip_unless_env, *required) if name in allowed]
        return {name: os.environ[name] for name in names if os.environ.get(name)}

    def _egress(self) -> Egress:
        contract = self._environment.contract
        reach = contract.reach("network", contract.capability_of(self._case))
        allows_local = self._environment.session.options.allow_local
        return Egress.of(
            reach.allows, declares_local=LOCAL in reach.entries, allows_local=allows_local
        )
