"""Whether the agent took up the instructions, and for which of its actions they were in force."""

from bisect import bisect_right
from typing import NamedTuple

from skillpact.companions.comply.consent import asks
from skillpact.companions.comply.instructions import Instructions
from skillpact.companions.comply.patterns import is_named
from skillpact.companions.comply.results import TRIGGER_FIX, StepResult
from skillpact.companions.comply.spec import TRIGGER, Spec
from skillpact.companions.comply.timeline import Activation, Timeline


class Use(NamedTuple):
    """When, in one trace, the instructions were in use."""

    first: Activation | None
    loads: frozenset[int]  # the positions of the actions that load the instructions
    edges: list[int]  # the positions at which use starts and ends, by turns
    may_be_unseen: bool  # a prompt that the trace leaves out may have loaded them
    was_not_offered: bool

    def covers(self, position: int) -> bool:
        return bisect_right(self.edges, position) % 2 == 1

    def blame(self, finding: StepResult) -> StepResult:
        """An agent cannot follow instructions that it never saw."""
        if self.first or not finding.has_failed:
            return finding
        if self.was_not_offered:
            return finding.undecided("The instructions were not there to follow.")
        return finding._replace(failure="trigger", fix=TRIGGER_FIX)


def use_of(timeline: Timeline, instructions: Instructions) -> Use:
    """When it was in use: until another skill is taken up, or the user speaks unasked."""
    name, is_agent = instructions.name, instructions.kind == "agent"
    activations = _delegations(timeline) if is_agent else timeline.activations
    ours = [each for each in activations if is_named(name, each.name)]
    return Use(
        next(iter(ours), None),
        frozenset(each.position - 1 for each in ours if each.by != "prompt"),
        _edges(timeline, activations, name),
        not is_agent and any(turn.text is None and not turn.is_answer for turn in timeline.turns),
        not ours and _was_withheld(timeline, name),
    )


def _delegations(timeline: Timeline) -> list[Activation]:
    return [
        Activation(position, action.line, action.call.subject, "tool")
        for position, action in enumerate(timeline.actions, 1)
        if action.call.kind == "agent" and action.outcome in ("ok", "unknown")
    ]


def _edges(timeline: Timeline, activations: list[Activation], name: str) -> list[int]:
    loads = ((each, is_named(name, each.name)) for each in activations)
    changes = [(each.position, ours) for each, ours in loads if ours or each.by != "prompt"]
    changes += [(t.position, False) for t in timeline.turns if not (t.is_answer or asks(t.after))]
    edges: list[int] = []
    for position, is_in_use in sorted(changes):
        if is_in_use != len(edges) % 2:
            edges.append(position)
    return edges


def _was_withheld(timeline: Timeline, name: str) -> bool:
    offered = timeline.installed
    refused = (action.call for action in timeline.actions if action.outcome == "refused")
    is_refused = any(c.kind in ("skill", "agent") and is_named(name, c.subject) for c in refused)
    return is_refused or (offered is not None and not any(is_named(name, n) for n in offered))


def judge_trigger(timeline: Timeline, spec: Spec, use: Use, *, is_meant: bool) -> StepResult:
    """`is_meant` is false for a prompt that the instructions must stay out of."""
    source, subject = spec.instructions.source, f"The {spec.instructions.kind}"
    start = source.text.find("\ndescription:", 0, spec.instructions.body_start) + 1
    base = StepResult(TRIGGER, source.place(start, start and start + len("description")), True)
    if first := use.first:
        is_by_call = first.by != "prompt" and first.position
        call = timeline.actions[first.position - 1].evidence.text if is_by_call else None
        evidence = timeline.quote(first.line, call or "the prompt names it")
        if is_meant:
            return base.matched(f"{subject} was loaded.", evidence)
        message = f"{subject} was loaded for a prompt that it is not meant for."
        return base.failed("loaded", message, evidence)
    if use.was_not_offered:
        message = f"{subject} is not among those that the harness listed, or was refused."
        return base.undecided(message, "Install and allow it, and record again.")
    if timeline.gaps:
        return base.lacking(timeline.gaps[0], timeline)
    if not is_meant:
        return base.matched(f"{subject} stayed out of it.")
    if use.may_be_unseen:
        message = "No call loads it, but the trace leaves out the prompt, which may have named it."
        return base.undecided(message, "Give the prompt with --prompt or --scenario.")
    return base.failed("unloaded", f"{subject} was never loaded.")
