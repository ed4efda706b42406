"""One skill's test run: requirements, setup, then the cases."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from skillpact.conformance.audit import usage
from skillpact.conformance.audit.places import PathScope, spell
from skillpact.conformance.bench import Bench
from skillpact.conformance.case_runner import skip_reason
from skillpact.conformance.requirements import check_requirements
from skillpact.conformance.results import CaseResult, Notice, TestRun
from skillpact.conformance.schedule import MetDecoys, Overloaded, Schedule
from skillpact.conformance.slots import Slots
from skillpact.conformance.stage import Stage
from skillpact.conformance.witness import Summons
from skillpact.conformance.workspace import Listing, TooLarge, Workspace, changes_between
from skillpact.sandbox.view import is_within
from skillpact.skill.contract import Case, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import Problem
from skillpact.wording import listing

_SETUP_SECONDS = 300


def run_suite(
    bench: Bench,
    skill: Skill,
    contract: Contract,
    on_case: Callable[[], None] = lambda: None,
    summon: Summons | None = None,
) -> TestRun:
    """`skill` must be a snapshot whose contract is valid, stale hashes aside."""
    machine, options = bench.machine, bench.options
    run = TestRun(
        is_confined=machine.tools is not None,
        is_traced=machine.can_trace,
        obstacle=machine.obstacle,
    )
    stage = Stage(bench, skill, contract, summon=summon)
    requirements, notices = check_requirements(stage)
    run = run._replace(requirements=tuple(requirements), notices=tuple(notices))
    if run.unmet:
        return run._replace(error=Problem("requirements not met", "", run.unmet[0].place))
    cases = [case for case in contract.cases if not options.only or case.id in options.only]
    run = _run_under_any_load(run, stage, cases, on_case)
    faults = (
        f'in the case "{case.id}", {case.audit_fault}' for case in run.cases if case.audit_fault
    )
    run = run._replace(
        audit_fault=machine.obstacle.cause if machine.obstacle else next(faults, None)
    )
    if machine.obstacle:
        problem = Problem(
            f"The audit did not run. {machine.obstacle.cause}",
            machine.obstacle.cure,
            contract.key_place("tests"),
        )
        notices.append(Notice("X_AUDIT_MISSING", problem))
    notices += [notice for case in run.cases for notice in case.notices]
    if run.is_traced and not run.error and len(run.skipped) < len(run.cases):
        run = run._replace(effects=usage.effect_table(contract, run.cases))
        if not options.only and not run.skipped and run.is_ok and not run.audit_fault:
            notices += usage.check_scope_widths(contract, run.effects)
    return run._replace(notices=tuple(dict.fromkeys(notices)))


def _run_under_any_load(
    run: TestRun, stage: Stage, cases: list[Case], on_case: Callable[[], None]
) -> TestRun:
    try:
        return _run_all(run, stage, cases, stage.bench.slots, on_case)
    except Overloaded:
        with stage.bench.slots.all() as alone:
            return _run_all(run, stage, cases, alone, on_case)


def _run_all(
    run: TestRun, stage: Stage, cases: list[Case], slots: Slots, on_case: Callable[[], None]
) -> TestRun:
    reasons = [skip_reason(stage, case) for case in cases]
    runnable = [case for case, reason in zip(cases, reasons, strict=True) if not reason]
    attempt = partial(_run_from_setup, run, stage, runnable, slots, on_case)
    try:
        run = attempt(has_decoys=stage.bench.machine.can_trace)
    except MetDecoys as met:
        run, earlier = attempt(has_decoys=False), met.earlier_results
        run = run._replace(cases=(*earlier, *run.cases[len(earlier) :]))
    if run.error:
        return run._replace(cases=())
    ran = iter(run.cases)
    results = tuple(
        CaseResult(case.id, case.capability, stage.contract.place(*case.at, "id"), (), reason)
        if reason
        else next(ran)
        for case, reason in zip(cases, reasons, strict=True)
    )
    return run._replace(cases=results)


def _run_from_setup(
    run: TestRun,
    stage: Stage,
    cases: list[Case],
    slots: Slots,
    on_case: Callable[[], None],
    *,
    has_decoys: bool,
) -> TestRun:
    workspace = stage.new_workspace(is_for_cases=True)
    pristine = workspace.listing
    try:
        if cases and (error := _set_up(stage, workspace, pristine, slots)):
            return run._replace(error=error)
        if has_decoys:
            stage.plant_decoys(workspace)
        schedule = Schedule(stage, workspace, pristine, slots, on_case)
        schedule.run(cases)
        altered = _altered_files(stage, pristine, workspace)
        return run._replace(cases=tuple(schedule.results), altered_files=altered)
    finally:
        workspace.discard()


def _set_up(stage: Stage, workspace: Workspace, pristine: Listing, slots: Slots) -> Problem | None:
    contract = stage.contract
    seconds = _SETUP_SECONDS * stage.bench.options.timeout_scale
    for index, argv in enumerate(contract.setup):
        with slots.one(), closing(stage.launch(stage.command(argv, workspace, seconds))) as outcome:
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
        spell(p, stage.skill_dir): e for p, e in changes.items() if is_within(p, stage.skill_dir)
    }
    if stray := [
        p for p, e in spelt.items() if not may_write.allows(p, is_folder=bool(e and e.is_folder))
    ]:
        message = (
            f"setup failed: it changed {listing(stray)}, which the write scope does not cover."
        )
        return contract.problem(("tests", "setup"), message, "Write to $WORKDIR, or declare it.")
    return None


def _altered_files(stage: Stage, pristine: Listing, workspace: Workspace) -> tuple[str, ...]:
    if not stage.contract.integrity or not stage.is_skill_writable:
        return ()
    changes = changes_between(pristine, workspace.listing)
    return tuple(
        path for path in stage.contract.integrity.files if f"{stage.skill_dir}/{path}" in changes
    )
