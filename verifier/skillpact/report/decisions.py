"""A policy's decisions on one skill: as JSON and back, as diagnostics, and for a terminal."""

from collections.abc import Iterator

from skillpact.gate.results import CapabilityRuling, Decisions, PolicyFile, Ruling
from skillpact.report.json_report import Json, place_json, read_place
from skillpact.report.terminal import Cell, Terminal
from skillpact.skill.source import Problem
from skillpact.wording import clip, listing

_STYLES = {"allow": "good", "ask": "warning", "deny": "error"}
_MAX_ROWS = 40


def decisions_json(decisions: Decisions) -> Json:
    return {
        "decision": decisions.cause.decision,
        "decision_worst_case": decisions.worst_cause.decision,
        "cause": _ruling_json(decisions.cause),
        "worst_case_cause": _ruling_json(decisions.worst_cause),
        "capabilities": [each._asdict() for each in decisions.capabilities],
        "entries": [_ruling_json(ruling) for ruling in decisions.rulings],
    }


def read_decisions(data: Json) -> Decisions:
    return Decisions(
        _read_ruling(data["cause"]),
        _read_ruling(data["worst_case_cause"]),
        tuple(
            CapabilityRuling(*(each[key] for key in CapabilityRuling._fields))
            for each in data["capabilities"]
        ),
        tuple(map(_read_ruling, data["entries"])),
    )


def policy_file_json(policy: PolicyFile) -> Json:
    return {
        "file": policy.file,
        "sha256": policy.digest,
        "errors": [problem_json(problem) for problem in policy.errors],
        "warnings": [problem_json(problem) for problem in policy.warnings],
    }


def read_policy_file(data: Json) -> PolicyFile:
    errors, warnings = (
        tuple(Problem(each["message"], "", read_place(each)) for each in data[key])
        for key in ("errors", "warnings")
    )
    return PolicyFile(data["file"], data["sha256"], errors, warnings)


def problem_json(problem: Problem) -> Json:
    return {"message": problem.text, **place_json(problem.place)}


def denials(decisions: Decisions) -> Iterator[Problem]:
    for ruling in decisions.rulings:
        if ruling.decision == "deny" and ruling.place:
            rule = ruling.rule_place
            fix = f"Change the skill, or the policy in {rule.file}:{rule.line}." if rule else ""
            yield Problem(ruling.reason, fix, ruling.place)


def headline(decisions: Decisions) -> str:
    return both(decisions.cause.decision, decisions.worst_cause.decision)


def both(usual: str, worst: str) -> str:
    return usual if usual == worst else f"{usual}, and {worst} in the worst case"


def strictest_first(decisions: Decisions) -> list[Ruling]:
    return sorted(decisions.rulings, key=lambda ruling: -list(_STYLES).index(ruling.decision))


def decision_cell(decision: str) -> Cell:
    return decision, _STYLES[decision]


def rulings_text(decisions: Decisions, terminal: Terminal) -> Iterator[str]:
    rulings = strictest_first(decisions)
    rows = [
        [decision_cell(ruling.decision), (sentence(ruling), "")] for ruling in rulings[:_MAX_ROWS]
    ]
    yield from terminal.table(rows, "  ")
    if len(rulings) > len(rows):
        yield f"  And {len(rulings) - len(rows):,} more, in the JSON."


def capabilities_text(decisions: Decisions, terminal: Terminal) -> Iterator[str]:
    """Only where they differ, since otherwise the skill's decision says it all."""
    by_outcome: dict[str, list[str]] = {}
    for name, usual, worst in decisions.capabilities:
        by_outcome.setdefault(both(usual, worst), []).append(name)
    for outcome, names in by_outcome.items() if len(by_outcome) > 1 else ():
        yield f"  {terminal.paint(f'For {listing(names)}: {outcome}.')}"


def sentence(ruling: Ruling) -> str:
    return ruling.reason + (f" Only when: {clip(ruling.when, 80)}" if ruling.when else "")


def _ruling_json(ruling: Ruling) -> Json:
    data: Json = {
        "decision": ruling.decision,
        "reason": ruling.reason,
        "rule": ruling.rule,
        "effect": ruling.effect,
        "entry": ruling.entry,
    }
    if ruling.when is not None:
        data["when"] = ruling.when
    for key, place in (("at", ruling.place), ("rule_at", ruling.rule_place)):
        if place:
            data[key] = place_json(place)
    return data


def _read_ruling(data: Json) -> Ruling:
    place, rule_place = (
        read_place(data[key]) if key in data else None for key in ("at", "rule_at")
    )
    rule, effect, entry, when = map(data.get, ("rule", "effect", "entry", "when"))
    return Ruling(data["decision"], data["reason"], rule, effect, entry, when, place, rule_place)
