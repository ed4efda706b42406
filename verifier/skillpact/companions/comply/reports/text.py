"""The timeline and the report for a terminal. The verdict comes last, where the eye lands."""

from collections.abc import Iterable, Iterator, Sequence

from skillpact.companions.comply.grading import notes_on, shown_action
from skillpact.companions.comply.reports import outline
from skillpact.companions.comply.results import Grade, GradeReport
from skillpact.companions.comply.timeline import Timeline
from skillpact.report.terminal import Terminal
from skillpact.skill.source import Problem
from skillpact.support.wording import clip, count

_WIDTH, _MAX_ACTIONS, _MAX_RUNS = 64, 30, 5
_STYLES = {
    **dict.fromkeys(("PASS", "matched"), "good"),
    **dict.fromkeys(("INCONCLUSIVE", "inconclusive", "unknown", "refused"), "warning"),
    **dict.fromkeys(("FAIL", "failed", "missing", "reordered", "weak", "violated"), "error"),
}


def timeline_text(timeline: Timeline, terminal: Terminal) -> Iterator[str]:
    said = [(t.position, t.line, "user", t.text or "(not recorded)") for t in timeline.turns]
    said += [(each.position, each.line, "loaded", each.name) for each in timeline.activations]
    if timeline.answer:
        said.append((len(timeline.actions), timeline.answer_line, "answer", timeline.answer))
    rows = [(position, [str(line), f"({what})", "", text]) for position, line, what, text in said]
    shown = (shown_action(action, (), timeline.cwd) for action in timeline.actions)
    rows += enumerate(outline.action_row(each)[:4] for each in shown)
    rows.sort(key=lambda row: row[0])
    yield from _table(terminal, outline.ACTION_COLUMNS[:4], (_short(row) for _, row in rows))
    for gap in timeline.gaps:
        yield f"{terminal.paint(f'gap, line {gap.line}', 'warning')}: {terminal.paint(gap.reason)}"
    total = f"{count(len(timeline.actions), 'action')} in a trace of the format {timeline.format}."
    yield terminal.paint(" ".join([total, *notes_on(timeline)]))


def mistakes_text(problems: Sequence[Problem], terminal: Terminal) -> Iterator[str]:
    for problem in problems:
        yield from (*terminal.problem("error", "spec", problem), "")
    yield terminal.verdict(False, f"the spec has {count(len(problems), 'mistake')}")


def report_text(report: GradeReport, terminal: Terminal) -> Iterator[str]:
    for grade in outline.shown_in_full(report, _MAX_RUNS):
        yield from _grade_text(grade, terminal)
    for remark in outline.remarks(report):
        *lines, last = terminal.problem(remark.severity, remark.label, remark.problem)
        margin = " " * len(str(remark.problem.place.line))
        seen = f"{terminal.paint(f'{margin} = trace:', 'frame')} {terminal.paint(remark.seen)}"
        yield from (*lines, seen, last, "") if remark.problem.fix else (*lines, last, seen, "")
    if len(report.grades) > 1:
        rows = ((group.verdict.upper(), *outline.group_row(group)) for group in report.groups)
        yield from (*_table(terminal, ("", *outline.GROUP_COLUMNS), rows), "")
    for note in outline.notes(report):
        yield f"{terminal.paint('note', 'strong')}: {terminal.paint(note)}"
    verdict = report.verdict.upper()
    yield f"{terminal.paint(verdict, _STYLES[verdict])}: {terminal.paint(outline.headline(report))}"


def _grade_text(grade: Grade, terminal: Terminal) -> Iterator[str]:
    extras = f", {grade.extras:,} extra" if grade.extras else ""
    yield f"{terminal.paint(grade.trace, 'strong')}: {count(grade.actions, 'action')}{extras}"
    if rows := [_short(outline.action_row(each)) for each in grade.shown_actions[:_MAX_ACTIONS]]:
        yield from _table(terminal, outline.ACTION_COLUMNS, rows, "  ")
    if (more := grade.actions - _MAX_ACTIONS) > 0:
        yield terminal.paint(f"  and {more:,} more: see `skillpact comply timeline`", "faint")
    steps: dict[str, list[str]] = {}
    for each in grade.findings:
        line = f"line {each.evidence.line}" if each.evidence else ""
        steps.setdefault(each.step, [each.step, each.result, line])
    yield from ("", *_table(terminal, ("Step", "Result", "Evidence"), steps.values(), "  "), "")


def _table(
    terminal: Terminal, titles: Sequence[str], rows: Iterable[Sequence[str]], indent: str = ""
) -> Iterable[str]:
    cells = ([(text, _STYLES.get(text, "")) for text in row] for row in rows)
    return terminal.table([[(title, "faint") for title in titles], *cells], indent)


def _short(row: list[str]) -> list[str]:
    return [*row[:3], clip(" ".join(row[3][: 4 * _WIDTH].split()), _WIDTH), *row[4:]]
