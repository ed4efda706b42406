"""What a skill's files can do, set beside its contract and its test run."""

from typing import NamedTuple

from skillpact.analysis.found import Analysis, Found
from skillpact.analysis.reading import analysis_of
from skillpact.analysis.scripts import Code
from skillpact.analysis.tree import Tree
from skillpact.audit import found_audit
from skillpact.audit.results import AuditMode, Violation
from skillpact.gate.results import ProgramsRun
from skillpact.rules.catalogue import Finding, as_finding
from skillpact.rules.contents import check_contents
from skillpact.skill.contract import Case, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.not_run import not_run_marks
from skillpact.skill.source import CodedProblem
from skillpact.testing.results import CaseResult, TestRun
from skillpact.trust.private_files import unread_files

_HELP = {"--help", "-h", "--version"}


class FilesCheck(NamedTuple):
    """The analysis of a skill, and what follows from it."""

    analysis: Analysis = Analysis()
    findings: tuple[Finding, ...] = ()
    programs: ProgramsRun = ProgramsRun()

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]


def check_files(skill: Skill, tests: TestRun | None, mode: AuditMode) -> FilesCheck:
    """Raises OSError or Refusal for a folder that cannot be listed."""
    code = Code(skill, Tree(skill.folder, skill.path, hidden=unread_files(skill)))
    analysis, warnings = analysis_of(code), tuple(map(as_finding, check_contents(skill, code)))
    if not (contract := skill.contract) or contract.schema_problems:
        return FilesCheck(analysis, warnings, ProgramsRun(not_run=analysis.programs))
    analysis = found_audit.with_declarations(analysis, contract)
    cases = tests.cases if tests else ()
    # What the audit has reported is not told twice.
    told = {_cause_of(each, case, analysis) for case in cases for each in case.violations}
    problems = [
        problem
        for found, problem in found_audit.undeclared_problems(analysis, contract)
        if not found or found not in told
    ]
    problems += _misplaced_marks(analysis, contract)
    findings = map(as_finding, [] if mode == "off" else problems)
    return FilesCheck(
        analysis,
        (*(f._replace(severity="warn") if mode == "warn" else f for f in findings), *warnings),
        _programs_run(analysis, contract, cases),
    )


def with_causes(tests: TestRun, analysis: Analysis) -> TestRun:
    """Moves each violation from the contract to the line that caused it, where one is known."""

    def placed(case: CaseResult) -> CaseResult:
        moved = {
            each.problem: each.problem._replace(place=cause.place)
            for each in case.violations
            if (cause := _cause_of(each, case, analysis))
        }
        return case._replace(
            failures=tuple(moved.get(each, each) for each in case.failures),
            violations=tuple(
                v._replace(problem=moved.get(v.problem, v.problem)) for v in case.violations
            ),
        )

    return tests._replace(cases=tuple(map(placed, tests.cases)))


def _cause_of(violation: Violation, case: CaseResult, analysis: Analysis) -> Found | None:
    alike = [e for e in analysis.found if e.kind == violation.effect and e.path in case.ran]
    names = (violation.target, violation.target.removeprefix("$WORKDIR/"))
    named = next((each for each in alike if each.target in names), None)
    is_open = len(alike) == 1 and alike[0].target in (None, "$INPUT", "$OUTPUT")
    is_direct = ">" not in violation.program  # and not the doing of a program that it started
    return named or (alike[0] if is_open and is_direct else None)


def _misplaced_marks(analysis: Analysis, contract: Contract) -> list[CodedProblem]:
    problems, runs = [], found_audit.files_run_despite_mark(analysis, contract)
    for mark in not_run_marks(contract):
        if not mark.path:
            message, fix = "This marks nothing.", 'Write a list of {"path": ..., "why": ...}.'
        elif path := next(filter(mark.covers, runs), None):
            message = f"{path} is marked as not run, but {runs[path]} runs it."
            fix = "Remove the mark, and declare what the file does."
        else:
            continue
        problems.append(CodedProblem("X_NOT_RUN", contract.problem(mark.at, message, fix)))
    return problems


def _is_for_help(case: Case) -> bool:
    expected = (case.expect.stdout_contains, case.expect.stderr_contains)
    is_usage = any(text.lower().startswith("usage") for text in expected)
    return is_usage or not _HELP.isdisjoint(" ".join(case.run).split())


def _programs_run(
    analysis: Analysis, contract: Contract, results: tuple[CaseResult, ...]
) -> ProgramsRun:
    asks_for_help = {case.id for case in contract.cases if _is_for_help(case)}
    ran = {path for case in results if case.id not in asks_for_help for path in case.ran}
    helped = {path for case in results for path in case.ran} - ran
    marks = list(not_run_marks(contract))
    programs = [path for path in analysis.programs if not any(m.covers(path) for m in marks)]
    return ProgramsRun(
        tuple(path for path in programs if path in ran),
        tuple(path for path in programs if path in helped),
        tuple(path for path in programs if path not in ran and path not in helped),
    )
