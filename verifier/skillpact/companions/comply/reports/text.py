"""The timeline and the report for a terminal. The verdict comes last, where the eye lands."""

from collections.abc import Iterator

from skillpact.companions.comply.grading import shown_action, skipped_rows
from skillpact.companions.comply.reports import outline
from skillpact.companions.comply.results import Grade, GradeReport, ShownAction
from skillpact.companions.comply.timeline import MAIN_AGENT, Timeline
from skillpact.report.terminal import Cell, Terminal
from skillpact.support.wording import clip, count

_WIDTH = 64
_MAX_ACTIONS = 30
_MAX_RUNS = 5
_STYLES = {
    **dict.fromkeys(("pass", "matched"), "good"),
    **dict.fromkeys(("inconclusive", "unknown", "refused"), "warning"),
    "ok": "",
}


def timeline_text(timeline: Timeline, terminal: Terminal) -> Iterator[str]:
    rows = [
        ((position, 2), _action_row(shown_action(action, (), timeline.cwd))[:4])
        for position, action in enumerate(timeline.actions)
    ]
    for turn in timeline.turns:
        said = _short(turn.text) if turn.text is not None else "(not recorded)"
        rows.append(((turn.position, 0), _event_row(turn.line, "user", said)))
    for each in timeline.activations:
        rows.append(((each.position, 1), _event_row(each.line, "loaded", each.name)))
    if timeline.answer:
        answer = _event_row(timeline.answer_line, "answer", _short(timeline.answer))
        rows.append(((len(timeline.actions), 3), answer))
    rows.sort(key=lambda row: row[0])
    yield from terminal.table([_heading("Line", "Tool", "Outcome", "What"), *(r for _, r in rows)])
    for gap in timeline.gaps:
        yield f"{terminal.paint(f'gap, line {gap.line}', 'warning')}: {terminal.paint(gap.reason)}"
    summary = (
        f"{count(len(timeline.actions), 'action')} in a trace of the format {timeline.format}."
    )
    yield terminal.paint(" ".join([summary, *skipped_rows(timeline)]))


def report_text(report: GradeReport, terminal: Terminal) -> Iterator[str]:
    for grade in outline.shown_in_full(report, _MAX_RUNS):
        yield from _grade_text(grade, terminal)
    for remark in outline.remarks(report):
        *lines, last = terminal.problem(remark.severity, remark.label, remark.problem)
        margin = " " * len(str(remark.problem.place.line))
        seen = f"{terminal.paint(f'{margin} = trace:', 'frame')} {terminal.paint(remark.seen)}"
        yield from (*lines, seen, last, "") if remark.problem.fix else (*lines, last, seen, "")
    if len(report.grades) > 1:
        rows = [
            [_verdict_cell(group.verdict), *((text, "") for text in outline.group_row(group))]
            for group in report.groups
        ]
        yield from terminal.table([_heading("", *outline.GROUP_COLUMNS), *rows])
        yield ""
    for note in outline.notes(report):
        yield f"{terminal.paint('note', 'strong')}: {terminal.paint(note)}"
    headline = terminal.paint(outline.headline(report))
    yield f"{terminal.paint(*_verdict_cell(report.verdict))}: {headline}"


def _grade_text(grade: Grade, terminal: Terminal) -> Iterator[str]:
    extras = f", {grade.extras:,} extra" if grade.extras else ""
    yield f"{terminal.paint(grade.trace, 'strong')}: {count(grade.actions, 'action')}{extras}"
    if grade.shown_actions:
        heading = _heading("Line", "Tool", "Outcome", "What", "Step")
        yield from terminal.table(
            [heading, *map(_action_row, grade.shown_actions[:_MAX_ACTIONS])], "  "
        )
    if grade.actions > _MAX_ACTIONS:
        more = grade.actions - _MAX_ACTIONS
        yield terminal.paint(f"  and {more:,} more: see `skillpact comply timeline`", "faint")
    steps = {finding.step: finding for finding in reversed(grade.findings)}
    rows: list[list[Cell]] = [
        [
            (step, ""),
            _styled(steps[step].result),
            (f"line {evidence.line}" if (evidence := steps[step].evidence) else "", ""),
        ]
        for step in dict.fromkeys(finding.step for finding in grade.findings)
    ]
    yield ""
    yield from terminal.table([_heading("Step", "Result", "Evidence"), *rows], "  ")
    yield ""


def _action_row(shown: ShownAction) -> list[Cell]:
    tool = shown.tool if shown.agent == MAIN_AGENT else f"{shown.agent}: {shown.tool}"
    return [
        (str(shown.line), "faint"),
        (clip(tool, 40), ""),
        _styled(shown.outcome),
        (_short(shown.text), ""),
        (", ".join(shown.steps), "") if shown.steps else ("-", "faint"),
    ]


def _event_row(line: int, what: str, text: str) -> list[Cell]:
    return [(str(line), "faint"), (f"({what})", "faint"), ("", ""), (text, "faint")]


def _heading(*titles: str) -> list[Cell]:
    return [(title, "faint") for title in titles]


def _styled(word: str) -> Cell:
    return word, _STYLES.get(word, "error")


def _verdict_cell(verdict: str) -> Cell:
    return verdict.upper(), _styled(verdict)[1]


def _short(text: str) -> str:
    return clip(" ".join(text[: 4 * _WIDTH].split()), _WIDTH)
