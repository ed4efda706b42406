"""Gathers what is known of each skill: its validation, its test run, and what its files can do."""

from collections.abc import Callable, Sequence
from shutil import rmtree
from typing import TYPE_CHECKING, NamedTuple

from skillpact.audit.results import AuditMode
from skillpact.diff.change import Comparison
from skillpact.gate.files_check import FilesCheck, check_files, with_causes
from skillpact.rules.validation import Validation, unreadable, validate_readable
from skillpact.sandbox.machine_problems import MachineProblem, platform_problem
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.errors import MachineError, Refusal
from skillpact.testing.options import TestOptions
from skillpact.testing.results import TestRun
from skillpact.trust.roots import Roots

if TYPE_CHECKING:
    from skillpact.environment.session import Session

Progress = Callable[[str], None]  # told a skill's name whenever one of its cases has ended


class Evidence(NamedTuple):
    """All that a verdict rests on."""

    skill: Skill
    validation: Validation
    tests: TestRun | None = None
    files: FilesCheck = FilesCheck()
    comparison: Comparison | None = None  # with the base of a change
    remarks: tuple[CodedProblem, ...] = ()  # what the run as a whole noticed about it
    is_tested_elsewhere: bool = False  # by the job that made its archive
    is_signed_later: bool = False  # by the release that this evidence is for

    @property
    def has_code(self) -> bool:
        """Also where only its contract says so, by a case."""
        return self.files.analysis.has_code or bool(
            self.skill.contract and self.skill.contract.cases
        )


def wants_tests(skill: Skill, options: TestOptions | None) -> bool:
    return bool(options and skill.contract and (skill.contract.cases or options.runs_without_cases))


def with_files(evidence: Evidence, mode: AuditMode) -> Evidence:
    """Adds what the skill's files can do."""
    skill, validation, tests, *_ = evidence
    try:
        files = check_files(skill, tests, mode) if skill.folder.is_dir() else FilesCheck()
    except (OSError, Refusal) as error:
        return evidence._replace(
            validation=validation if validation.errors else unreadable(skill, error)
        )
    return evidence._replace(files=files, tests=tests and with_causes(tests, files.analysis))


def test_skills(
    skills: Sequence[Skill], options: TestOptions, roots: Roots, progress: Progress
) -> list[Evidence]:
    """Validates a snapshot of each, and runs the tests on those very files."""
    if problem := platform_problem(is_confined=options.environment.is_confined):
        return [_without_sandbox(skill, roots, problem) for skill in skills]

    from skillpact.environment.session import open_session
    from skillpact.support.threads import map_on_threads

    folders, wants_tracer = [skill.folder for skill in skills], options.audit != "off"
    with open_session(options.environment, folders, wants_tracer=wants_tracer) as session:
        if session.launcher is None and session.machine.obstacle:
            return [_without_sandbox(skill, roots, session.machine.obstacle) for skill in skills]
        return map_on_threads(
            lambda skill: _test(session, skill, options, roots, progress),
            skills,
            options.environment.jobs,
            session.supervisor.interrupted,
        )


def _test(
    session: "Session", original: Skill, options: TestOptions, roots: Roots, progress: Progress
) -> Evidence:
    from skillpact.testing.suite import run_suite
    from skillpact.trust.private_files import snapshot_for_tests, withheld

    if not original.folder.is_dir():
        return Evidence(original, validate_readable(original, roots))
    folder = session.new_path("skill")
    try:
        try:
            skill = snapshot_for_tests(original, folder / "files")
        except (PermissionError, FileNotFoundError, Refusal) as error:
            return Evidence(original, unreadable(original, error))
        validation = validate_readable(skill, roots)
        if not validation.allows_tests or not skill.contract:
            return Evidence(original, validation, remarks=withheld(skill))
        tests = run_suite(session, skill, skill.contract, options, lambda: progress(skill.name))
        return Evidence(original, validation, tests, remarks=() if tests.is_ok else withheld(skill))
    except (OSError, MachineError, Refusal) as error:
        fix = "Check the free space in the temporary folder, and run `skillpact doctor`."
        problem = MachineProblem("unknown", f"{str(error).rstrip('.')}.", fix)
        return _without_sandbox(original, roots, problem)
    finally:
        rmtree(folder, ignore_errors=True)


def _without_sandbox(skill: Skill, roots: Roots, problem: MachineProblem) -> Evidence:
    validation = validate_readable(skill, roots)
    if not validation.allows_tests or not skill.contract:
        return Evidence(skill, validation)
    error = Problem(f"No test ran. {problem.cause}", problem.fix, skill.contract.key_place("tests"))
    return Evidence(skill, validation, TestRun(error=error, obstacle=problem))
