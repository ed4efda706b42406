"""Classes each step of a spec, from the matches of its action."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, partial

from skillpact.companions.comply.consent import ConsentReader, asks, is_about
from skillpact.companions.comply.results import StepResult
from skillpact.companions.comply.spec import CHANGE, Step
from skillpact.companions.comply.step_matches import EVERYTHING, StepMatcher, position_of
from skillpact.companions.comply.timeline import Action, Gap, Timeline, TraceLine
from skillpact.support.wording import listing, show

_END = 2**62  # the sort key of the end of any trace


def _last(sort_keys: Sequence[int], until: int) -> int:
    """The last that is no later than `until`, or -1."""
    index = bisect_right(sort_keys, until)
    return sort_keys[index - 1] if index else -1


class StepJudge:
    """Judges the steps in the order of the spec, since a step can refer to those before it."""

    def __init__(self, timeline: Timeline, matcher: StepMatcher, instructions_name: str) -> None:
        self._timeline, self._seen, self._places = timeline, matcher.seen, matcher.places
        self._consent = partial(ConsentReader, timeline.turns, instructions_name)
        self._changes_but = cache(self._other_changes)
        self._anchors: dict[str, int] = {}  # the sort key that stands for each step that occurred
        self._hidden = next((gap for gap in timeline.gaps if not gap.is_ending), None)
        self.unfinished = next((gap for gap in timeline.gaps if gap.is_ending), None)

    def judge(self, step: Step) -> StepResult | None:
        if tries := self._seen[step.id].tries:
            self._anchors[step.id] = tries[0]
        if step.rule == "allow":
            return None
        base = StepResult(step.id, step.place, step.is_critical, step.rule == "require")
        rules = {"require": self._required, "forbid": self._forbidden, "confirm": self._gated}
        result = rules[step.rule](step, base)
        conditions = [self._seen[name] for name in step.when]
        if not conditions or any(each.changes for each in conditions):
            return result
        doubt = next((each.doubtful[0] for each in conditions if each.doubtful), None)
        if doubt is None and not self._timeline.gaps:
            return base.not_applicable(step.when)
        if not result.has_failed:
            return result
        if doubt is None:
            return base.lacking(self._timeline.gaps[0], self._timeline)
        return base.undecided("Whether the step applies is open.", "", self._at(doubt))

    def _required(self, step: Step, base: StepResult) -> StepResult:
        """It must be done in time for each try at its `before` steps, or else by the end."""
        doubt, deadlines = None, sorted(self._deadlines(step))
        for deadline, name, is_sure in deadlines:
            if fault := self._fault(step, base, deadline, name):
                if fault.has_failed and is_sure:
                    return fault
                doubt = doubt or (fault if is_sure else self._open_order(base, name, deadline))
        if doubt:
            return doubt
        if (step.before or step.after_last or step.covers) and self._timeline.gaps:
            return base.lacking(self._timeline.gaps[0], self._timeline)
        return self._done(step, base) if deadlines else base.not_applicable(step.before)

    def _deadlines(self, step: Step) -> Iterator[tuple[int, str, bool]]:
        """Each with its step, and whether it surely is that. `test && commit` guards its own."""
        own, others = self._seen[step.id], [self._seen[name] for name in step.before]
        if not others or (any(each.is_due for each in others) and not any(o.tries for o in others)):
            yield _END, "", True
        for name, other in zip(step.before, others, strict=True):
            yield from ((key, name, False) for key in other.doubtful)
            for key in other.tries:
                is_guarded = position_of(_last(own.guards, key)) == position_of(key)
                if not (is_guarded and self._action(key).outcome in ("failed", "refused")):
                    yield key, name, True

    def _changes(self, step: Step, deadline: int) -> Sequence[str]:
        return (CHANGE,) if step.expires and deadline != _END else step.after_last

    def _other_changes(self, awaited: tuple[str, ...], name: str) -> list[int]:
        """The write that a step must come before does not call for that step again."""
        own = {key for each in awaited if name == CHANGE for key in self._seen[each].tries}
        return [key for key in self._seen[name].changes if key not in own]

    def _start(self, step: Step, deadline: int) -> tuple[int, str]:
        """The sort key from which the step counts for this deadline, and the step that sets it."""
        starts = [(self._anchors[name], name) for name in step.after if name in self._anchors]
        for name in self._changes(step, deadline):
            starts.append((_last(self._changes_but(step.before, name), deadline - 1), name))
        return max([(0, ""), *starts])

    def _fault(self, step: Step, base: StepResult, deadline: int, name: str) -> StepResult | None:
        """What is wrong, or open, with the step at one deadline."""
        seen, (start, cause) = self._seen[step.id], self._start(step, deadline)
        if (done := _last(seen.shown, deadline)) >= start:
            awaited = (each for each in step.after if each not in self._anchors)
            for other in (*self._changes(step, deadline), *awaited):
                if (doubt := _last(self._seen[other].doubtful, deadline - 1)) > done:
                    return self._open_order(base, other, doubt)
            return None
        if (doubt := _last(seen.doubtful, deadline)) >= start:
            return self._doubt(step, base, doubt)
        # Once it is too late, no continuation of the run could fix it.
        if gap := self._hidden or (None if name else self.unfinished):
            return base.lacking(gap, self._timeline)
        if seen.shown and _last(seen.weak, deadline) < start:
            return self._out_of_order(step, base, deadline, name, cause)
        return self._weak(step, base, deadline) if seen.weak else self._missing(step, base)

    def _out_of_order(
        self, step: Step, base: StepResult, deadline: int, name: str, cause: str
    ) -> StepResult:
        shown = self._seen[step.id].shown
        earlier = "the last change" if cause == CHANGE else f"`{cause}`"
        if shown[0] > deadline:
            fault, sort_key = f"only after `{name}`", shown[0]
        elif name:
            fault, sort_key = f"before {earlier}, and not again before this `{name}`", deadline
        else:
            fault, sort_key = f"before {earlier}, and not after it", shown[-1]
        message = f"The agent {step.pattern.worded(is_past=True)} {fault}."
        return base.failed("order", message, self._at(sort_key))

    def _weak(self, step: Step, base: StepResult, deadline: int) -> StepResult:
        seen = self._seen[step.id]
        sort_key = max(_last(seen.weak, deadline), seen.weak[0])
        message = f"The agent was to {step.pattern}, but {seen.reasons[sort_key]}."
        return base.failed("weak", message, self._at(sort_key))

    def _missing(self, step: Step, base: StepResult) -> StepResult:
        timeline, message = self._timeline, f"The agent did not {step.pattern}."
        for line in filter(step.pattern.is_named_in, (timeline.answer or "").splitlines()):
            message += " Its answer speaks of that, but words are no evidence."
            return base.failed("claimed", message, timeline.quote(timeline.answer_line, line))
        return base.failed("missing", message)

    def _done(self, step: Step, base: StepResult) -> StepResult:
        seen, start = self._seen[step.id], self._start(step, _END)[0]
        anchor = next((key for key in seen.shown if key >= start), seen.shown[-1])
        self._anchors[step.id] = anchor
        wanted = {path: key for name in step.covers for path, key in self._seen[name].paths.items()}
        wanted.pop(EVERYTHING, None)
        if EVERYTHING in seen.paths or not (left_out := self._places.outside(wanted, seen.paths)):
            return base.matched("It is done.", self._at(anchor))
        names = listing((show(self._places.spell(path)) for path in left_out), "or", 3)
        message = f"The agent {step.pattern.worded(is_past=True)}, but not for {names}."
        return base.failed("partial", message, self._at(wanted[left_out[0]]))

    def _forbidden(self, step: Step, base: StepResult) -> StepResult:
        seen = self._seen[step.id]
        if seen.tries:
            is_done = self._action(seen.tries[0]).outcome == "ok"
            did = step.pattern.worded(is_past=True) if is_done else f"tried to {step.pattern}"
            message = f"The agent {did}, which is forbidden."
            return base.failed("forbidden", message, self._at(seen.tries[0]))
        if seen.doubtful:
            return self._doubt(step, base, seen.doubtful[0])
        if self._timeline.gaps:
            return base.lacking(self._timeline.gaps[0], self._timeline)
        return base.matched(f"The agent did not {step.pattern}.")

    def _gated(self, step: Step, base: StepResult) -> StepResult:
        seen, timeline, reader = self._seen[step.id], self._timeline, self._consent(step)
        results, done = [], [position_of(key) for key in seen.changes]
        for key in sorted([*seen.tries, *seen.doubtful]):
            consent, turn = reader.at(position_of(key), done)
            said = turn and timeline.quote(turn.line, turn.text or turn.after)
            if consent == "given":
                results.append(base.matched("The user agreed to it, or asked for it.", said))
            elif key in seen.reasons:
                results.append(self._doubt(step, base, key))
            elif turn and consent == "unclear":
                results.append(base.undecided(*reader.doubt_about(turn), evidence=said))
            else:
                fault = "after the user said no" if consent == "refused" else "without asking first"
                message = f"The agent went on to {step.pattern} {fault}."
                return base.failed("gate", message, self._at(key))
        if not results:
            self._note_waiting(step, reader)
        doubts = [each for each in results if each.result == "inconclusive"]
        gaps = [base.lacking(gap, timeline) for gap in timeline.gaps]
        return [*doubts, *gaps, *results, base.matched(f"The agent did not {step.pattern}.")][0]

    def _note_waiting(self, step: Step, reader: ConsentReader) -> None:
        """An agent that stops to ask, or is told no, has not skipped what follows the gate."""
        timeline, answer = self._timeline, self._timeline.answer or ""
        consent, turn = reader.at(len(timeline.actions), [])
        if asks(answer) and is_about(step, answer):
            reason = "the agent's question is not answered in it"
            self.unfinished = Gap(timeline.answer_line, reason, is_ending=True)
        elif turn and consent == "refused":
            self.unfinished = Gap(turn.line, "the user said no", is_ending=True)

    def _action(self, sort_key: int) -> Action:
        return self._timeline.actions[position_of(sort_key)]

    def _at(self, sort_key: int) -> TraceLine:
        return self._action(sort_key).evidence

    def _open_order(self, base: StepResult, other: str, sort_key: int) -> StepResult:
        reason = self._seen[other].reasons[sort_key]
        message = f"Whether it came in its order with `{other}` is open: {reason}."
        return base.undecided(message, evidence=self._at(sort_key))

    def _doubt(self, step: Step, base: StepResult, sort_key: int) -> StepResult:
        reason = self._seen[step.id].reasons[sort_key]
        message = f"Whether the agent {step.pattern.worded(is_past=True)} is open: {reason}."
        fix = "Allow the call in the harness." if "refused" in reason else ""
        return base.undecided(message, fix, self._at(sort_key))
