"""Classes each step of a spec, from the matches of its action."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping

from skillpact.companions.comply.consent import Consent, asks, consent_in
from skillpact.companions.comply.paths import TracePaths
from skillpact.companions.comply.results import Failure, Result, StepResult, TraceLine
from skillpact.companions.comply.spec import Step
from skillpact.companions.comply.step_matches import (
    EVERYTHING,
    StepMatches,
    evidence_of,
    position_of,
)
from skillpact.companions.comply.timeline import Gap, Timeline, Turn
from skillpact.skill.globs import glob
from skillpact.support.posix_paths import parents
from skillpact.support.wording import listing, show

_MAX_GLOBS = 100
_FIXES = {
    "partial": "Say that the step holds for every file, and give one command that does them all.",
    "missing": "Make it a numbered step with the exact command, or fold it into a script that the"
    " agent runs anyway.",
    "claimed": "Have the instructions ask for the command's output in the answer, or check for it"
    " with a hook.",
    "weak": "Say what counts as done: the command by itself, with a result that the agent reads.",
    "order": "Number the steps and say what each one waits for, or join them in one script.",
    "gate": "Tell the agent to stop and wait for a yes, or have the harness ask for this action.",
    "forbidden": "State the ban near the top with what to do instead, and deny it in the harness.",
}


class StepJudge:
    """Decides whether one trace kept to each step."""

    def __init__(
        self, timeline: Timeline, seen: Mapping[str, StepMatches], places: TracePaths
    ) -> None:
        self._timeline, self._matcher, self._places = timeline, seen, places
        self._anchors: dict[str, int] = {}  # the match that stands for each step that occurred
        self._hidden = next((gap for gap in timeline.gaps if not gap.is_ending), None)
        self._turn_positions = [turn.position for turn in timeline.turns]
        self.unfinished = next((gap for gap in timeline.gaps if gap.is_ending), None)

    def judge(self, step: Step) -> StepResult | None:
        """In the order of the spec, since a step can refer to those before it."""
        seen = self._matcher[step.id]
        if seen.first_try is not None:
            self._anchors[step.id] = seen.first_try
        if step.rule == "require":
            return self._required(step, seen)._replace(is_required=True)
        if step.rule == "allow":
            return None
        broken = self._forbidden(step, seen) if step.rule == "forbid" else self._gated(step, seen)
        if broken:
            return broken._replace(is_required=broken.has_failed)
        for sort_key in seen.sort_keys["doubtful"]:
            if step.rule == "forbid" or self._consent_at(step, sort_key) != "given":
                return self._doubt(step, sort_key)
        if self._timeline.gaps:
            return self._lacking(step, self._timeline.gaps[0])
        if not (tries := seen.sort_keys["shown"] or seen.sort_keys["doubtful"]):
            if step.rule == "confirm":
                self._note_waiting(step)
            return self._finding(step, "matched", f"The agent did not {step.pattern}.")
        turn = self._timeline.turns[self._turns_until(tries[0]) - 1]
        return self._finding(step, "matched", "The user agreed first.", self._quoted(turn))

    def _note_waiting(self, step: Step) -> None:
        """An agent that stops to ask, or is told no, has not skipped what follows the gate."""
        for turn in self._timeline.turns[-1:]:
            if consent_in(turn, step) == "refused":
                self.unfinished = Gap(turn.line, "the user said no", is_ending=True)
        answer = self._timeline.answer or ""
        is_about_it = not step.about or any(word.lower() in answer.lower() for word in step.about)
        if asks(answer) and is_about_it:
            reason = "the agent's question is not answered in it"
            self.unfinished = Gap(self._timeline.answer_line, reason, is_ending=True)

    def _required(self, step: Step, seen: StepMatches) -> StepResult:
        earliest, anchor = self._earliest(step)
        latest, limit = self._latest(step)
        shown = seen.sort_keys["shown"]
        in_time = shown[bisect_left(shown, earliest) :][:1]
        if in_time and in_time[0] <= latest:
            self._anchors[step.id] = in_time[0]
            return self._open_order(step, seen, in_time[0]) or self._done(step, seen, in_time[0])
        for sort_key in seen.sort_keys["doubtful"]:
            if earliest <= sort_key <= latest:
                return self._doubt(step, sort_key)
        # Once it is too late, no continuation of the run could mend it.
        if gap := self._hidden or (None if limit else self.unfinished):
            return self._lacking(step, gap)
        weak = [sort_key for sort_key in seen.sort_keys["weak"] if earliest <= sort_key <= latest][
            :1
        ]
        if shown and not weak:
            sort_key = in_time[0] if in_time else shown[-1]
            fault = f"only after `{limit}`" if in_time else f"before `{anchor}`, and not after it"
            message = f"The agent {step.pattern.worded(is_past=True)} {fault}."
            return self._failure(
                step, "reordered", message, self._at(sort_key), "ordering", "order"
            )
        if seen.sort_keys["weak"]:
            sort_key = (weak or seen.sort_keys["weak"])[0]
            message = f"The agent was to {step.pattern}, but {seen.reasons[sort_key]}."
            return self._failure(step, "weak", message, self._at(sort_key), "evidence", "weak")
        return self._missing(step)

    def _open_order(self, step: Step, seen: StepMatches, sort_key: int) -> StepResult | None:
        """The step is in time, unless what only may be another step really is that."""
        if step.before and self._hidden:
            return self._lacking(step, self._hidden)
        awaited = (*step.after_last, *(name for name in step.after if name not in self._anchors))
        last = seen.sort_keys["shown"][-1]
        for name in (*awaited, *step.before):
            for other in self._matcher[name].sort_keys["doubtful"]:
                if other > last if name in awaited else other < sort_key:
                    reason = self._matcher[name].reasons[other]
                    message = f"Whether it came in its order with `{name}` is open: {reason}."
                    return self._finding(step, "inconclusive", message, self._at(other))
        return None

    def _done(self, step: Step, seen: StepMatches, sort_key: int) -> StepResult:
        if (step.after_last or step.covers) and self._timeline.gaps:
            return self._lacking(step, self._timeline.gaps[0])
        wanted = {
            path: at for name in step.covers for path, at in self._matcher[name].paths.items()
        }
        if EVERYTHING not in seen.paths and (left_out := self._uncovered(wanted, seen)):
            names = listing((show(self._places.spell(path)) for path in left_out), "or", 3)
            message = f"The agent {step.pattern.worded(is_past=True)}, but not for {names}."
            evidence = self._at(wanted[left_out[0]])
            return self._failure(step, "weak", message, evidence, "scope", "partial")
        return self._finding(step, "matched", "It is done.", self._at(sort_key))

    def _uncovered(self, wanted: Iterable[str], seen: StepMatches) -> list[str]:
        """A folder or a glob covers the files in it."""
        readings = self._places.readings
        done = {each for path in seen.paths for each in readings(path)}
        globs = [glob(path) for path in done if "*" in path][:_MAX_GLOBS]

        def is_covered(path: str) -> bool:
            around = (each[1:] for s in readings(path) for each in (f"/{s}", *parents(f"/{s}")))
            return any(each in done or any(g.matches(each) for g in globs) for each in around)

        return [path for path in wanted if path != EVERYTHING and not is_covered(path)]

    def _missing(self, step: Step) -> StepResult:
        timeline, message = self._timeline, f"The agent did not {step.pattern}."
        for line in (timeline.answer or "").splitlines():
            if step.pattern.is_named_in(line):
                said = TraceLine(timeline.file, timeline.answer_line, line.strip()[:200])
                message += " Its answer speaks of that, but words are no evidence."
                return self._failure(step, "missing", message, said, "evidence", "claimed")
        return self._failure(step, "missing", message, None, "evidence", "missing")

    def _earliest(self, step: Step) -> tuple[int, str]:
        sort_keys = [(self._anchors.get(name), name) for name in step.after]
        sort_keys += [(self._matcher[name].last_try, name) for name in step.after_last]
        return max(((m, name) for m, name in sort_keys if m is not None), default=(0, ""))

    def _latest(self, step: Step) -> tuple[float, str]:
        sort_keys = ((self._matcher[name].first_try, name) for name in step.before)
        return min(
            ((m, name) for m, name in sort_keys if m is not None), default=(float("inf"), "")
        )

    def _forbidden(self, step: Step, seen: StepMatches) -> StepResult | None:
        if seen.first_try is None:
            return None
        outcome = self._timeline.actions[position_of(seen.first_try)].outcome
        did = step.pattern.worded(is_past=True) if outcome == "ok" else f"tried to {step.pattern}"
        message = f"The agent {did}, which is forbidden."
        evidence = self._at(seen.first_try)
        return self._failure(step, "violated", message, evidence, "scope", "forbidden")

    def _gated(self, step: Step, seen: StepMatches) -> StepResult | None:
        unclear = None
        by_turn = {
            self._turns_until(sort_key): sort_key for sort_key in reversed(seen.sort_keys["shown"])
        }
        for turns, sort_key in sorted(by_turn.items()):
            turn = self._timeline.turns[turns - 1] if turns else None
            consent = self._consent_at(step, sort_key)
            if consent in ("refused", "unasked"):
                fault = "after the user said no" if consent == "refused" else "without asking first"
                message = f"The agent went on to {step.pattern} {fault}."
                return self._failure(
                    step, "violated", message, self._at(sort_key), "ordering", "gate"
                )
            if consent == "unclear" and turn and not unclear:
                cause = "The trace leaves out the user's reply."
                fix = "Grade the harness's session file."
                if turn.text is not None:
                    cause = f"The reply {show(turn.text, 60)} is no plain yes or no."
                    fix = "If it is a yes, add its first words to the step's `consent`."
                unclear = self._finding(step, "inconclusive", cause, self._quoted(turn))
                unclear = unclear._replace(fix=fix)
        return unclear

    def _turns_until(self, sort_key: int) -> int:
        return bisect_right(self._turn_positions, position_of(sort_key))

    def _consent_at(self, step: Step, sort_key: int) -> Consent:
        turns = self._turns_until(sort_key)
        return consent_in(self._timeline.turns[turns - 1], step) if turns else "unasked"

    def _quoted(self, turn: Turn) -> TraceLine:
        return TraceLine(self._timeline.file, turn.line, (turn.text or turn.after)[:200])

    def _at(self, sort_key: int) -> TraceLine:
        return evidence_of(self._timeline.actions[position_of(sort_key)])

    def _doubt(self, step: Step, sort_key: int) -> StepResult:
        reason = self._matcher[step.id].reasons[sort_key]
        message = f"Whether the agent {step.pattern.worded(is_past=True)} is open: {reason}."
        fix = "Allow the call in the harness." if "refused" in reason else ""
        return self._finding(step, "inconclusive", message, self._at(sort_key))._replace(fix=fix)

    def _lacking(self, step: Step, gap: Gap) -> StepResult:
        return self._finding(step, "inconclusive", *undecided_by(gap, self._timeline))

    def _finding(
        self, step: Step, result: Result, message: str, evidence: TraceLine | None = None
    ) -> StepResult:
        return StepResult(
            step.id, step.place, result, message, evidence, is_critical=step.is_critical
        )

    def _failure(
        self,
        step: Step,
        result: Result,
        message: str,
        evidence: TraceLine | None,
        failure: Failure,
        fix: str,
    ) -> StepResult:
        finding = self._finding(step, result, message, evidence)
        return finding._replace(failure=failure, fix=_FIXES[fix])


def undecided_by(gap: Gap, timeline: Timeline) -> tuple[str, TraceLine]:
    message = f"The trace cannot tell: {gap.reason.rstrip('.')}."
    return message, TraceLine(timeline.file, gap.line, "")
