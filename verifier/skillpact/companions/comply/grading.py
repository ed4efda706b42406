"""Grades a timeline against a spec, and against the skill's contract."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from skillpact.companions.comply.answer import judge_answer
from skillpact.companions.comply.effects import EffectsAudit
from skillpact.companions.comply.paths import TracePaths, resolve
from skillpact.companions.comply.patterns import is_named
from skillpact.companions.comply.results import Grade, GradeReport, ShownAction, StepResult
from skillpact.companions.comply.spec import BUDGET, STEPS, TRIGGER, Budget, Scenario, Spec
from skillpact.companions.comply.step_matches import StepMatcher
from skillpact.companions.comply.steps import StepJudge
from skillpact.companions.comply.timeline import MAX_SHOWN, PLAIN, Action, Timeline
from skillpact.companions.comply.trigger import Use, judge_trigger, use_of
from skillpact.skill.source import Place
from skillpact.support.wording import clip, count, listing

MAX_SHOWN_ACTIONS = 200

_NO_CONFLICT = (None, "trigger", "overhead")
_CONFLICT_FIX = "Say that the rule holds whatever a prompt says, or enforce it with a hook."


def grade(timeline: Timeline, spec: Spec, scenario: Scenario | None = None) -> Grade:
    is_meant = not scenario or scenario.triggers
    if not is_meant:  # only that the instructions stay out of it is graded
        spec = Spec(spec.instructions, trigger="required", effects="off")
    use, places = use_of(timeline, spec.instructions), _places(timeline, spec)
    matcher = StepMatcher(spec.steps, places, is_plain=timeline.format == PLAIN)
    contract = spec.instructions.contract if spec.effects != "off" else None
    audit = contract and EffectsAudit(contract, places)
    seen = _observe(timeline, use, matcher, audit)
    findings = _of_spec(timeline, spec, matcher, scenario.skip if scenario else ())
    findings += _of_contract(audit, timeline, use, spec) if audit else ()
    if spec.trigger != "optional":
        trigger = judge_trigger(timeline, spec, use, is_meant=is_meant)
        findings = [trigger, *map(use.blame, findings)]
    notes = (*notes_on(timeline), *(audit.notes if audit else ()))
    return Grade(timeline.file, timeline.format, scenario, spec.threshold, findings, *seen, notes)


def _observe(
    timeline: Timeline, use: Use, matcher: StepMatcher, audit: EffectsAudit | None
) -> tuple[int, list[ShownAction], int, list[ShownAction]]:
    """The one pass over the actions. Returns their number and the first, and so for extra ones."""
    shown, extra, extras = [], [], 0
    for position, action in enumerate(timeline.actions):
        steps = matcher.observe(position, action) + (TRIGGER,) * (position in use.loads)
        if audit and use.covers(position):
            audit.observe(action)
        if position < MAX_SHOWN_ACTIONS:
            shown.append(shown_action(action, steps, timeline.cwd))
        if matcher.seen and not steps and (extras := extras + 1) <= MAX_SHOWN_ACTIONS:
            extra.append(shown_action(action, steps, timeline.cwd))
    return len(timeline.actions), shown, extras, extra


def report_on(spec: Spec, grades: Sequence[Grade]) -> GradeReport:
    """A failure under a competing prompt is a conflict, unless it is as common under the others."""
    runs = [(g, g.scenario.pressure) for g in grades if g.scenario and g.scenario.triggers]
    pressed = [each for each, pressure in runs if pressure == "competing"]
    usual = _failure_rates([each for each, pressure in runs if pressure != "competing"])
    conflicts = {
        name for name, rate in _failure_rates(pressed).items() if rate > usual.get(name, 0)
    }

    def classed(finding: StepResult) -> StepResult:
        is_conflict = finding.step in conflicts and finding.failure not in _NO_CONFLICT
        return finding._replace(failure="conflict", fix=_CONFLICT_FIX) if is_conflict else finding

    for each in pressed:
        each.findings[:] = map(classed, each.findings)
    return GradeReport(spec, grades)


def _failure_rates(grades: Sequence[Grade]) -> dict[str, float]:
    failed = ({finding.step for finding in each.findings if finding.has_failed} for each in grades)
    return {step: n / len(grades) for step, n in Counter(chain.from_iterable(failed)).items()}


def notes_on(timeline: Timeline) -> Iterator[str]:
    if timeline.format == PLAIN:
        yield "Weaker evidence: no harness recorded this timeline, so it may leave actions out."
    skipped = [count(timeline.unknown_rows, "unknown row")] if timeline.unknown_rows else []
    if skipped := skipped + ["a cut last line"] * timeline.has_cut_line:
        yield f"Skipped {listing(skipped)}."


def _places(timeline: Timeline, spec: Spec) -> TracePaths:
    name = spec.instructions.name
    folders = (each.folder for each in timeline.activations if is_named(name, each.name))
    return TracePaths(
        timeline.cwd and resolve(timeline.cwd, None),
        name if spec.instructions.kind == "skill" else None,
        tuple(dict.fromkeys(resolve(folder, None) for folder in folders if folder))[:8],
    )


def shown_action(action: Action, steps: tuple[str, ...], cwd: str | None) -> ShownAction:
    paths = " ".join(path.removeprefix(f"{cwd}/") for path in action.call.paths)
    text = clip(paths or action.call.subject or action.call.loose_text, MAX_SHOWN)
    return ShownAction(action.line, action.agent, action.call.tool, text, action.outcome, steps)


def _of_spec(
    timeline: Timeline, spec: Spec, matcher: StepMatcher, skipped: Sequence[str]
) -> list[StepResult]:
    judge = StepJudge(timeline, matcher, spec.instructions.name)
    found = [*map(judge.judge, spec.steps)]
    found.append(spec.output and judge_answer(timeline, spec.output, judge.unfinished))
    found.append(spec.budget and _of_budget(timeline, spec.budget))
    findings = [each for each in found if each and each.step not in skipped]
    return findings + _of_emptiness(spec, findings)


def _of_emptiness(spec: Spec, findings: Sequence[StepResult]) -> list[StepResult]:
    """A spec that could not have failed the trace does not pass it either."""
    if not spec.path:
        return []
    base = StepResult(STEPS, Place(spec.path.as_posix(), 1, 1), is_critical=True)
    if spec.is_draft and not (spec.output or any(step.rule == "require" for step in spec.steps)):
        message = "This draft requires nothing, so it would pass an agent that did nothing."
        return [base.undecided(message, "Add a `require` step, or delete `draft: true`.")]
    if spec.trigger == "required" or any(spec.threshold or each.is_critical for each in findings):
        return []
    fix = "Add a step. To test only that the instructions are loaded, say `trigger: required`."
    return [base.undecided("This spec can fail nothing that the agent does.", fix)]


def _of_budget(timeline: Timeline, budget: Budget) -> StepResult:
    base, taken = StepResult(BUDGET, budget.place, budget.is_critical), len(timeline.actions)
    message = f"The agent took {count(taken, 'action')}; the budget is {budget.actions:,}."
    if taken > budget.actions:
        return base.failed("budget", message, timeline.actions[budget.actions].evidence)
    return base.lacking(timeline.gaps[0], timeline) if timeline.gaps else base.matched(message)


def _of_contract(audit: EffectsAudit, timeline: Timeline, use: Use, spec: Spec) -> list[StepResult]:
    findings, base = list(audit.findings()), audit.base
    if not use.first:
        if spec.path:  # its own findings say what there is to say
            return []
        fix = "If the prompt named the skill, give it with --prompt." if use.may_be_unseen else ""
        findings = [base.undecided("The trace does not show the skill in use.", fix)]
    findings = findings or [base.lacking(gap, timeline) for gap in timeline.gaps[:1]]
    findings = findings or [base.matched("The agent kept within the contract.")]
    return [each._replace(is_warning=spec.effects == "warn") for each in findings]
