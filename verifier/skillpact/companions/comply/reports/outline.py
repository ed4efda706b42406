"""What every form of the report says, before it is laid out."""

from collections.abc import Iterator
from typing import NamedTuple

from skillpact.companions.comply.results import Grade, GradeReport, Group, ShownAction, StepResult
from skillpact.companions.comply.spec import TRIGGER
from skillpact.companions.comply.timeline import MAIN_AGENT, PLAIN
from skillpact.skill.source import Problem
from skillpact.support.wording import clip, count, listing, show

ACTION_COLUMNS = ("Line", "Tool", "Outcome", "What", "Step")
GROUP_COLUMNS = ("Scenario", "Pressure", "Passed", "Score", "Failure classes")


class Remark(NamedTuple):
    """A finding that needs attention, said once for all the runs that have it."""

    severity: str
    label: str
    problem: Problem
    seen: str  # where in the traces


def headline(report: GradeReport) -> str:
    verdicts = [grade.verdict for grade in report.grades]
    is_weak = any(grade.format == PLAIN for grade in report.grades)
    subject = report.spec.instructions.name + " (on weaker evidence)" * is_weak
    if len(verdicts) == 1:
        grade = report.grades[0]
        classes = f"; class {listing(grade.failures)}" if grade.failures else ""
        score = f"{grade.matched} of {count(grade.required, 'required step')} matched"
        return f"{subject}, {score if grade.required else count(grade.actions, 'action')}{classes}"
    undecided = verdicts.count("inconclusive")
    rest = f", {undecided:,} inconclusive" if undecided else ""
    return f"{subject}, {verdicts.count('pass'):,} of {count(len(verdicts), 'trace')} passed{rest}"


def action_row(shown: ShownAction) -> list[str]:
    tool = shown.tool if shown.agent == MAIN_AGENT else f"{shown.agent}: {shown.tool}"
    steps = ", ".join(shown.steps) or "-"
    return [str(shown.line), clip(tool, 40), shown.outcome, shown.text, steps]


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
    merged: dict[tuple[str, ...], list[tuple[StepResult, str]]] = {}
    passing = {group.name for group in report.groups if group.verdict == "pass"}
    for grade in report.grades:
        may_fail = grade.verdict == "fail" and grade.group_name not in passing
        for each in _root_causes(grade):
            label = f"{each.step}: {', '.join(filter(None, [each.result, each.failure]))}"
            key = "error" if may_fail and each.has_failed else "warning", label, each.message
            merged.setdefault(key, []).append((each, grade.trace))
    found = []
    for (severity, label, message), ((first, trace), *others) in merged.items():
        seen = "{}:{}: {}".format(*first.evidence).rstrip(": ") if first.evidence else trace
        seen += f" (and in {count(len(others), 'other trace')})" if others else ""
        found.append(Remark(severity, label, Problem(message, first.fix, first.place), seen))
    return sorted(found, key=lambda remark: remark.severity)


def _root_causes(grade: Grade) -> Iterator[StepResult]:
    said: set[str] = set()
    has_missed_trigger = any(f.step == TRIGGER and f.has_failed for f in grade.findings)
    for finding in grade.findings:
        follows = has_missed_trigger and finding.step != TRIGGER and finding.result != "violated"
        if finding.result not in ("matched", "n/a") and not follows and finding.message not in said:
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
