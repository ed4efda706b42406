"""Changes to what the skill, and each of its capabilities, may touch."""

from collections.abc import Iterator

from skillpact.diff.change import Change, Direction, direction
from skillpact.skill.contract import Capability, Contract
from skillpact.skill.scopes import EFFECTS, VERBS, Effect, Reach, uncovered
from skillpact.skill.strict_json import Pointer
from skillpact.support.wording import listing, show

_CONFIRMATIONS = {"each": 2, "session": 1}
_MEANINGFUL_KEYS = ("entry", "dry_run", "mcp_annotations", "idempotent")

_Difference = tuple[Direction, Pointer, str]


def compare_scopes(old: Contract, new: Contract) -> Iterator[Change]:
    for effect in EFFECTS:
        before, after, at = old.reach(effect), new.reach(effect), new.permissions[effect].at
        gained, lost = _beyond(after, before), _beyond(before, after)
        if gained.is_unlimited:
            yield Change(
                "widened", effect, f"It may now {_action(gained)}.", new.place(*at, "level")
            )
        positions = {entry: position for position, entry in enumerate(after.entries)}
        for entry in dict.fromkeys(gained.entries):
            place = new.place(*at, "scope", positions[entry])
            yield Change(
                "widened", effect, f"It may now {_action(Reach(effect, (entry,)))}.", place
            )
        if not lost.is_empty:
            yield Change(
                "narrowed", effect, f"It may no longer {_action(lost)}.", new.place(*at, "level")
            )


def compare_confirmations(old: Contract, new: Contract) -> Iterator[Change]:
    for effect, permission in new.permissions.items():
        before, after = old.permissions[effect].confirm or "never", permission.confirm or "never"
        step = _CONFIRMATIONS.get(after, 0) - _CONFIRMATIONS.get(before, 0)
        if step and "none" not in (permission.level, old.permissions[effect].level):
            message = f'Confirmation of {effect} goes from "{before}" to "{after}".'
            yield Change(
                direction(is_wider=step < 0),
                "confirmation",
                message,
                new.place(*permission.at, "confirm"),
            )


def compare_capabilities(old: Contract, new: Contract) -> Iterator[Change]:
    earlier = {capability.id: capability for capability in old.capabilities}
    for after in new.capabilities:
        before = earlier.get(after.id)
        for way, at, what in _differences(old, before, new, after) if before else [_novelty(after)]:
            message = f"The capability {show(after.id)} {what}."
            yield Change(way, "capability", message, new.place(*after.at, *at))
    for gone in sorted(earlier.keys() - {capability.id for capability in new.capabilities}):
        message = f"The capability {show(gone)} is gone."
        yield Change("narrowed", "capability", message, new.key_place("capabilities"))


COMPARISONS = (compare_scopes, compare_confirmations, compare_capabilities)


def _novelty(capability: Capability) -> _Difference:
    traits = [effect for effect in EFFECTS if effect in capability.possible_effects]
    destroys = ", and destructive" if capability.is_destructive else ""
    what = f"is new, with {listing(traits) or 'no effect'}{destroys}"
    return "widened" if traits or destroys else "changed", ("id",), what


def _differences(
    old: Contract, before: Capability, new: Contract, after: Capability
) -> Iterator[_Difference]:
    for effect in EFFECTS:
        # Both are read under the new permissions, whose own changes are listed already.
        was, now = (_Reaches(new, each, effect) for each in (before, after))
        at = _declaration_of(effect, after)
        if not (gained := now.beyond(was)).is_empty:
            yield "widened", at, f"may now {_action(gained)}"
        elif not (unconditional := _beyond(now.always, was.always)).is_empty:
            yield "widened", at, f"may now always {_action(unconditional)}"
        if not (lost := was.beyond(now)).is_empty:
            yield "narrowed", at, f"may no longer {_action(lost)}"
    if before.is_destructive != after.is_destructive:
        words = (
            "is now destructive" if after.is_destructive else "is no longer marked as destructive"
        )
        yield direction(is_wider=after.is_destructive), ("destructive",), words
    for key, needed in (
        ("requires", after.requires),
        ("requires_features", after.requires_features),
    ):
        if added := [
            each for each in needed if each not in (*before.requires, *before.requires_features)
        ]:
            yield "widened", (key, needed.index(added[0])), f"now needs {listing(map(show, added))}"
    written_before, written = old.document.value(before.at), new.document.value(after.at)
    for key in _MEANINGFUL_KEYS:
        if written_before.get(key) != written.get(key):
            yield "changed", (key,), f'has another "{key}"'


class _Reaches:
    """What a capability may do through one effect: in a test, as it is written, and always."""

    def __init__(self, contract: Contract, capability: Capability, effect: Effect) -> None:
        self.audited = contract.reach(effect, capability)
        self.always = contract.reach(effect, capability._replace(conditional_effects=()))
        scopes = [each.scope for each in capability.conditional_effects if each.effect == effect]
        sometimes = tuple(entry for scope in scopes for entry in scope)
        self.written = (
            self.always._replace(entries=self.always.entries + sometimes)
            if all(scopes)
            else self.audited
        )

    def beyond(self, other: "_Reaches") -> Reach:
        written = _beyond(self.written, other.written)
        return _beyond(self.audited, other.audited) if written.is_empty else written


def _beyond(reach: Reach, other: Reach) -> Reach:
    """The part of `reach` that `other` does not cover."""
    if other.is_unlimited or reach.is_unlimited:
        return Reach(reach.effect, is_unlimited=not other.is_unlimited)
    return Reach(reach.effect, tuple(uncovered(reach.effect, other.entries, reach.entries)))


def _action(reach: Reach) -> str:
    targets = "anything" if reach.is_unlimited else listing(map(show, reach.entries))
    return f"{VERBS[reach.effect]} {targets}"


def _declaration_of(effect: Effect, capability: Capability) -> Pointer:
    if effect in capability.effect_scopes:
        return "effect_scopes", effect
    if effect in capability.effects:
        return "effects", capability.effects.index(effect)
    conditional = next((c for c in capability.conditional_effects if c.effect == effect), None)
    return conditional.at[2:] if conditional else ("effects",)
