"""Hands a result to GitHub Actions: log, annotations, job summary, report file and outputs."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from skillpact.gate.results import Level, Release, Report
from skillpact.report import summary
from skillpact.report.annotations import Annotation, annotations
from skillpact.report.documents import FILE_NAMES, document
from skillpact.report.markdown import prose
from skillpact.report.safe_text import as_json, one_line
from skillpact.report.terminal import Terminal
from skillpact.report.text import check_text
from skillpact.support import atomic

_MAX_OUTPUT_CHARACTERS = 200_000  # GitHub allows a job 1 MB, counted in UTF-16


def publish(report: Report) -> Iterator[str]:
    """Writes the files that the runner names, and returns the lines for the log."""
    files = {form: save(name, document(report, form)) for form, name in FILE_NAMES.items()}
    declares = report.skills[0].declares if len(report.skills) == 1 else None
    release = report.release or Release("", "", "", "")
    set_outputs(
        {
            "level": report.level.value,
            "skills": _compact({skill.path: skill.level.value for skill in report.skills}),
            "declares": _compact(declares) if declares else "",
            "widened": "" if report.widens is None else _compact(report.widens),
            "report": files.pop("json"),
            **files,
            "archive": release.archive,
            "archive-digest": release.digest,
            "signed-contract": release.contract if release.trusted_key else "",
            "trusted-key": one_line(release.trusted_key),
        }
    )
    add_to_summary(partial(summary.job_summary, report))
    yield from check_text(report, Terminal(has_colour=False))
    yield from commands(annotations(report))


def publish_error(message: str) -> str:
    """Publishes a run that ends with no result. Returns the line for the log."""
    with suppress(OSError):  # the error may be that the disk is full
        set_outputs({"level": Level.NONE.value, "skills": "{}"})
        heading = "## ❌ SkillPact: the check did not run"
        add_to_summary(lambda _: f"{heading}\n\n**Failed:** {prose(message)}\n\n")
    return Annotation("error", "", message).command()


def add_to_summary(text_within: Callable[[int], str]) -> None:
    """Appends to the job summary. `text_within` is told how many bytes there is room for."""
    if target := os.environ.get("GITHUB_STEP_SUMMARY"):
        used = os.path.getsize(target) if os.path.exists(target) else 0
        _append(target, text_within(summary.MAX_BYTES - used))


def commands(shown: Iterable[Annotation]) -> Iterator[str]:
    return (annotation.command() for annotation in shown)


def unused_path(name: str) -> Path:
    """A second use in one job gets a numbered name, so that the first one's files stay."""
    folder = Path(os.environ.get("RUNNER_TEMP") or tempfile.gettempdir())
    stem, suffix = os.path.splitext(f"skillpact-{name}")
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def save(name: str, text: str) -> str:
    while True:
        with suppress(FileExistsError):  # another run took the name first
            atomic.create(path := unused_path(name), f"{text}\n".encode())
            return str(path)


def _compact(value: object) -> str:
    text = as_json(value, separators=(",", ":"), sort_keys=True)
    return text if len(text) <= _MAX_OUTPUT_CHARACTERS else ""


def set_outputs(outputs: Mapping[str, str]) -> None:
    """Sets the step's outputs. No value holds a line break: each is JSON, a word or our path."""
    if target := os.environ.get("GITHUB_OUTPUT"):
        _append(target, "".join(f"{name}={value}\n" for name, value in outputs.items()))


def _append(path: str, text: str) -> None:
    with open(path, "a", encoding="utf-8", newline="\n") as file:
        file.write(text)
