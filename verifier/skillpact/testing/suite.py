"""One skill's test run: requirements, setup, then the cases."""

from collections.abc import Callable
from contextlib import closing

from skillpact.audit.decoys import plant_decoys
from skillpact.environment.paths import PathScope, spell
from skillpact.environment.requirements import check_requirements
from skillpact.environment.session import Session
from skillpact.environment.slots import Slots
from skillpact.environment.workspace import Listing, TooLarge, Workspace, changes_between
from skillpact.skill.contract import Case, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import listing
from skillpact.testing import usage
from skillpact.testing.case_observer import ObserverFactory
from skillpact.testing.case_runner import skip_reason
from skillpact.testing.conditions import Conditions
from skillpact.testing.context import TestEnvironment
from skillpact.testing.options import TestOptions
from skillpact.testing.results import CaseResult, TestRun
from skillpact.testing.schedule import Overloaded, Schedule, StartOver

_SETUP_SECONDS = 300


def run_suite(
    session: Session,
    skill: Skill,
    contract: Contract,
    options: TestOptions,
    on_case: Callable[[], None] = lambda: None,
    new_observer: ObserverFactory | None = None,
) -> TestRun:
    """Runs a skill's tests. It must be a snapshot whose contract is valid, stale hashes aside."""
    machine = session.machine
    run = TestRun(
        is_confined=machine.tools is not None,
        is_traced=machine.can_trace,
        obstacle=machine.obstacle,
    )
    environment = TestEnvironment(session, skill, contract, options, new_observer)
    requirements, notices = check_requirements(environment)
    packages = tuple(sorted(environment.packages.versions))
    run = run._replace(requirements=tuple(requirements), notices=tuple(notices), packages=packages)
    if run.unmet:
        return run._replace(error=Problem("requirements not met", "", run.unmet[0].place))
    cases = [case for case in contract.cases if not options.only or case.id in options.only]
    run = _run_under_any_load(run, environment, cases, on_case)
    faults = (
        f'in the case "{case.id}", {case.audit_fault}' for case in run.cases if case.audit_fault
    )
    run = run._replace(
        audit_fault=machine.obstacle.cause if machine.obstacle else next(faults, None)
    )
    if machine.obstacle:
        problem = Problem(
            f"The audit did not run. {machine.obstacle.cause}",
            machine.obstacle.fix,
            contract.key_place("tests"),
        )
        notices.append(CodedProblem("X_AUDIT_MISSING", problem))
    if not run.is_ok:
        notices += [CodedProblem("X_PACKAGE_INCOMPLETE", p) for p in environment.packages.doubts]
    notices += [notice for case in run.cases for notice in case.notices]
    if run.is_traced and not run.error and len(run.skipped) < len(run.cases):
        run = run._replace(effects=usage.effect_table(contract, run.cases))
        if not options.only and not run.skipped and run.is_ok and not run.audit_fault:
            notices += usage.check_scope_widths(contract, run.effects)
    return run._replace(notices=tuple(dict.fromkeys(notices)))


def _run_under_any_load(
    run: TestRun, environment: TestEnvironment, cases: list[Case], on_case: Callable[[], None]
) -> TestRun:
    try:
        return _run_all(run, environment, cases, environment.session.slots, on_case)
    except Overloaded:
        with environment.session.slots.all() as alone:
            return _run_all(run, environment, cases, alone, on_case)


def _run_all(
    run: TestRun,
    environment: TestEnvironment,
    cases: list[Case],
    slots: Slots,
    on_case: Callable[[], None],
) -> TestRun:
    reasons = [skip_reason(environment, case) for case in cases]
    runnable = [case for case, reason in zip(cases, reasons, strict=True) if not reason]
    conditions = Conditions(has_decoys=environment.session.machine.can_trace)
    settled: list[CaseResult] = []
    while True:
        try:
            run = _run_from_setup(run, environment, runnable, slots, on_case, conditions)
            break
        except StartOver as again:
            conditions = again.conditions
            settled += again.earlier_results[len(settled) :]
    if run.error:
        return run._replace(cases=())
    ran = iter([*settled, *run.cases[len(settled) :]])
    results = tuple(
        CaseResult(case.id, case.capability, environment.contract.place(*case.at, "id"), (), reason)
        if reason
        else next(ran)
        for case, reason in zip(cases, reasons, strict=True)
    )
    return run._replace(cases=results)


def _run_from_setup(
    run: TestRun,
    environment: TestEnvironment,
    cases: list[Case],
    slots: Slots,
    on_case: Callable[[], None],
    conditions: Conditions,
) -> TestRun:
    workspace = environment.new_workspace(is_for_cases=True)
    pristine = workspace.listing
    try:
        if cases and (error := _set_up(environment, workspace, pristine, slots)):
            return run._replace(error=error)
        if conditions.has_decoys:
            plant_decoys(environment.contract, environment.decoy_folder, workspace)
        schedule = Schedule(environment, workspace, pristine, slots, on_case, conditions)
        schedule.run(cases)
        altered = _altered_files(environment, pristine, workspace)
        return run._replace(cases=tuple(schedule.results), altered_files=altered)
    finally:
        workspace.discard()


def _set_up(
    environment: TestEnvironment, workspace: Workspace, pristine: Listing, slots: Slots
) -> Problem | None:
    contract = environment.contract
    seconds = _SETUP_SECONDS * environment.session.options.timeout_scale
    for index, argv in enumerate(contract.setup):
        with (
            slots.one(),
            closing(environment.launch(environment.command(argv, workspace, seconds))) as outcome,
        ):
            if outcome.exit_code != 0:
                said = (
                    (outcome.stderr.tail(500) or outcome.stdout.tail(500)).strip()
                    if outcome.exit_code
                    else ""
                )
                why = outcome.failure or f"exit code {outcome.exit_code}"
                message = f"setup failed: {why}" + (f": {said}" if said else ".")
                return contract.problem(("tests", "setup", index), message, "")
    try:
        changes = changes_between(pristine, workspace.rescan())
    except TooLarge as error:
        return contract.problem(("tests", "setup"), f"setup failed: it made {error}.", "Make less.")
    may_write = PathScope.of(contract.reach("write"))
    spelt = {
        spell(p, environment.skill_dir): e
        for p, e in changes.items()
        if is_within(p, environment.skill_dir)
    }
    if stray := [
        p for p, e in spelt.items() if not may_write.allows(p, is_folder=bool(e and e.is_folder))
    ]:
        message = (
            f"setup failed: it changed {listing(stray)}, which the write scope does not cover."
        )
        return contract.problem(("tests", "setup"), message, "Write to $WORKDIR, or declare it.")
    return None


def _altered_files(
    environment: TestEnvironment, pristine: Listing, workspace: Workspace
) -> tuple[str, ...]:
    if not environment.contract.integrity or not environment.is_skill_writable:
        return ()
    changes = changes_between(pristine, workspace.listing)
    return tuple(
        path
        for path in environment.contract.integrity.files
        if f"{environment.skill_dir}/{path}" in changes
    )
