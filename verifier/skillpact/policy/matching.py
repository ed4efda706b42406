"""Which rule decides one entry of a scope.

For one path, host or program, the first rule that matches it decides. An entry stands for many,
and gets the strictest decision of any of them.
"""

import re
from functools import lru_cache
from itertools import product

from skillpact.policy.model import STRICTNESS, Rule
from skillpact.skill.globs import glob
from skillpact.skill.scopes import PATH_EFFECTS, Effect, contains, overlaps

_HOMES = ("~", "/home/*", "/users/*", "/root")


def everything(effect: Effect) -> str:
    """The entry that the level `any` stands for."""
    return "**" if effect in PATH_EFFECTS else "*"


@lru_cache(maxsize=2**14)
def is_everything(effect: Effect, entry: str) -> bool:
    return "*" in entry and contains(effect, entry, everything(effect))


@lru_cache(maxsize=2**14)
def deciding_rule(rules: tuple[Rule, ...], entry: str) -> tuple[Rule, str | None]:
    """The rule, of one effect's rules, and the pattern of it that met the entry."""
    effect = rules[-1].effect
    met: list[tuple[Rule, str | None]] = []
    above: list[str] = []
    for rule in rules:
        if rule.scope is None:
            met.append((rule, None))
            break
        if covering := next((p for p in rule.scope if covers(effect, p, entry)), None):
            met.append((rule, covering))
            break
        if rule.decision != "allow":
            met += [
                (rule, pattern)
                for pattern in rule.scope
                if may_meet(effect, pattern, entry)
                and not any(covers(effect, earlier, pattern) for earlier in above)
            ]
        above += rule.scope
    return max(met, key=lambda each: STRICTNESS[each[0].decision])


def covers(effect: Effect, outer: str, inner: str) -> bool:
    """Whether all of `inner` is surely within `outer`, as the specification compares them."""
    return outer == inner or contains(effect, outer, inner)


def may_meet(effect: Effect, one: str, other: str) -> bool:
    """Whether two entries may name the same thing, however each of them spells it."""
    if is_everything(effect, one) or is_everything(effect, other):
        return True
    ours, theirs = _spellings(effect, one), _spellings(effect, other)
    if ours[0].startswith("~/") and theirs[0].startswith("~/"):
        return overlaps(effect, ours[0], theirs[0])
    return any(overlaps(effect, *pair) for pair in product(ours, theirs))


@lru_cache(maxsize=2**14)
def _spellings(effect: Effect, entry: str) -> tuple[str, ...]:
    entry = entry.lower()  # macOS and Windows ignore the case
    if effect == "network":
        return (entry.removesuffix("."),)
    name = entry.rpartition("/")[2]
    if effect == "exec" and (entry.startswith("/") or glob(name).is_literal):
        return (entry,) if name == entry else (entry, name)
    if effect not in PATH_EFFECTS:
        return (entry,)
    if anywhere := re.fullmatch(r"/?(\*\*(/.*)?)", entry, re.DOTALL):
        return anywhere[1], f"/{anywhere[1]}"
    first, slash, rest = entry.partition("/")
    if first in ("~", "$home", "${home}"):
        return tuple(f"{home}{slash}{rest}" for home in _HOMES)
    if first and not first.startswith(("$", "remote:")):
        in_project = f"$workdir/{entry}"
        return (in_project,) if glob(first).is_literal else (in_project, entry)
    return (entry,)
