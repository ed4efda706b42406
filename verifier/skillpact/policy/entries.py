"""The entries that a contract declares, one at a time. The level `any` is an entry too."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from skillpact.policy.matching import everything
from skillpact.skill.contract import Capability, Contract
from skillpact.skill.scopes import EFFECTS, VERBS, Effect
from skillpact.skill.strict_json import Pointer
from skillpact.support.wording import show

MAX_CHARACTERS = 20_000  # of a contract's distinct entries: each is compared with each pattern

_ANY = {"network": "any host", "exec": "any program", "send": "anyone"}


class Declared(NamedTuple):
    """One entry of one effect, and its place in the contract."""

    effect: Effect
    entry: str
    at: Pointer
    when: str | None = None  # of a conditional effect


def permitted(contract: Contract) -> Iterator[Declared]:
    for effect in EFFECTS:
        if contract.permissions[effect].level in ("scoped", "any"):
            yield from _entries(contract, effect, (), ())


def used(contract: Contract, capability: Capability) -> Iterator[Declared]:
    for effect in capability.effects:
        at = (*capability.at, "effect_scopes", effect)
        yield from _entries(contract, effect, capability.effect_scopes.get(effect, ()), at)
    for each in capability.conditional_effects:
        when = contract.document.value(each.at).get("when", "")
        yield from _entries(contract, each.effect, each.scope, (*each.at, "scope"), when)


def is_too_large(contract: Contract) -> bool:
    return sum(map(len, set().union(*contract.scopes))) > MAX_CHARACTERS


@lru_cache(maxsize=4096)
def action(effect: Effect, entry: str) -> str:
    """Such as `run "git"`."""
    return f"{VERBS[effect]} {object_of(effect, entry)}"


def object_of(effect: Effect, entry: str) -> str:
    return _ANY.get(effect, "anything") if entry == everything(effect) else show(entry)


def _entries(
    contract: Contract, effect: Effect, own: tuple[str, ...], at: Pointer, when: str | None = None
) -> list[Declared]:
    """A scope of its own, or else the skill's. An effect with neither counts as unlimited."""
    permission = contract.permissions[effect]
    if not own and permission.level == "scoped":
        own, at = permission.scope, (*permission.at, "scope")
    if not own:
        return [Declared(effect, everything(effect), (*permission.at, "level"), when)]
    return [Declared(effect, entry, (*at, index), when) for index, entry in enumerate(own)]
