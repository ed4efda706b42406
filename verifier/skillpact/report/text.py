"""The report for a terminal. The verdict comes last, where the eye lands."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from skillpact.diff.change import Change
from skillpact.gate.results import Report, SkillResult
from skillpact.report import decisions, outline
from skillpact.report.found import not_determined, programs_cell
from skillpact.report.terminal import Cell, Terminal, verdict_cell
from skillpact.support.wording import clip

_MAX_LIST = 6
_CELL_WIDTH = 44


def check_text(report: Report, terminal: Terminal) -> Iterator[str]:
    for severity, _, label, problem, _ in outline.of_policy(report):
        yield from terminal.problem(severity, label, problem)
        yield ""
    is_single = len(report.skills) == 1
    for skill in sorted(report.skills, key=lambda skill: not skill.is_ok):
        if is_single or skill.grants or skill.changes or outline.diagnostics(skill):
            yield from _skill_text(skill, terminal)
    for finding in (finding for each in report.plugins for finding in each.findings):
        yield from (*terminal.problem("warning", finding.code, finding.problem), "")
    for plugin in (each for each in report.plugins if each.changes):
        yield f"{terminal.paint(plugin.path, 'strong')}: a plugin"
        yield from (*(f"  {line}" for line in changes_text(plugin.changes, terminal)), "")
    if len(report.skills) > 1:
        titles = ("", "Skill", "Level", "Tests", "Programs run", "Policy")[
            : 6 if report.policy else 5
        ]
        rows = (_overview_row(skill)[: len(titles)] for skill in report.skills)
        yield from terminal.table([[(title, "faint") for title in titles], *rows])
        yield ""
    for name, value in outline.release_facts(report.release) if report.release else ():
        yield f"{terminal.paint(name, 'strong')}: {terminal.paint(value)}"
    for note in report.notes:
        yield f"{terminal.paint('note', 'strong')}: {terminal.paint(note)}"
    for error in report.errors:
        yield f"{terminal.paint('error', 'error')}: {terminal.paint(error)}"
    yield terminal.verdict(report.is_ok, outline.headline(report))


def diagnostics_text(skill: SkillResult, terminal: Terminal) -> Iterator[str]:
    for severity, _, label, problem, case in outline.diagnostics(skill):
        yield from terminal.problem(severity, label, problem)
        if case:
            margin = " " * len(str(problem.place.line))
            yield from terminal.quotation(margin, "the end of stdout", case.stdout_tail)
            yield from terminal.quotation(margin, "the end of stderr", case.stderr_tail)
        yield ""


def _skill_text(skill: SkillResult, terminal: Terminal) -> Iterator[str]:
    yield from diagnostics_text(skill, terminal)
    tests = f", {outline.test_counts(skill.tests)}" if skill.tests and skill.tests.cases else ""
    level = terminal.paint(skill.level.value, "good" if skill.is_ok else "error")
    yield f"{terminal.paint(skill.path, 'strong')}: {level}{tests}"
    yield from (f"  {line}" for line in changes_text(skill.changes, terminal))
    yield from effects_text(skill, terminal)
    if open_ := not_determined(skill.found, skill.path):
        yield f"  {terminal.paint(open_)}"
    if skill.decisions:
        yield f"  The policy's decision: {decisions.headline(skill.decisions)}."
        yield from decisions.rulings_text(skill.decisions, terminal)
    for line in (*outline.remarks(skill), skill.reason, skill.next_step):
        if line:
            yield f"  {terminal.paint(line)}"
    yield ""


def changes_text(changes: Sequence[Change], terminal: Terminal) -> Iterator[str]:
    for change in changes:
        direction = terminal.paint(
            f"{change.direction:<8}", "warning" if change.widens else "faint"
        )
        place = terminal.paint(f"({change.place})", "faint")
        yield f"{direction} {terminal.paint(change.message)} {place}"


def effects_text(skill: SkillResult, terminal: Terminal) -> Iterator[str]:
    columns = outline.effect_columns(skill)
    rows: list[list[Cell]] = []
    for row in outline.effect_rows(skill):
        observed = (outline.UNOBSERVABLE,) if row.observed is None else row.observed
        lists = (
            (row.effect,),
            row.declared or (row.level,),
            observed,
            row.undeclared,
            row.unexercised,
        )
        for line in zip_longest(*map(_shortened, lists[: len(columns)]), fillvalue=""):
            rows.append(list(zip(line, ("strong", "", "", "error", "warning"), strict=False)))
    if rows:
        yield from terminal.table([[(title, "faint") for title in columns], *rows], "  ")


def _shortened(items: tuple[str, ...]) -> list[str]:
    shown = [clip(item, _CELL_WIDTH) for item in items[:_MAX_LIST]]
    return [*shown, "…"] if len(items) > _MAX_LIST else shown or ["-"]


def _overview_row(skill: SkillResult) -> list[Cell]:
    tests = outline.test_counts(skill.tests)
    worst = skill.decisions and decisions.decision_cell(skill.decisions.worst_cause.decision)
    return [
        verdict_cell(skill.is_ok),
        (skill.path, ""),
        (skill.level.value, ""),
        (tests, ""),
        (programs_cell(skill.programs) or "-", ""),
        worst or ("-", ""),
    ]
