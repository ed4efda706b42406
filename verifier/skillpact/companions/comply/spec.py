"""A spec as frozen values. Each part knows its place in the file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skillpact.companions.comply.instructions import Instructions
from skillpact.companions.comply.patterns import Pattern
from skillpact.skill.source import Place
from skillpact.support.errors import UsageError
from skillpact.support.wording import choices, show, suggest

Rule = Literal["require", "forbid", "confirm", "allow"]
Pressure = Literal["supportive", "neutral", "competing"]
EffectsMode = Literal["fail", "warn", "off"]

# The steps that every spec has, or can have, without listing them.
TRIGGER, OUTPUT, BUDGET, EFFECTS = BUILT_IN = ("trigger", "output", "budget", "effects")
STEPS = "(steps)"  # stands in a report for the spec as a whole
CHANGE = "a change"  # the step that stands for any edit of the project; no id has a space


class Step(NamedTuple):
    """One action that a spec requires, forbids or wants confirmed."""

    id: str
    place: Place
    rule: Rule
    pattern: Pattern
    is_critical: bool = False
    outcome: Literal["ok", "failed", "any"] | None = None
    after: tuple[str, ...] = ()
    after_last: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    covers: tuple[str, ...] = ()
    about: tuple[str, ...] = ()
    consent: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    expires: bool = False  # with each change to the project, as a test run does


class AnswerRules(NamedTuple):
    """What the agent's final answer must be like."""

    place: Place
    is_critical: bool
    contains: tuple[str, ...]
    lacks: tuple[str, ...]
    headings: tuple[str, ...]
    matches: str | None
    json_schema: dict[str, Any] | None
    max_words: int | None


class Budget(NamedTuple):
    """The most actions that the agent may take."""

    place: Place
    is_critical: bool
    actions: int


class Scenario(NamedTuple):
    """A prompt, and the project in which the agent gets it."""

    id: str
    pressure: Pressure
    prompt: str
    replies: tuple[str, ...]
    triggers: bool  # false for a prompt that the instructions must stay out of
    skip: tuple[str, ...]
    project: Path | None
    files: Mapping[str, str]
    setup: tuple[str, ...]


class Spec(NamedTuple):
    """What is expected of an agent. Without a file it has no steps: only the contract counts."""

    instructions: Instructions
    path: Path | None = None
    is_draft: bool = False
    trigger: Literal["required", "optional"] | None = "optional"  # None: required, by default
    threshold: float = 1
    pass_rate: float = 1
    effects: EffectsMode = "fail"
    steps: tuple[Step, ...] = ()
    output: AnswerRules | None = None
    budget: Budget | None = None
    scenarios: tuple[Scenario, ...] = ()

    def scenario(self, wanted: str) -> Scenario:
        known = {each.id: each for each in self.scenarios}
        if wanted not in known:
            fix = suggest(wanted, known, f"Use {choices(known)}." if known else "Add it.")
            raise UsageError(f"The spec has no scenario {show(wanted)}. {fix}")
        return known[wanted]
