"""GitHub's workflow commands that put a message on a line of a pull request."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skillpact.gate.results import Report, SkillResult
from skillpact.report import outline
from skillpact.report.safe_text import one_line
from skillpact.skill.source import Place
from skillpact.support.host import path_in_repository
from skillpact.support.wording import clip, count

_SHOWN_OF_EACH_KIND = 10  # by GitHub, for one step
_MAX_MESSAGE = 4000


class Annotation(NamedTuple):
    """One message for a line of a file."""

    kind: str  # error, warning or notice
    title: str
    message: str
    place: Place | None = None

    def command(self) -> str:
        properties: dict[str, object] = {}
        if place := self.place:
            properties = {
                "file": path_in_repository(place.file),
                "line": place.line,
                "col": place.column,
            }
            if place.excerpt:
                properties |= {
                    "endLine": place.line,
                    "endColumn": place.column + place.excerpt.width - 1,
                }
        properties["title"] = clip(f"SkillPact {self.title}".rstrip(), 200)
        settings = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items())
        lines = clip(self.message, _MAX_MESSAGE).split("\n")
        return f"::{self.kind} {settings}::{'%0A'.join(map(_data, lines))}"


def annotations(report: Report) -> list[Annotation]:
    """Worst first, and no more than GitHub shows."""
    everything = [Annotation("error", "", error) for error in report.errors]
    everything += [
        Annotation(each.severity, each.label, each.problem.text, each.problem.place)
        for each in outline.of_run(report)
    ]
    each_skill = [list(_of_skill(skill)) for skill in sorted(report.skills, key=lambda s: s.is_ok)]
    # Widenings give way to other errors, and each skill has its first say before any its second.
    ranked = sorted(
        (pair for found in each_skill for pair in enumerate(found)),
        key=lambda pair: ((pair[1].kind == "error") == (pair[1].title == "widened"), pair[0]),
    )
    everything += [annotation for _, annotation in ranked]
    everything += [Annotation("notice", "", note) for note in report.notes]
    return within_limits(everything)


def within_limits(everything: Sequence[Annotation]) -> list[Annotation]:
    shown = []
    for kind in ("error", "warning", "notice"):
        of_kind = [annotation for annotation in everything if annotation.kind == kind]
        if len(of_kind) > _SHOWN_OF_EACH_KIND:
            more = count(len(of_kind) - _SHOWN_OF_EACH_KIND + 1, f"more {kind}")
            of_kind[_SHOWN_OF_EACH_KIND - 1 :] = [
                Annotation(kind, "", f"{more}: see the job summary.")
            ]
        shown += of_kind
    return shown


def _of_skill(skill: SkillResult) -> Iterator[Annotation]:
    for severity, _, label, problem, case in outline.with_verdict(skill, is_review=True):
        stderr = (
            f"\nThe end of stderr:\n{case.stderr_tail.strip()}" if case and case.stderr_tail else ""
        )
        yield Annotation(severity, label, problem.text + stderr, problem.place)


def _data(text: str) -> str:
    return one_line(text).replace("%", "%25")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
