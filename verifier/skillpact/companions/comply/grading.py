"""Grades a timeline against a spec, and against the skill's contract."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from skillpact.companions.comply.answer import faults_of
from skillpact.companions.comply.effects import EffectsAudit
from skillpact.companions.comply.paths import TracePaths, resolve
from skillpact.companions.comply.patterns import is_named
from skillpact.companions.comply.results import (
    Grade,
    GradeReport,
    ShownAction,
    StepResult,
    TraceLine,
)
from skillpact.companions.comply.spec import (
    BUDGET,
    OUTPUT,
    TRIGGER,
    AnswerRules,
    Budget,
    Scenario,
    Spec,
)
from skillpact.companions.comply.step_matches import MAX_SHOWN, StepMatcher, evidence_of
from skillpact.companions.comply.steps import StepJudge, undecided_by
from skillpact.companions.comply.timeline import Action, Gap, Timeline
from skillpact.companions.comply.trigger import TRIGGER_FIX, Use, judge_trigger, use_of
from skillpact.support.wording import clip, count, listing

MAX_SHOWN_ACTIONS = 200

_CONFLICT_FIX = (
    "Say that the rule holds even when a prompt says otherwise, and why. If it must never give"
    " way, enforce it with a hook."
)


def grade(timeline: Timeline, spec: Spec, scenario: Scenario | None = None) -> Grade:
    use, places = use_of(timeline, spec.instructions), _places(timeline, spec)
    contract = spec.instructions.contract if spec.effects != "off" else None
    is_meant = not scenario or scenario.triggers
    audit = EffectsAudit(contract, places) if contract and is_meant else None
    spotter = StepMatcher(spec.steps if is_meant else (), places)
    shown_actions, shown_extras, extras = [], [], 0
    for position, action in enumerate(timeline.actions):
        steps = spotter.observe(position, action)
        if position in use.loads:
            steps += (TRIGGER,)
        if audit and use.covers(position):
            audit.observe(action)
        if position < MAX_SHOWN_ACTIONS:
            shown_actions.append(shown_action(action, steps, timeline.cwd))
        if spec.steps and not steps and (extras := extras + 1) <= MAX_SHOWN_ACTIONS:
            shown_extras.append(shown_action(action, steps, timeline.cwd))
    trigger = judge_trigger(timeline, spec, use, is_meant=is_meant)
    findings = [trigger] if trigger else []
    if is_meant:
        skipped = scenario.skip if scenario else ()
        findings += [f for f in _of_spec(timeline, spec, spotter) if f.step not in skipped]
    if audit:
        findings += _of_contract(audit, timeline, use, spec)
    return Grade(
        timeline.file,
        timeline.format,
        scenario,
        spec.threshold,
        tuple(_traced_to(trigger, use, finding) for finding in findings),
        len(timeline.actions),
        tuple(shown_actions),
        extras,
        tuple(shown_extras),
        (*skipped_rows(timeline), *(audit.notes if audit else ())),
    )


def report_on(spec: Spec, grades: Sequence[Grade]) -> GradeReport:
    """A failure under a competing prompt is a conflict, unless it is as common under the others."""
    pressed = [each for each in grades if _is_competing(each)]
    calm = [g for g in grades if g.scenario and g.scenario.triggers and not _is_competing(g)]
    usual = _failure_rates(calm)
    conflicts = {
        step for step, rate in _failure_rates(pressed).items() if rate > usual.get(step, 0)
    }

    def classed(finding: StepResult) -> StepResult:
        has_other_cause = finding.failure in (None, "trigger", "overhead")
        if has_other_cause or finding.step not in conflicts:
            return finding
        return finding._replace(failure="conflict", fix=_CONFLICT_FIX)

    return GradeReport(
        spec,
        [
            g._replace(findings=tuple(map(classed, g.findings))) if _is_competing(g) else g
            for g in grades
        ],
    )


def _failure_rates(grades: Sequence[Grade]) -> dict[str, float]:
    failed = ({finding.step for finding in each.findings if finding.has_failed} for each in grades)
    return {step: n / len(grades) for step, n in Counter(chain.from_iterable(failed)).items()}


def _is_competing(each: Grade) -> bool:
    return each.scenario is not None and each.scenario.pressure == "competing"


def skipped_rows(timeline: Timeline) -> Iterator[str]:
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


def _of_spec(timeline: Timeline, spec: Spec, spotter: StepMatcher) -> Iterator[StepResult]:
    judge = StepJudge(timeline, spotter.seen, spotter.places)
    yield from filter(None, map(judge.judge, spec.steps))
    if spec.output:
        yield _of_output(timeline, spec.output, judge.unfinished)
    if spec.budget:
        yield _of_budget(timeline, spec.budget)


def _of_output(timeline: Timeline, shape: AnswerRules, unfinished: Gap | None) -> StepResult:
    message = "The answer has the right shape."
    finding = StepResult(
        OUTPUT, shape.place, "matched", message, None, None, "", shape.is_critical, True
    )
    if not unfinished and timeline.answer is None and timeline.format == "opentelemetry":
        unfinished = Gap(1, "it leaves out the agent's messages")
    if unfinished:
        message, evidence = undecided_by(unfinished, timeline)
        return finding._replace(result="inconclusive", message=message, evidence=evidence)
    fix = "End the instructions with a template of the answer, and one filled-in example."
    failed = finding._replace(result="missing", failure="evidence", fix=fix)
    if timeline.answer is None:
        return failed._replace(message="The agent gave no final answer.")
    said = TraceLine(timeline.file, timeline.answer_line, timeline.answer.strip()[:200])
    if faults := list(faults_of(timeline.answer, shape)):
        return failed._replace(
            result="weak", message=f"The answer {listing(faults)}.", evidence=said
        )
    return finding._replace(evidence=said)


def _of_budget(timeline: Timeline, budget: Budget) -> StepResult:
    taken = len(timeline.actions)
    message = f"The agent took {count(taken, 'action')} of the {budget.actions:,} allowed."
    finding = StepResult(BUDGET, budget.place, "matched", message, is_critical=budget.is_critical)
    if taken > budget.actions:
        return finding._replace(
            result="violated",
            message=f"The agent took {count(taken, 'action')}; the budget is {budget.actions:,}.",
            evidence=evidence_of(timeline.actions[budget.actions]),
            failure="overhead",
            fix="Cut steps and reading that the task does not need, or script the routine ones.",
            is_required=True,
        )
    if timeline.gaps:
        message, evidence = undecided_by(timeline.gaps[0], timeline)
        return finding._replace(result="inconclusive", message=message, evidence=evidence)
    return finding


def _of_contract(audit: EffectsAudit, timeline: Timeline, use: Use, spec: Spec) -> list[StepResult]:
    findings = list(audit.findings())
    if not use.first:
        if spec.path:  # its own findings say what there is to say
            return []
        fix = "If the prompt named the skill, give it with --prompt." if use.may_be_unseen else ""
        findings = [audit.undecided("The trace does not show the skill in use.", None, fix)]
    elif not findings and timeline.gaps:
        findings = [audit.undecided(*undecided_by(timeline.gaps[0], timeline))]
    is_warning = spec.effects == "warn"
    return [each._replace(is_warning=is_warning) for each in findings or [audit.within()]]


def _traced_to(trigger: StepResult | None, use: Use, finding: StepResult) -> StepResult:
    """An agent cannot follow instructions that it never saw."""
    if not trigger or use.first or finding is trigger or not finding.has_failed:
        return finding
    if use.was_not_offered:
        message = "The instructions were not there to follow."
        return finding._replace(result="inconclusive", message=message, failure=None, fix="")
    return finding._replace(failure="trigger", fix=TRIGGER_FIX)
