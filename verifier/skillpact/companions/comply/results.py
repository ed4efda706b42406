"""What grading finds, and the verdicts that follow from it."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Literal, NamedTuple

from skillpact.companions.comply.spec import EFFECTS, TRIGGER, Scenario, Spec
from skillpact.companions.comply.timeline import Gap, Timeline, TraceLine
from skillpact.skill.source import Place
from skillpact.support.wording import listing

Result = Literal["matched", "missing", "reordered", "weak", "violated", "inconclusive", "n/a"]
Failure = Literal["trigger", "ordering", "evidence", "scope", "conflict", "overhead"]
Verdict = Literal["pass", "fail", "inconclusive"]

# What keeps a verdict back is the recording or the harness, not the agent.
EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "fail": 1, "inconclusive": 3}

# The ways in which a step fails, each with its result, its class and its fix.
_FAULTS: dict[str, tuple[Result, Failure, str]] = {
    "partial": ("weak", "scope", "Say that it holds for every file; give one command for all."),
    "missing": ("missing", "evidence", "Make it a numbered step with the exact command."),
    "claimed": ("missing", "evidence", "Ask for the command's output, or check with a hook."),
    "weak": ("weak", "evidence", "Say what counts as done: a run that succeeds, and is read."),
    "order": ("reordered", "ordering", "Say what each step waits for, or join them in one script."),
    "gate": ("violated", "ordering", "Tell the agent to wait for a yes, or have the harness ask."),
    "forbidden": ("violated", "scope", "State the ban near the top, and deny it in the harness."),
    "undeclared": ("violated", "scope", "Declare it if the skill needs it, or rule it out."),
    "answer": ("weak", "evidence", "End the instructions with a template of the answer."),
    "budget": ("violated", "overhead", "Cut what the task does not need, or script the routine."),
    "unloaded": ("missing", "trigger", "Start the `description` with the words that users use."),
    "loaded": ("violated", "trigger", "Say in the `description` what it is not for."),
}
TRIGGER_FIX = _FAULTS["unloaded"][2]


class StepResult(NamedTuple):
    """How one step fared. Its methods give the same step with a result."""

    step: str
    place: Place  # in the spec, the contract or the instruction file
    is_critical: bool = False
    is_required: bool = False  # it counts for the score; a prohibition does only once broken
    result: Result = "inconclusive"
    message: str = ""
    evidence: TraceLine | None = None
    failure: Failure | None = None
    fix: str = ""
    is_warning: bool = False

    @property
    def has_failed(self) -> bool:
        return self.failure is not None and not self.is_warning

    def matched(self, message: str, evidence: TraceLine | None = None) -> "StepResult":
        return self._replace(result="matched", message=message, evidence=evidence)

    def failed(self, fault: str, message: str, evidence: TraceLine | None = None) -> "StepResult":
        result, failure, fix = _FAULTS[fault]
        is_required = self.is_required or self.step not in (TRIGGER, EFFECTS)
        return StepResult(*self[:3], is_required, result, message, evidence, failure, fix)

    def undecided(self, why: str, fix: str = "", evidence: TraceLine | None = None) -> "StepResult":
        return StepResult(*self[:4], "inconclusive", why, evidence, None, fix)

    def lacking(self, gap: Gap, timeline: Timeline) -> "StepResult":
        message = f"The trace cannot tell: {gap.reason.rstrip('.')}."
        return self.undecided(message, evidence=timeline.quote(gap.line))

    def not_applicable(self, conditions: Iterable[str]) -> "StepResult":
        names = listing((f"`{name}`" for name in conditions), "or")
        return StepResult(*self[:3], False, "n/a", f"It applies only where {names} occurs.")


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
    findings: list[StepResult]
    actions: int
    shown_actions: list[ShownAction]  # the first of the actions
    extras: int
    shown_extras: list[ShownAction]  # the first of those
    notes: tuple[str, ...]

    @property
    def group_name(self) -> str:
        return self.scenario.id if self.scenario else self.trace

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
        least = next(n for n in count(1) if reaches(n, len(self.grades), self.pass_rate))
        unfailed = sum(grade.verdict != "fail" for grade in self.grades)
        return "pass" if self.passes >= least else "inconclusive" if unfailed >= least else "fail"


class GradeReport(NamedTuple):
    """The grades of all the traces of one spec."""

    spec: Spec
    grades: Sequence[Grade]
    saved_in: str | None = None  # by `comply run`

    @property
    def groups(self) -> list[Group]:
        grouped: dict[str, list[Grade]] = {}
        for grade in self.grades:
            grouped.setdefault(grade.group_name, []).append(grade)
        return [Group(name, tuple(each), self.spec.pass_rate) for name, each in grouped.items()]

    @property
    def verdict(self) -> Verdict:
        found = {group.verdict for group in self.groups}
        return "fail" if "fail" in found else "inconclusive" if "inconclusive" in found else "pass"


def reaches(part: int, whole: int, share: float) -> bool:
    return not whole or part / whole >= share
