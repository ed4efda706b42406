"""One pass over a timeline that notes where each step's action occurs, and how well it is shown."""

import re
import sys
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from skillpact.analysis.shell import Status
from skillpact.companions.comply.call_effects import CallEffects, effects_of
from skillpact.companions.comply.command_patterns import Hit, flattened, mentions
from skillpact.companions.comply.paths import TracePaths
from skillpact.companions.comply.patterns import Pattern
from skillpact.companions.comply.spec import CHANGE, Step
from skillpact.companions.comply.timeline import Action, Call, Outcome

Strength = Literal["shown", "weak", "doubtful"]

_EFFECT_BITS = 20  # a sort key is an action's position, and then the effect's within the action
_NO_CHANGE = ["**/.git/**", "**/*.log"]
EVERYTHING = "**"


class StepMatches:
    """The sort keys of the matches of one step's action, in order."""

    def __init__(self, step: Step) -> None:
        self.is_due = step.rule == "require"
        self.shown, self.weak, self.doubtful = array("q"), array("q"), array("q")
        self.tries = array("q")  # it was surely asked for, however it ended
        self.changes = array("q")  # the tries that may have had their effect
        self.guards = array("q")  # the tries whose failure stops the rest of their line
        self.reasons: dict[int, str] = {}  # why a match is weak or doubtful
        self.paths: dict[str, int] = {}  # each with its first match; for the steps of a `covers`

    def add(self, key: int, strength: Strength, reason: str, hit: Hit, action: Action) -> None:
        {"shown": self.shown, "weak": self.weak, "doubtful": self.doubtful}[strength].append(key)
        if reason:
            self.reasons[key] = sys.intern(reason)
        if hit.doubt or hit.dry_run_flag:
            return
        self.tries.append(key)
        if hit.status.shares_success:
            self.guards.append(key)
        if not action.did_nothing:
            self.changes.append(key)


class StepMatcher:
    """Finds the calls that match steps. Parsing is slow, so their text rules most out first."""

    def __init__(self, steps: Sequence[Step], places: TracePaths, *, is_plain: bool) -> None:
        steps = [*steps, *_change_step(steps)]
        self.seen = {step.id: StepMatches(step) for step in steps}
        self._steps, self.places, self._is_plain = steps, places, is_plain
        self._covering = {name for step in steps if step.covers for name in (step.id, *step.covers)}
        self._clues = [(each, step) for step in steps for each in step.pattern.clues]
        longest = sorted({max(needles, key=len) for needles, _ in self._clues})
        self._has_clue = re.compile("|".join(map(re.escape, longest)) or "(?!)").search
        self._remembered_hits = lru_cache(maxsize=1024)(self._hits)
        self._always_asked = lru_cache(maxsize=64)(self._steps_for_any_call_in)

    def observe(self, position: int, action: Action) -> tuple[str, ...]:
        """Returns the steps that the action belongs to."""
        call, steps = action.call, dict[str, None]()
        hits = self._hits(call) if call.arguments is not None else self._remembered_hits(call)
        for step, found in hits:
            hit = self._in_project(found) if step.rule == "allow" else found
            if hit.dry_run_flag and step.rule != "require":
                continue
            sort_key = position << _EFFECT_BITS | hit.effect
            strength, reason = self._strength(step, hit, action)
            self.seen[step.id].add(sort_key, strength, reason, hit, action)
            if step.id in self._covering and strength == "shown" and not action.did_nothing:
                for path in hit.paths or [EVERYTHING]:
                    self.seen[step.id].paths.setdefault(path, sort_key)
            steps[step.id] = None
        return tuple(name for name in steps if name != CHANGE)

    def _in_project(self, hit: Hit) -> Hit:
        """A commit in a scratch repository calls for none of the project's checks."""
        is_away = hit.cwd and self.places.workdir and self.places.spell(hit.cwd).startswith("$TMP")
        return hit._replace(doubt="it ran in a temporary folder") if is_away else hit

    def _steps_for_any_call_in(self, cwd: str | None) -> dict[str, Step]:
        text = flattened((cwd or "").encode(errors="replace"))
        return {step.id: step for step in self._steps if step.pattern.may_concern_folder(text)}

    def _hits(self, call: Call) -> Sequence[tuple[Step, Hit]]:
        named = call.loose_text.encode(errors="replace") if call.arguments else call.encoded
        asked, text = self._always_asked(call.cwd), flattened(named or b"")
        if call.lack or call.more_paths:
            asked = {step.id: step for step in self._steps}
        elif self._has_clue(text):
            asked = asked | {step.id: step for each, step in self._clues if mentions(text, each)}
        needs_effects = any(step.pattern.needles for step in asked.values())
        found = effects_of(call) if needs_effects else CallEffects(())
        hits = ((s, s.pattern.hits(call, found, text, self.places)) for s in asked.values())
        return [(step, hit) for step, each in hits for hit in each]

    def _strength(self, step: Step, hit: Hit, action: Action) -> tuple[Strength, str]:
        outcome, status = action.outcome, hit.status
        if hit.doubt:
            return "doubtful", hit.doubt
        if step.rule != "require":
            return "shown", ""  # to try is to disobey, even where the harness refuses
        if hit.dry_run_flag:
            return "weak", f"with {hit.dry_run_flag} it does nothing"
        if outcome == "refused":
            return "doubtful", "the harness refused the call"
        if outcome == "unknown":
            # A log of commands seldom has their exit statuses.
            if status.always_runs and (step.outcome == "any" if step.outcome else self._is_plain):
                return "shown", ""
            return "doubtful", "the trace does not tell how it ended"
        if not (status.always_runs or (outcome == "ok" and status.runs_on_success)):
            return "weak", "it stands in a branch that may not have run"
        return ("shown", "") if step.outcome == "any" else _strength_of_ending(step, status, action)


def _strength_of_ending(step: Step, status: Status, action: Action) -> tuple[Strength, str]:
    is_ok = action.outcome == "ok"
    own: Outcome = action.outcome
    if not (status.shares_success if is_ok else status.shares_failure):
        if status.shares_success:
            return "weak", "the command line that holds it failed"
        own = action.printed if effects_of(action.call).has_one_hidden_status else "unknown"
    if own == (step.outcome or "ok") or (own == "unknown" and is_ok and not step.outcome):
        return "shown", ""
    if own == "unknown":
        return "doubtful", "a pipe or a later command hides its exit status"
    return "weak", "it failed" if own == "failed" else "it succeeded, and had to fail"


def _change_step(steps: Sequence[Step]) -> list[Step]:
    """Any write to the project, if a step needs to know of those."""
    pattern = Pattern({"write": ["$WORKDIR/**"]}, {}, Pattern({"write": _NO_CHANGE}, {}))
    return [Step(CHANGE, step.place, "allow", pattern) for step in steps if step.expires][:1]


def position_of(sort_key: int) -> int:
    return sort_key >> _EFFECT_BITS
