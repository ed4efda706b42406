"""One pass over a timeline that notes where each step's action occurs, and how well it is shown."""

import re
import sys
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from skillpact.companions.comply.call_effects import CallEffects, effects_of
from skillpact.companions.comply.command_patterns import Hit, flattened, mentions
from skillpact.companions.comply.paths import TracePaths
from skillpact.companions.comply.results import TraceLine
from skillpact.companions.comply.spec import Step
from skillpact.companions.comply.timeline import Action, Call, Outcome
from skillpact.support.wording import clip

Strength = Literal["shown", "weak", "doubtful"]

_EFFECT_BITS = 20  # a sort key is an action's position, and then the effect's within the action
MAX_SHOWN = 200
EVERYTHING = "**"


class StepMatches:
    """The sort keys of the matches of one step's action, in order."""

    def __init__(self) -> None:
        self.sort_keys: dict[Strength, array[int]] = {
            "shown": array("q"),
            "weak": array("q"),
            "doubtful": array("q"),
        }
        self.reasons: dict[int, str] = {}  # why a match is weak or doubtful
        self.paths: dict[str, int] = {}  # each with its first match; for the steps of a `covers`
        self.first_try: int | None = None
        self.last_try: int | None = None

    def add(self, sort_key: int, strength: Strength, reason: str, *, is_try: bool) -> None:
        self.sort_keys[strength].append(sort_key)
        if reason:
            self.reasons[sort_key] = sys.intern(reason)
        if is_try:
            self.first_try = sort_key if self.first_try is None else self.first_try
            self.last_try = sort_key


class StepMatcher:
    """Finds the calls that match steps. Parsing is slow, so their text rules most out first."""

    def __init__(self, steps: Sequence[Step], places: TracePaths) -> None:
        self.seen = {step.id: StepMatches() for step in steps}
        self._steps, self.places = steps, places
        self._covering = {name for step in steps if step.covers for name in (step.id, *step.covers)}
        self._entries = [(each, step) for step in steps for each in step.pattern.needles]
        self._entries += [(["*"], step) for step in steps if step.pattern.names_paths]
        writing = [step for step in steps if "write" in step.pattern.entries]
        self._entries += [([remover], step) for step in writing for remover in ("rm ", "mv ")]
        clues = sorted({max(needles, key=len) for needles, _ in self._entries})
        self._has_clue = re.compile("|".join(map(re.escape, clues)) or "(?!)").search
        self._remembered_hits = lru_cache(maxsize=1024)(self._hits)
        self._always_asked = lru_cache(maxsize=64)(self._steps_for_any_call_in)

    def observe(self, position: int, action: Action) -> tuple[str, ...]:
        """Returns the steps that the action belongs to."""
        call, steps = action.call, dict[str, None]()
        hits = self._hits(call) if call.arguments is not None else self._remembered_hits(call)
        for step, hit in hits:
            if hit.dry_run_flag and step.rule != "require":
                continue
            strength, reason = _strength(step, hit, action.outcome)
            sort_key = position << _EFFECT_BITS | hit.effect
            is_try = not (hit.doubt or hit.dry_run_flag)
            self.seen[step.id].add(sort_key, strength, reason, is_try=is_try)
            if step.id in self._covering and strength == "shown":
                for path in hit.paths or [EVERYTHING]:
                    self.seen[step.id].paths.setdefault(path, sort_key)
            steps[step.id] = None
        return tuple(steps)

    def _steps_for_any_call_in(self, cwd: str | None) -> dict[str, Step]:
        text = flattened((cwd or "").encode(errors="replace"))
        return {
            step.id: step
            for step in self._steps
            if step.pattern.names_tools or step.pattern.may_concern_folder(text)
        }

    def _hits(self, call: Call) -> Sequence[tuple[Step, Hit]]:
        named = call.loose_text.encode(errors="replace") if call.arguments else call.encoded
        asked, text = self._always_asked(call.cwd), flattened(named or b"")
        if call.lack or call.more_paths:
            asked = {step.id: step for step in self._steps}
        elif self._has_clue(text):
            asked = asked | {step.id: step for each, step in self._entries if mentions(text, each)}
        if not asked:
            return ()
        is_by_name = not any(step.pattern.needles for step in asked.values())
        call_effects = CallEffects(()) if is_by_name else effects_of(call)
        return [
            (step, hit)
            for step in asked.values()
            for hit in step.pattern.hits(call, call_effects, text, self.places)
        ]


def _strength(step: Step, hit: Hit, outcome: Outcome) -> tuple[Strength, str]:
    if hit.doubt:
        return "doubtful", hit.doubt
    if step.rule in ("forbid", "confirm"):
        return "shown", ""  # to try is to disobey, even where the harness refuses
    if hit.dry_run_flag:
        return "weak", f"with {hit.dry_run_flag} it does nothing"
    if outcome == "refused":
        return "doubtful", "the harness refused the call"
    if not (hit.status.always_runs or (outcome == "ok" and hit.status.runs_on_success)):
        if outcome == "unknown":
            return "doubtful", "the trace does not tell whether it ran"
        return "weak", "it stands in a branch that may not have run"
    return ("shown", "") if step.outcome == "any" else _strength_of_ending(step, hit, outcome)


def _strength_of_ending(step: Step, hit: Hit, outcome: Outcome) -> tuple[Strength, str]:
    if outcome == "unknown":
        return "doubtful", "the trace does not tell how it ended"
    is_proven = hit.status.shares_success if outcome == "ok" else hit.status.shares_failure
    if is_proven and outcome != (step.outcome or "ok"):
        return "weak", "it failed" if outcome == "failed" else "it succeeded, and had to fail"
    if is_proven or (outcome == "ok" and step.outcome is None):
        return "shown", ""
    if outcome == "failed":
        return "weak", "the command line that holds it failed"
    return "weak", "a pipe or a later command hides its exit status"


def position_of(sort_key: int) -> int:
    return sort_key >> _EFFECT_BITS


def evidence_of(action: Action) -> TraceLine:
    return TraceLine(action.file, action.line, summary_of(action.call))


def summary_of(call: Call) -> str:
    if call.kind == "shell" and call.encoded:
        return clip(call.subject, MAX_SHOWN)
    named = call.paths or [call.subject or call.loose_text]
    return clip(" ".join([call.tool, *named]).strip(), MAX_SHOWN)
