"""Gathers the evidence on skills: validation, and for those that have tests, a test run."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from skillpact.conformance.options import TestOptions
from skillpact.conformance.results import TestRun
from skillpact.errors import MachineError, Refusal
from skillpact.rules.catalogue import Flaw, warning
from skillpact.rules.validation import Validation, validate
from skillpact.sandbox.obstacles import Obstacle, platform_obstacle
from skillpact.skill.contract import VERSIONS, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import Place, Problem
from skillpact.trust.roots import Roots
from skillpact.wording import listing, show

if TYPE_CHECKING:
    from skillpact.conformance.bench import Bench

Progress = Callable[[str], None]  # told a skill's name whenever one of its cases has ended


class Evidence(NamedTuple):
    skill: Skill
    validation: Validation
    tests: TestRun | None = None


def validate_only(skill: Skill, roots: Roots) -> Evidence:
    try:
        return Evidence(skill, validate(skill, roots))
    except (OSError, Refusal) as error:
        return _unreadable(skill, error)


def validate_and_test(
    skills: Sequence[Skill], options: TestOptions, roots: Roots, progress: Progress
) -> list[Evidence]:
    if not skills:
        return []
    if (obstacle := platform_obstacle(is_confined=options.is_confined)) is not None:
        return [_without_sandbox(skill, roots, obstacle) for skill in skills]
    from concurrent.futures import ThreadPoolExecutor

    from skillpact.conformance.bench import open_bench

    with open_bench(options, [skill.folder for skill in skills]) as bench:
        if bench.launcher is None and bench.machine.obstacle:
            return [_without_sandbox(skill, roots, bench.machine.obstacle) for skill in skills]
        pool = ThreadPoolExecutor(options.jobs)
        try:
            return list(pool.map(lambda skill: _examine(bench, skill, roots, progress), skills))
        finally:
            bench.supervisor.interrupted.set()
            pool.shutdown(cancel_futures=True)


def _examine(bench: "Bench", original: Skill, roots: Roots, progress: Progress) -> Evidence:
    from shutil import rmtree

    from skillpact.conformance.suite import run_suite

    if not original.folder.is_dir():
        return validate_only(original, roots)
    folder = bench.new_path("skill")
    try:
        try:
            skill = original.snapshot(folder / "files")
        except (PermissionError, FileNotFoundError, Refusal) as error:
            return _unreadable(original, error)
        evidence = validate_only(skill, roots)
        if not evidence.validation.allows_tests or not isinstance(skill.contract, Contract):
            return evidence
        tests = run_suite(bench, skill, skill.contract, lambda: progress(skill.name))
        if not tests.is_ok and skill.files.withheld:
            evidence = _noting_withheld_files(evidence)
        return evidence._replace(tests=tests)
    except (OSError, MachineError, Refusal) as error:
        cure = "Check the free space in the temporary folder, and run `skillpact doctor`."
        return _without_sandbox(
            original, roots, Obstacle("unknown", f"{str(error).rstrip('.')}.", cure)
        )
    finally:
        rmtree(folder, ignore_errors=True)


def _noting_withheld_files(evidence: Evidence) -> Evidence:
    skill, validation, _ = evidence
    paths = sorted(skill.files.withheld)
    problem = Problem(
        f"The tests were not shown {listing(map(show, paths), limit=5)}, which may hold secrets.",
        "Give a test its secrets with `pass-env`, and commit what is only test data.",
        Place(skill.contract_path),
    )
    findings = (*validation.findings, warning("X_WITHHELD", problem))
    return evidence._replace(validation=validation._replace(findings=findings))


def _without_sandbox(skill: Skill, roots: Roots, obstacle: Obstacle) -> Evidence:
    evidence = validate_only(skill, roots)
    if not evidence.validation.allows_tests or not isinstance(skill.contract, Contract):
        return evidence
    error = Problem(
        f"No test ran. {obstacle.cause}", obstacle.cure, skill.contract.key_place("tests")
    )
    return evidence._replace(tests=TestRun(error=error, obstacle=obstacle))


def _unreadable(skill: Skill, error: OSError | Refusal) -> Evidence:
    problem = Problem(str(error), "", Place(skill.contract_path))
    if isinstance(error, OSError):
        message = f"Cannot read {error.filename}: {error.strerror}."
        problem = problem._replace(message=message, fix="Make it readable, or remove it.")
    return Evidence(
        skill, Validation((Flaw("X_UNREADABLE", problem).at_version(VERSIONS[-1]),), ())
    )
