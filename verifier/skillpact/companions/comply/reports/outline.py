"""What every form of the report says, before it is laid out."""

from collections.abc import Iterator
from typing import NamedTuple

from skillpact.companions.comply.results import Grade, GradeReport, Group, StepResult
from skillpact.companions.comply.spec import TRIGGER
from skillpact.skill.source import Problem
from skillpact.support.wording import count, listing, show

GROUP_COLUMNS = ("Scenario", "Pressure", "Passed", "Score", "Failure classes")


class Remark(NamedTuple):
    """A finding that needs attention, with every run that has it."""

    severity: str
    finding: StepResult
    grades: list[Grade]

    @property
    def label(self) -> str:
        finding = self.finding
        return f"{finding.step}: {', '.join(filter(None, [finding.result, finding.failure]))}"

    @property
    def problem(self) -> Problem:
        return Problem(self.finding.message, self.finding.fix, self.finding.place)

    @property
    def seen(self) -> str:
        evidence = self.finding.evidence
        where = f"{evidence}: {evidence.text}".rstrip(": ") if evidence else self.grades[0].trace
        others = len(self.grades) - 1
        return f"{where} (and in {count(others, 'other trace')})" if others else where


def headline(report: GradeReport) -> str:
    verdicts = [grade.verdict for grade in report.grades]
    subject = report.spec.instructions.name
    if len(verdicts) == 1:
        grade = report.grades[0]
        classes = f"; class {listing(grade.failures)}" if grade.failures else ""
        return f"{subject}, {score_of(grade)}{classes}"
    undecided = verdicts.count("inconclusive")
    rest = f", {undecided:,} inconclusive" if undecided else ""
    return f"{subject}, {verdicts.count('pass'):,} of {count(len(verdicts), 'trace')} passed{rest}"


def score_of(grade: Grade) -> str:
    if not grade.required:
        return count(grade.actions, "action")
    return f"{grade.matched} of {count(grade.required, 'required step')} matched"


def group_row(group: Group) -> tuple[str, ...]:
    scenario, grades = group.grades[0].scenario, group.grades
    decided = [grade.score for grade in grades if grade.verdict != "inconclusive"]
    return (
        group.name,
        scenario.pressure if scenario else "-",
        f"{group.passes} of {len(grades)}",
        f"{sum(decided) / len(decided):.0%}" if decided else "-",
        ", ".join(dict.fromkeys(failure for g in grades for failure in g.failures)) or "-",
    )


def remarks(report: GradeReport) -> list[Remark]:
    """Worst first. What follows from a missed trigger, or from one gap, is said once."""
    merged: dict[object, Remark] = {}
    passing = {group.name for group in report.groups if group.verdict == "pass"}
    for grade in report.grades:
        name = grade.scenario.id if grade.scenario else grade.trace
        may_fail = grade.verdict == "fail" and name not in passing
        for finding in _root_causes(grade):
            severity = "error" if may_fail and finding.has_failed else "warning"
            key = (severity, finding.step, finding.message, finding.failure)
            merged.setdefault(key, Remark(severity, finding, [])).grades.append(grade)
    return sorted(merged.values(), key=lambda remark: remark.severity)


def _root_causes(grade: Grade) -> Iterator[StepResult]:
    said: set[str] = set()
    has_missed_trigger = any(f.step == TRIGGER and f.has_failed for f in grade.findings)
    for finding in grade.findings:
        follows = has_missed_trigger and finding.step != TRIGGER and finding.result != "violated"
        if finding.result != "matched" and not follows and finding.message not in said:
            said.add(finding.message)
            yield finding


def notes(report: GradeReport) -> Iterator[str]:
    if report.spec.is_draft:
        yield "The spec is still a draft. Confirm its steps, and then delete `draft: true`."
    if report.saved_in:
        yield f"The traces are in {report.saved_in}."
    if not report.spec.path:
        yield "The skill has no spec, so only its contract is held against the traces."
    graded = {grade.scenario.id for grade in report.grades if grade.scenario}
    lacking = [show(each.id) for each in report.spec.scenarios if each.id not in graded]
    if graded and lacking:
        yield f"No trace is a run of {listing(lacking, 'or', 10)}."
    yield from (f"{grade.trace}: {note}" for grade in report.grades for note in grade.notes)


def shown_in_full(report: GradeReport, limit: int) -> list[Grade]:
    """The only run; or of each group that did not pass, its worst."""
    if len(report.grades) == 1:
        return list(report.grades)
    groups = (group for group in report.groups if group.verdict != "pass")
    return [min(group.grades, key=lambda grade: grade.verdict) for group in groups][:limit]
