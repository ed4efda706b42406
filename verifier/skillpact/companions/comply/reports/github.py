"""Hands a report on traces to GitHub Actions: log, annotations, job summary, file and outputs."""

from collections.abc import Iterator, Sequence

from skillpact.companions.comply.reports import outline
from skillpact.companions.comply.reports.json_form import report_json
from skillpact.companions.comply.reports.text import report_text
from skillpact.companions.comply.results import Grade, GradeReport
from skillpact.report.annotations import Annotation, within_limits
from skillpact.report.github import add_to_summary, commands, save, set_outputs
from skillpact.report.markdown import code, prose, table
from skillpact.report.safe_text import as_json
from skillpact.report.terminal import Terminal
from skillpact.skill.source import Problem
from skillpact.support.wording import count

_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "❔"}
_MAX_GROUPS, _MAX_REMARKS, _MAX_RUNS, _MAX_ACTIONS = 200, 50, 10, 50


def publish(report: GradeReport) -> Iterator[str]:
    """Writes the files that the runner names, and returns the lines for the log."""
    saved = save("traces.json", as_json(report_json(report), indent=2))
    set_outputs({"traces-verdict": report.verdict, "traces-report": saved})
    parts = (f"{part}\n\n" for part in _summary(report))
    add_to_summary(lambda room: "".join(p for p in parts if (room := room - len(p.encode())) >= 0))
    yield from report_text(report, Terminal(has_colour=False))
    found = [
        Annotation(severity, label, f"{problem.text}\nTrace: {seen}", problem.place)
        for severity, label, problem, seen in outline.remarks(report)
    ]
    if report.verdict == "inconclusive":
        found.insert(0, Annotation("error", "", f"Inconclusive: {outline.headline(report)}."))
    yield from commands(within_limits(found))


def spec_mistakes(problems: Sequence[Problem]) -> Iterator[str]:
    set_outputs({"traces-verdict": "fail"})
    heading = f"## {_MARKS['fail']} SkillPact traces: the spec has mistakes"
    listed = "".join(f"- {prose(each.located)}\n" for each in problems[:_MAX_REMARKS])
    add_to_summary(lambda _: f"{heading}\n\n{listed}\n")
    return commands(within_limits([Annotation("error", "spec", p.text, p.place) for p in problems]))


def _summary(report: GradeReport) -> Iterator[str]:
    """Each part is whole in itself, so the summary can end after any of them."""
    yield f"## {_MARKS[report.verdict]} SkillPact traces: {prose(outline.headline(report), 200)}"
    groups = sorted(report.groups, key=lambda group: group.verdict)[:_MAX_GROUPS]
    rows = ((f"{_MARKS[g.verdict]} {g.verdict}", *map(prose, outline.group_row(g))) for g in groups)
    yield table(("", *outline.GROUP_COLUMNS), rows)
    if remarks := outline.remarks(report)[:_MAX_REMARKS]:
        cells = ((prose(s), prose(p.message), code(t, 300), prose(p.fix)) for _, s, p, t in remarks)
        yield table(("Step", "What happened", "Trace", "Fix"), cells)
    yield from map(_timeline, outline.shown_in_full(report, _MAX_RUNS))
    yield from (f"**Note:** {prose(note)}" for note in outline.notes(report))


def _timeline(grade: Grade) -> str:
    rows = map(outline.action_row, grade.shown_actions[:_MAX_ACTIONS])
    cells = ((*map(prose, start), code(text), prose(steps)) for *start, text, steps in rows)
    body = table(outline.ACTION_COLUMNS, cells)
    title = f"{code(grade.trace)}: {count(grade.actions, 'action')}, {grade.extras:,} extra"
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
