"""What a set of skills can do together, as JSON and for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import islice

from skillpact.policy.composition import DangerousPath, SetDecision, SkillInSet
from skillpact.policy.entries import action, permitted
from skillpact.policy.matching import everything
from skillpact.report.json_forms import Json
from skillpact.report.terminal import Terminal
from skillpact.skill.scopes import EFFECTS, Effect
from skillpact.support.wording import listing

_MAX_HOLDERS = 8


def union_json(members: Sequence[SkillInSet]) -> Json:
    entries: dict[Effect, dict[str, None]] = {effect: {} for effect in EFFECTS}
    owners: dict[Effect, dict[str, None]] = {effect: {} for effect in EFFECTS}
    for member in members:
        for each in permitted(member.contract) if member.contract else ():
            entries[each.effect][each.entry] = owners[each.effect][member.name] = None
    return {
        effect: {
            "level": "any" if everything(effect) in scope else "scoped",
            "scope": [entry for entry in scope if entry != everything(effect)],
            "from": list(owners[effect]),
        }
        for effect, scope in entries.items()
        if scope
    }


def path_json(path: DangerousPath) -> Json:
    return {
        "id": path.id,
        "severity": path.hazard.severity,
        "cross_skill": path.is_cross_skill,
        "sources": {role: list(holders) for role, holders in path.sources.items()},
        "message": path.hazard.message,
        "fix": path.hazard.fix,
    }


def compositions_json(decided: SetDecision) -> list[Json]:
    """The paths that the policy names."""
    named = decided.policy.compositions
    return [
        {"path": path.id, "decision": named[path.id]}
        | {key: path_json(path)[key] for key in ("sources", "message", "fix")}
        for path in decided.paths
        if path.id in named
    ]


def path_text(path: DangerousPath, label: str, terminal: Terminal) -> Iterator[str]:
    paint, style = terminal.paint, "error" if label in ("high", "deny") else "warning"
    yield f"{paint(f'{path.id}[{label}]', style)}: {paint(path.hazard.message, 'strong')}"
    for holders in path.sources.values():
        for name, entries in islice(holders.items(), _MAX_HOLDERS):
            may = listing((action(each.effect, each.entry) for each in entries), limit=3)
            yield f"  {paint(name)} {paint(f'may {may}' if entries else 'is not trusted')}"
        if len(holders) > _MAX_HOLDERS:
            yield f"  and {len(holders) - _MAX_HOLDERS:,} more like these"
    yield f"{paint('  = fix:', 'frame')} {paint(path.hazard.fix)}"
    yield ""
