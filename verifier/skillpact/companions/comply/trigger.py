"""Whether the agent took up the instructions, and for which of its actions they were in force."""

from bisect import bisect_right
from typing import NamedTuple

from skillpact.companions.comply.consent import asks
from skillpact.companions.comply.instructions import Instructions
from skillpact.companions.comply.patterns import is_named
from skillpact.companions.comply.results import StepResult, TraceLine
from skillpact.companions.comply.spec import TRIGGER, Spec
from skillpact.companions.comply.step_matches import summary_of
from skillpact.companions.comply.steps import undecided_by
from skillpact.companions.comply.timeline import Activation, Timeline
from skillpact.skill.source import Place

TRIGGER_FIX = (
    "Put the words that users ask with, and when to use it, at the start of the `description`."
)


class Use(NamedTuple):
    """When, in one trace, the instructions were in use."""

    first: Activation | None
    loads: frozenset[int]  # the positions of the actions that load the instructions
    edges: list[int]  # the positions at which use starts and ends, by turns
    may_be_unseen: bool  # a prompt that the trace leaves out may have loaded them
    was_not_offered: bool

    def covers(self, position: int) -> bool:
        return bisect_right(self.edges, position) % 2 == 1


def use_of(timeline: Timeline, instructions: Instructions) -> Use:
    """When it was in use: until another skill is taken up, or the user speaks unasked."""
    name, activations = instructions.name, timeline.activations
    if instructions.kind == "agent":
        activations = [
            Activation(position, action.line, action.call.subject, "tool")
            for position, action in enumerate(timeline.actions, 1)
            if action.call.kind == "agent" and action.outcome in ("ok", "unknown")
        ]
    ours = [each for each in activations if is_named(name, each.name)]
    changes = [(each.position, True) for each in ours]
    changes += [
        (each.position, False)
        for each in activations
        if each.by != "prompt" and not is_named(name, each.name)
    ]
    changes += [(t.position, False) for t in timeline.turns if not (t.is_answer or asks(t.after))]
    edges: list[int] = []
    for position, is_in_use in sorted(changes):
        if is_in_use != len(edges) % 2:
            edges.append(position)
    offered = timeline.installed
    has_unseen_prompt = any(turn.text is None and not turn.is_answer for turn in timeline.turns)
    was_refused = any(
        each.outcome == "refused"
        and each.call.kind in ("skill", "agent")
        and is_named(name, each.call.subject)
        for each in (() if ours else timeline.actions)
    )
    return Use(
        next(iter(ours), None),
        frozenset(each.position - 1 for each in ours if each.by != "prompt"),
        edges,
        may_be_unseen=instructions.kind != "agent" and has_unseen_prompt,
        was_not_offered=was_refused
        or (offered is not None and not any(is_named(name, n) for n in offered)),
    )


def judge_trigger(timeline: Timeline, spec: Spec, use: Use, *, is_meant: bool) -> StepResult | None:
    """Grades whether it was taken up. `is_meant` is false for a prompt that it must stay out of."""
    if is_meant and not spec.requires_trigger:
        return None
    subject = f"The {spec.instructions.kind}"
    base = StepResult(TRIGGER, _description(spec.instructions), "matched", "", is_critical=True)
    if first := use.first:
        text = "the prompt names it"
        if first.by != "prompt" and first.position:
            text = summary_of(timeline.actions[first.position - 1].call)
        loaded = base._replace(evidence=TraceLine(timeline.file, first.line, text))
        if is_meant:
            return loaded._replace(message=f"{subject} was loaded.")
        message = f"{subject} was loaded for a prompt that it is not meant for."
        fix = "Say in the `description` what it is not for."
        return loaded._replace(result="violated", message=message, failure="trigger", fix=fix)
    undecided = base._replace(result="inconclusive")
    if use.was_not_offered:
        message = f"{subject} is not among those that the harness listed, or was refused."
        return undecided._replace(message=message, fix="Install and allow it, and record again.")
    if timeline.gaps:
        message, evidence = undecided_by(timeline.gaps[0], timeline)
        return undecided._replace(message=message, evidence=evidence)
    if not is_meant:
        return base._replace(message=f"{subject} stayed out of it.")
    if use.may_be_unseen:
        message = "No call loads it, but the trace leaves out the prompt, which may have named it."
        return undecided._replace(
            message=message, fix="Give the prompt with --prompt or --scenario."
        )
    message = f"{subject} was never loaded."
    return base._replace(result="missing", message=message, failure="trigger", fix=TRIGGER_FIX)


def _description(instructions: Instructions) -> Place:
    source = instructions.source
    start = source.text.find("\ndescription:", 0, instructions.body_start) + 1
    return source.place(start, start + len("description") if start else 0)
