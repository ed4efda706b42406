"""A policy's decisions on one skill: as problems, and for a terminal."""

from collections.abc import Iterator

from skillpact.gate.results import Decisions, EntryDecision
from skillpact.report.terminal import Cell, Terminal
from skillpact.skill.source import Problem
from skillpact.support.wording import clip, listing

_STYLES = {"allow": "good", "ask": "warning", "deny": "error"}
_MAX_ROWS = 40


def denials(decisions: Decisions) -> Iterator[Problem]:
    for entry in decisions.rulings:
        if entry.decision == "deny" and entry.place:
            rule = entry.rule_place
            fix = f"Change the skill, or the policy in {rule.file}:{rule.line}." if rule else ""
            yield Problem(entry.reason, fix, entry.place)


def headline(decisions: Decisions) -> str:
    return both(decisions.cause.decision, decisions.worst_cause.decision)


def both(usual: str, worst: str) -> str:
    return usual if usual == worst else f"{usual}, and {worst} in the worst case"


def strictest_first(decisions: Decisions) -> list[EntryDecision]:
    return sorted(decisions.rulings, key=lambda entry: -list(_STYLES).index(entry.decision))


def decision_cell(decision: str) -> Cell:
    return decision, _STYLES[decision]


def rulings_text(decisions: Decisions, terminal: Terminal) -> Iterator[str]:
    rulings = strictest_first(decisions)
    rows = [[decision_cell(entry.decision), (sentence(entry), "")] for entry in rulings[:_MAX_ROWS]]
    yield from terminal.table(rows, "  ")
    if len(rulings) > len(rows):
        yield f"  And {len(rulings) - len(rows):,} more, in the JSON."


def capabilities_text(decisions: Decisions, terminal: Terminal) -> Iterator[str]:
    """Lists the capabilities' decisions, if they differ from one another."""
    by_outcome: dict[str, list[str]] = {}
    for name, usual, worst in decisions.capabilities:
        by_outcome.setdefault(both(usual, worst), []).append(name)
    for outcome, names in by_outcome.items() if len(by_outcome) > 1 else ():
        yield f"  {terminal.paint(f'For {listing(names)}: {outcome}.')}"


def sentence(entry: EntryDecision) -> str:
    return entry.reason + (f" Only when: {clip(entry.when, 80)}" if entry.when else "")
