"""Grades traces that exist already."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skillpact.companions.comply.grading import grade, report_on
from skillpact.companions.comply.results import GradeReport
from skillpact.companions.comply.spec import Scenario, Spec
from skillpact.companions.comply.traces.reading import read_trace
from skillpact.skill.discovery import expand
from skillpact.skill.files import Kind, walk
from skillpact.support.errors import UsageError
from skillpact.support.wording import show

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".timeline")


def find_traces(patterns: Sequence[str]) -> list[str]:
    """Files, globs, and folders. A sub-agent's file is read with its parent's."""
    found: dict[str, None] = {}
    for pattern in patterns:
        files = []
        with suppress(UsageError):
            files = [file for path in expand(pattern) for file in _traces_at(path)]
        if not files:
            raise UsageError(f"There is no trace at {show(pattern)}. Name a file, or a folder.")
        found |= dict.fromkeys(files)
    return list(found)


def _traces_at(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield Path(path).as_posix()
        return
    below = walk(path, skip=lambda name: os.path.basename(name) in ("subagents", ".git"))
    names = sorted(name for name, kind in below if kind is Kind.FILE and name.endswith(_SUFFIXES))
    yield from (Path(path, name).as_posix() for name in names)


def grade_files(
    spec: Spec,
    paths: Sequence[str],
    scenario: Scenario | None = None,
    prompt: str | None = None,
    cwd: str | None = None,
) -> GradeReport:
    """A trace's scenario is the caller's, or the one that it notes or is named for."""
    known, grades = {each.id: each for each in spec.scenarios}, []
    for path in paths:
        expected = scenario or known.get(Path(path).name.partition(".")[0])
        timeline = read_trace(path, prompt=prompt or (expected and expected.prompt), cwd=cwd)
        noted = known.get(timeline.scenario or "", expected)
        grades.append(grade(timeline, spec, scenario or noted))
    return report_on(spec, grades)
