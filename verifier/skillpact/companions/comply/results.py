"""What grading finds, and the verdicts that follow from it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from skillpact.companions.comply.spec import Scenario, Spec
from skillpact.skill.source import Place

Result = Literal["matched", "missing", "reordered", "weak", "violated", "inconclusive"]
Failure = Literal["trigger", "ordering", "evidence", "scope", "conflict", "overhead"]
Verdict = Literal["pass", "fail", "inconclusive"]

# What keeps a verdict back is the recording or the harness, not the agent.
EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


class TraceLine(NamedTuple):
    """A line of a trace, cited as evidence."""

    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class StepResult(NamedTuple):
    """How one step fared."""

    step: str
    place: Place  # in the spec, the contract or the instruction file
    result: Result
    message: str
    evidence: TraceLine | None = None
    failure: Failure | None = None
    fix: str = ""
    is_critical: bool = False
    is_required: bool = False  # it counts for the score; a prohibition does only once broken
    is_warning: bool = False

    @property
    def has_failed(self) -> bool:
        return self.result not in ("matched", "inconclusive") and not self.is_warning


class ShownAction(NamedTuple):
    """One action, as a report shows it."""

    line: int
    agent: str
    tool: str
    text: str
    outcome: str
    steps: tuple[str, ...]  # none for an extra step


class Grade(NamedTuple):
    """The result of grading one trace."""

    trace: str
    format: str
    scenario: Scenario | None
    threshold: float
    findings: tuple[StepResult, ...]
    actions: int
    shown_actions: tuple[ShownAction, ...]  # the first of the actions
    extras: int
    shown_extras: tuple[ShownAction, ...]  # the first of those
    notes: tuple[str, ...]

    @property
    def matched(self) -> int:
        return sum(each.is_required and each.result == "matched" for each in self.findings)

    @property
    def required(self) -> int:
        return sum(each.is_required for each in self.findings)

    @property
    def score(self) -> float:
        return self.matched / self.required if self.required else 1

    @property
    def verdict(self) -> Verdict:
        """It is inconclusive if the undecided steps could tip it."""
        undecided = [f for f in self.findings if f.result == "inconclusive" and not f.is_warning]
        may_match = sum(each.is_required for each in undecided)
        may_break = len(undecided) - may_match
        if any(each.is_critical and each.has_failed for each in self.findings):
            return "fail"
        if not reaches(self.matched + may_match, self.required, self.threshold):
            return "fail"
        is_sure = reaches(self.matched, self.required + may_break, self.threshold)
        return "pass" if is_sure and not any(f.is_critical for f in undecided) else "inconclusive"

    @property
    def failures(self) -> list[Failure]:
        return list(dict.fromkeys(f.failure for f in self.findings if f.failure and f.has_failed))


class Group(NamedTuple):
    """The runs of one scenario, or one trace that belongs to none."""

    name: str
    grades: tuple[Grade, ...]
    pass_rate: float

    @property
    def passes(self) -> int:
        return sum(grade.verdict == "pass" for grade in self.grades)

    @property
    def verdict(self) -> Verdict:
        unfailed = sum(grade.verdict != "fail" for grade in self.grades)
        if self._are_enough(self.passes):
            return "pass"
        return "inconclusive" if self._are_enough(unfailed) else "fail"

    def _are_enough(self, runs: int) -> bool:
        return runs > 0 and reaches(runs, len(self.grades), self.pass_rate)


class GradeReport(NamedTuple):
    """The grades of all the traces of one spec."""

    spec: Spec
    grades: Sequence[Grade]
    saved_in: str | None = None  # by `comply run`

    @property
    def groups(self) -> list[Group]:
        grouped: dict[str, list[Grade]] = {}
        for grade in self.grades:
            grouped.setdefault(grade.scenario.id if grade.scenario else grade.trace, []).append(
                grade
            )
        return [Group(name, tuple(each), self.spec.pass_rate) for name, each in grouped.items()]

    @property
    def verdict(self) -> Verdict:
        return worst(group.verdict for group in self.groups)


def reaches(part: int, whole: int, share: float) -> bool:
    return not whole or part / whole >= share


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"
