"""The timeline and the report as JSON."""

from collections.abc import Sequence
from typing import Any

from skillpact.companions.comply.reports import outline
from skillpact.companions.comply.results import Grade, GradeReport, StepResult
from skillpact.companions.comply.timeline import PLAIN, Action, Timeline
from skillpact.skill.source import Problem

REPORT_VERSION = 1

_SUBJECT_KEYS = {"shell": "command", "read": "path", "write": "path", "search": "pattern"}
_PLACE = ("file", "line", "column")

Json = dict[str, Any]


def _pick(value: object, *keys: str) -> Json:
    return {key: getattr(value, key) for key in keys}


def timeline_json(timeline: Timeline) -> Json:
    return {
        "ok": True,
        **_pick(timeline, "format", "cwd"),
        "actions": [_action(action, timeline.file) for action in timeline.actions],
        "turns": [_pick(turn, "position", "line", "text") for turn in timeline.turns],
        "activations": [_pick(a, "position", "line", "name", "by") for a in timeline.activations],
        "answer": timeline.answer,
        "skipped": {"unknown_rows": timeline.unknown_rows, "cut_lines": int(timeline.has_cut_line)},
        "gaps": [_pick(gap, "line", "reason") for gap in timeline.gaps],
    }


def _action(action: Action, trace: str) -> Json:
    call = action.call
    return {
        "tool": call.tool,
        "kind": call.kind,
        **({_SUBJECT_KEYS.get(call.kind, "target"): call.subject} if call.encoded else {}),
        **({"paths": call.paths or call.more_paths} if call.more_paths else {}),
        **({"arguments": call.arguments} if call.arguments else {}),
        "outcome": action.outcome,
        "agent": action.agent,
        **({"file": action.file} if action.file != trace else {}),
        "line": action.line,
    }


def mistakes_json(problems: Sequence[Problem]) -> Json:
    mistakes = [_pick(p, "message", "fix") | _pick(p.place, *_PLACE) for p in problems]
    return {"ok": False, "error": problems[0].located, "mistakes": mistakes}


def report_json(report: GradeReport) -> Json:
    spec = report.spec
    return {
        "report_version": REPORT_VERSION,
        "ok": report.verdict == "pass",
        "verdict": report.verdict,
        "instructions": spec.instructions.path.as_posix(),
        "spec": spec.path.as_posix() if spec.path else None,
        "threshold": spec.threshold,
        "pass_rate": spec.pass_rate,
        "scenarios": [
            {
                "id": group.name,
                "pressure": scenario.pressure,
                "verdict": group.verdict,
                "runs": len(group.grades),
                "passes": group.passes,
            }
            for group in report.groups
            if (scenario := group.grades[0].scenario)
        ],
        "traces": [_grade(grade) for grade in report.grades],
        "notes": list(outline.notes(report)),
    }


def _grade(grade: Grade) -> Json:
    return {
        **_pick(grade, "trace", "format", "verdict", "matched", "required", "actions", "extras"),
        "recorded": grade.format != PLAIN,
        "scenario": grade.scenario.id if grade.scenario else None,
        "score": round(grade.score, 4),
        "classes": grade.failures,
        "steps": [_finding(finding) for finding in grade.findings],
        "timeline": [shown._asdict() for shown in grade.shown_actions],
        "extra_steps": [shown._asdict() for shown in grade.shown_extras],
    }


def _finding(finding: StepResult) -> Json:
    return {
        "id": finding.step,
        "result": finding.result,
        "required": finding.is_required,
        "critical": finding.is_critical and not finding.is_warning,
        "message": finding.message,
        "class": finding.failure,
        "fix": finding.fix or None,
        "evidence": finding.evidence._asdict() if finding.evidence else None,
        **_pick(finding.place, "file", "line"),
    }
