"""Hands a report on traces to GitHub Actions: log, annotations, job summary, file and outputs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillpact import host
from skillpact.comply.reports import outline
from skillpact.comply.reports.json_form import report_json
from skillpact.comply.reports.text import report_text
from skillpact.comply.results import Grade, Report
from skillpact.report.annotations import Annotation
from skillpact.report.github import _append, _save, _set_outputs
from skillpact.report.markdown import code, prose, table
from skillpact.report.safe_text import as_json
from skillpact.report.summary import MAX_BYTES
from skillpact.report.terminal import Terminal
from skillpact.skill.source import Problem
from skillpact.wording import count

_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "❔"}
_MAX_ANNOTATIONS = 10  # as many of a kind as GitHub shows
_MAX_GROUPS, _MAX_REMARKS, _MAX_RUNS, _MAX_MOMENTS = 200, 50, 10, 50


def publish(report: Report) -> Iterator[str]:
    """Writes the files that the runner names, and returns the lines for the log."""
    saved = _save("traces.json", as_json(report_json(report), indent=2))
    _set_outputs({"traces-verdict": report.verdict, "traces-report": saved})
    if target := os.environ.get("GITHUB_STEP_SUMMARY"):
        room = MAX_BYTES - (os.path.getsize(target) if os.path.exists(target) else 0)
        parts = (f"{part}\n\n" for part in _summary(report))
        _append(target, "".join(part for part in parts if (room := room - len(part.encode())) >= 0))
    yield from report_text(report, Terminal(has_colour=False))
    found = [
        Annotation(
            each.severity,
            each.label,
            f"{each.problem.text}\nTrace: {each.seen}",
            each.problem.place,
        )
        for each in outline.remarks(report)
    ]
    if report.verdict == "inconclusive":
        found.insert(0, Annotation("error", "", f"Inconclusive: {outline.headline(report)}."))
    yield from _commands(found)


def spec_mistakes(problems: Sequence[Problem]) -> Iterator[str]:
    _set_outputs({"traces-verdict": "fail"})
    if target := os.environ.get("GITHUB_STEP_SUMMARY"):
        listed = "".join(f"- {prose(each.located)}\n" for each in problems[:_MAX_REMARKS])
        _append(
            target, f"## {_MARKS['fail']} SkillPact traces: the spec has mistakes\n\n{listed}\n"
        )
    return _commands([Annotation("error", "spec", each.text, each.place) for each in problems])


def _commands(annotations: list[Annotation]) -> Iterator[str]:
    root = host.workspace() or Path.cwd()
    for kind in ("error", "warning"):
        of_kind = [each for each in annotations if each.kind == kind]
        yield from (each.command(root) for each in of_kind[:_MAX_ANNOTATIONS])


def _summary(report: Report) -> Iterator[str]:
    """Each part is whole in itself, so the summary can end after any of them."""
    yield f"## {_MARKS[report.verdict]} SkillPact traces: {prose(outline.headline(report), 200)}"
    groups = sorted(report.groups, key=lambda group: group.verdict)[:_MAX_GROUPS]
    rows = ((f"{_MARKS[g.verdict]} {g.verdict}", *map(prose, outline.group_row(g))) for g in groups)
    yield table(("", *outline.GROUP_COLUMNS), rows)
    if remarks := outline.remarks(report)[:_MAX_REMARKS]:
        yield table(
            ("Step", "What happened", "Trace", "Fix"),
            (
                (prose(r.label), prose(r.problem.message), code(r.seen, 300), prose(r.problem.fix))
                for r in remarks
            ),
        )
    yield from map(_timeline, outline.shown_in_full(report, _MAX_RUNS))
    yield from (f"**Note:** {prose(note)}" for note in outline.notes(report))


def _timeline(grade: Grade) -> str:
    rows = (
        (
            str(m.line),
            prose(m.agent, 40),
            prose(m.tool, 60),
            m.outcome,
            code(m.text),
            prose(", ".join(m.steps)),
        )
        for m in grade.moments[:_MAX_MOMENTS]
    )
    body = table(("Line", "Agent", "Tool", "Outcome", "What", "Step"), rows)
    title = f"{code(grade.trace)}: {count(grade.actions, 'action')}, {grade.extras:,} extra"
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
