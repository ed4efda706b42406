"""`skillpact policy-check`: the command to decide skills against a policy: allow, ask or deny."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from functools import partial

from skillpact.arguments import policy_options
from skillpact.arguments.common import add_format
from skillpact.gate.decisions import decisions_of
from skillpact.gate.results import Decisions
from skillpact.policy.composition import SetDecision, verdicts_on
from skillpact.policy.decision import CapabilityDecision, SkillDecision, Verdict, strictest_of
from skillpact.report import decisions as shown
from skillpact.report.composition import compositions_json, path_json, path_text, union_json
from skillpact.report.console import Console
from skillpact.report.json_forms import Json
from skillpact.report.json_report import DECISIONS
from skillpact.report.safe_text import as_json
from skillpact.report.terminal import Terminal
from skillpact.skill.loader import Skill
from skillpact.support.wording import count


def add_arguments(parser: ArgumentParser) -> None:
    policy_options.add_skills_and_policy(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    report = partial(_report, console, policy_options.is_one_skill(arguments))
    return policy_options.with_decisions(arguments, console, report)


def _report(console: Console, is_one: bool, skills: dict[str, Skill], decided: SetDecision) -> int:
    policy = decided.policy
    placed = {
        name: decisions_of(
            skill,
            policy,
            skills[name].contract_path,
            list(verdicts_on(name, decided.paths, policy)) if is_one else (),
        )
        for name, skill in decided.skills.items()
    }
    rows = [_skill_json(skill, placed[name]) for name, skill in decided.skills.items()]
    cause, worst = decided.causes()
    data: Json = {"ok": worst.decision != "deny"}
    if is_one:
        data |= rows[0]
    else:
        data |= {"decision": cause.decision, "decision_worst_case": worst.decision}
        data |= {"skills": rows, "union": union_json(decided.members)}
    data |= {
        "compositions": compositions_json(decided),
        "paths": [path_json(path) for path in decided.paths],
        "warnings": policy_options.warnings_json(policy),
    }
    if console.format == "json" and not is_one:
        console.lines(_json_with_a_line_for_each_skill(data))
        return 0 if data["ok"] else 1
    return console.result(data, partial(_text, decided, placed))


def _json_with_a_line_for_each_skill(data: Json) -> Iterator[str]:
    """Python indents JSON more slowly than we decide."""
    others = as_json({key: value for key, value in data.items() if key != "skills"}, indent=2)
    yield others.removesuffix("\n}") + ',\n  "skills": ['
    yield ",\n".join(f"    {as_json(skill)}" for skill in data["skills"])
    yield "  ]\n}"


def _skill_json(skill: SkillDecision, placed: Decisions) -> Json:
    capabilities = () if skill.is_barred else skill.capabilities
    return {
        "skill": skill.name,
        **DECISIONS.write(placed),
        "reason": placed.cause.reason,
        "capabilities": [_capability_json(each) for each in capabilities],
    }


def _capability_json(decided: CapabilityDecision) -> Json:
    by_effect: dict[tuple[str | None, str | None], list[Verdict]] = {}
    for verdict in (*decided.verdicts, decided.cause):
        if verdict.effect or verdict.decision != "allow":
            by_effect.setdefault((verdict.effect, verdict.when), []).append(verdict)
    rows = [(strictest_of(verdicts), when) for (_, when), verdicts in by_effect.items()]
    return {
        "capability": decided.capability.id,
        "decision": decided.decision,
        "decision_worst_case": decided.decision_worst_case,
        "effects": [_effect_json(verdict) for verdict, when in rows if when is None],
        "conditional": [
            {**_effect_json(verdict), "when": when} for verdict, when in rows if when is not None
        ],
    }


def _effect_json(verdict: Verdict) -> Json:
    return {
        "effect": verdict.effect or "destructive",
        "decision": verdict.decision,
        "why": verdict.why,
        "rule": verdict.rule,
        "entry": verdict.entry if verdict.effect else None,
    }


def _text(
    decided: SetDecision, placed: Mapping[str, Decisions], terminal: Terminal
) -> Iterator[str]:
    paint, policy = terminal.paint, decided.policy
    yield from policy_options.problems_text("warning", policy.warnings, terminal)
    for name, decisions in placed.items():
        yield from policy_options.problems_text("error", list(shown.denials(decisions)), terminal)
        style = shown.decision_cell(decisions.worst_cause.decision)[1]
        yield f"{paint(name, 'strong')}: {paint(shown.headline(decisions), style)}"
        objections = tuple(each for each in decisions.rulings if each.decision != "allow")
        listed = decisions if len(placed) == 1 else decisions._replace(rulings=objections)
        yield from shown.rulings_text(listed, terminal)
        yield from shown.capabilities_text(listed, terminal)
        yield ""
    for path in decided.paths:
        yield from path_text(path, policy.compositions.get(path.id, "no rule"), terminal)
    cause, worst = decided.causes()
    subject = (
        next(iter(placed)) if len(placed) == 1 else f"the set of {count(len(placed), 'skill')}"
    )
    outcome = shown.both(cause.decision, worst.decision)
    yield terminal.verdict(worst.decision != "deny", f"the decision on {subject} is {outcome}")
