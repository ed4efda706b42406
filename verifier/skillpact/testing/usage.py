"""Sets what a skill declares beside what all of its cases were seen to do."""

from collections.abc import Iterator, Sequence

from skillpact.audit.case_audit import OBSERVABLE
from skillpact.environment.paths import covers
from skillpact.skill.contract import Contract
from skillpact.skill.scopes import Effect, Reach
from skillpact.skill.source import CodedProblem
from skillpact.support.wording import listing
from skillpact.testing.results import CaseResult, EffectUse

_MAX_TARGETS = 30
# Only a scope that is far wider than a skill's work matches one of these.
_UNRELATED: dict[Effect, tuple[str, ...]] = {
    "read": ("~/.unrelated/file", "/unrelated/file"),
    "write": ("~/.unrelated/file", "/unrelated/file"),
    "network": ("unrelated.com", "unrelated.org", "unrelated.net", "unrelated.io"),
    "exec": ("unrelated",),
    "spend": ("unrelated",),
    "send": ("unrelated",),
}


def effect_table(contract: Contract, cases: Sequence[CaseResult]) -> tuple[EffectUse, ...]:
    rows = []
    for effect in OBSERVABLE:
        seen = [case.seen[effect] for case in cases if effect in case.seen]
        observed = dict.fromkeys(target for each in seen for target in each.targets)
        undeclared = dict.fromkeys(
            v.target for c in cases for v in c.violations if v.effect == effect
        )
        reach, exercised = contract.reach(effect), {e for each in seen for e in each.entries}
        unexercised = [entry for entry in reach.entries if entry not in exercised]
        if reach.is_unlimited:
            unexercised = [] if observed else ["any"]
        shown = (tuple(targets)[:_MAX_TARGETS] for targets in (observed, undeclared))
        rows.append(EffectUse(effect, next(shown), next(shown), tuple(unexercised)))
    return tuple(rows)


def check_scope_widths(contract: Contract, table: Sequence[EffectUse]) -> Iterator[CodedProblem]:
    for row in table:
        permission = contract.permissions[row.effect]
        wide = [n for n, entry in enumerate(permission.scope) if is_wide(row.effect, entry)]
        if permission.level == "any" or (permission.level == "scoped" and wide):
            at = (
                *permission.at,
                *(("level",) if permission.level == "any" else ("scope", wide[0])),
            )
            seen = f"only {listing(row.observed, limit=5)}" if row.observed else "nothing"
            message = (
                f"The {row.effect} permission covers nearly everything, but the tests used {seen}."
            )
            fix = "Narrow it to what the skill needs."
            yield CodedProblem("X_SCOPE_WIDE", contract.problem(at, message, fix))


def is_wide(effect: Effect, entry: str) -> bool:
    reach = Reach(effect, (entry,))
    return any(covers(reach, target) for target in _UNRELATED[effect])
