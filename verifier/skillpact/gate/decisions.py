"""A policy's verdicts with their places in the files, as every report shows them."""

from collections.abc import Sequence
from functools import cache

from skillpact.gate.results import CapabilityOutcome, Decisions, EntryDecision
from skillpact.policy.decision import SkillDecision, Verdict, strictest_of
from skillpact.policy.model import Policy
from skillpact.skill.source import Place


def decisions_of(
    skill: SkillDecision, policy: Policy, file: str, shared: Sequence[Verdict] = ()
) -> Decisions:
    """`file` stands for a contract that is missing. `shared` is what the skill's company adds."""

    @cache
    def entry_decision(verdict: Verdict) -> EntryDecision:
        place = rule_place = None
        if verdict.decision == "deny":  # finding a place costs more than deciding
            place = verdict.place or (
                skill.contract.place(*verdict.at) if skill.contract else Place(file)
            )
            rule_place = policy.document.place(verdict.rule_at) if verdict.rule_at else None
        return EntryDecision(
            verdict.decision,
            verdict.why,
            verdict.rule,
            verdict.effect,
            verdict.entry if verdict.effect else None,
            verdict.when,
            place,
            rule_place,
        )

    capabilities = () if skill.is_barred else skill.capabilities
    verdicts = [skill.cause] if skill.is_barred or not skill.contract else [*skill.permissions]
    verdicts += [verdict for each in capabilities for verdict in (*each.verdicts, each.cause)]
    distinct: dict[str, Verdict] = {}
    for verdict in (*verdicts, *shared):
        if verdict.effect or verdict.decision != "allow":
            distinct.setdefault(f"{verdict.effect} {verdict.why}", verdict)
    return Decisions(
        cause=entry_decision(strictest_of([skill.cause, *shared])),
        worst_cause=entry_decision(strictest_of([skill.worst_cause, *shared])),
        capabilities=tuple(
            CapabilityOutcome(each.capability.id, each.decision, each.decision_worst_case)
            for each in capabilities
        ),
        rulings=tuple(map(entry_decision, distinct.values())),
    )
