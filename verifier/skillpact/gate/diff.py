"""What a skill may do now that it could not before. Contracts are compared by meaning."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from skillpact.gate.results import Change, Direction
from skillpact.skill.contract import VERSIONS, Capability, Case, Contract
from skillpact.skill.scopes import EFFECTS, VERBS, Effect, Reach, uncovered
from skillpact.skill.source import Place, Problem, Unreadable
from skillpact.skill.strict_json import Pointer
from skillpact.trust.signatures import trust_string
from skillpact.wording import listing, show

Version = Contract | Unreadable | None  # None: there is no contract

_CONFIRMATIONS = {"each": 2, "session": 1}


def compare(old: Version, new: Version, place: Place) -> list[Change]:
    """Widenings come first. `place` stands for the new contract where it has no positions."""
    if new is None:
        message = "The contract is gone, so nothing limits what the skill may do."
        return [Change("widened", "contract", message, place)] if old else []
    if not _is_whole(new) or not isinstance(new, Contract):
        return [
            Change(
                "widened", "contract", "The contract is not valid, so it cannot be compared.", place
            )
        ]
    if not _is_whole(old) or not isinstance(old, Contract):
        why = "The earlier contract is not valid" if old else "The contract is new"
        first = Change(
            "widened",
            "contract",
            f"{why}, so all that it declares counts as new.",
            new.place("skill", "name"),
        )
        return [first, *(c for e in EFFECTS for c in _scope_changes(Reach(e), new, e))]
    changes = [
        *(
            change
            for effect in EFFECTS
            for change in _scope_changes(old.reach(effect), new, effect)
        ),
        *_confirmations(old, new),
        *_capabilities(old, new),
        *_requirements(old, new),
        *_tests(old, new),
        *_assurances(old, new),
    ]
    return sorted(changes, key=lambda change: change.direction != "widened")


def version_problem(old: Version, new: Version, changes: Iterable[Change]) -> Problem | None:
    """Those who allow a skill by its major version would get the wider one unasked."""
    if not (
        isinstance(old, Contract)
        and isinstance(new, Contract)
        and old.skill_version
        and new.skill_version
    ):
        return None
    before, after = (
        int(version.partition(".")[0][:18]) for version in (old.skill_version, new.skill_version)
    )
    if after > before or not any(change.widens for change in changes):
        return None
    message = (
        f"The skill may do more than {old.skill_version} did, but its major version has not risen."
    )
    return new.problem(("skill", "version"), message, f'Call it "{before + 1}.0.0".')


def _is_whole(version: Version) -> bool:
    return isinstance(version, Contract) and not version.violations


def _beyond(reach: Reach, other: Reach) -> list[str] | None:
    """The entries of `reach` that `other` does not cover; None for "anything"."""
    if other.is_unlimited:
        return []
    return None if reach.is_unlimited else uncovered(reach.effect, other.entries, reach.entries)


def _action(effect: Effect, entries: list[str] | None) -> str:
    return f"{VERBS[effect]} {'anything' if entries is None else listing(map(show, entries))}"


def _scope_changes(before: Reach, new: Contract, effect: Effect) -> Iterator[Change]:
    after, at = new.reach(effect), new.permissions[effect].at
    gained, lost = _beyond(after, before), _beyond(before, after)
    if gained is None:
        yield Change(
            "widened", effect, f"It may now {_action(effect, None)}.", new.place(*at, "level")
        )
    for entry in dict.fromkeys(gained or ()):
        place = new.place(*at, "scope", after.entries.index(entry))
        yield Change("widened", effect, f"It may now {_action(effect, [entry])}.", place)
    if lost != []:
        yield Change(
            "narrowed",
            effect,
            f"It may no longer {_action(effect, lost)}.",
            new.place(*at, "level"),
        )


def _confirmations(old: Contract, new: Contract) -> Iterator[Change]:
    for effect, permission in new.permissions.items():
        before, after = old.permissions[effect].confirm, permission.confirm
        step = _CONFIRMATIONS.get(after or "", 0) - _CONFIRMATIONS.get(before or "", 0)
        if step and "none" not in (permission.level, old.permissions[effect].level):
            message = (
                f'Confirmation of {effect} goes from "{before or "never"}" to "{after or "never"}".'
            )
            yield Change(
                _direction(step < 0), "confirmation", message, new.place(*permission.at, "confirm")
            )


def _capabilities(old: Contract, new: Contract) -> Iterator[Change]:
    earlier = {capability.id: capability for capability in old.capabilities}
    for capability in new.capabilities:
        if before := earlier.get(capability.id):
            for direction, at, what in _capability_changes(old, before, new, capability):
                message = f"The capability {show(capability.id)} {what}."
                yield Change(direction, "capability", message, new.place(*capability.at, *at))
        else:
            effects = [effect for effect in EFFECTS if effect in capability.possible_effects]
            kind = "destructive capability" if capability.is_destructive else "capability"
            message = (
                f"The {kind} {show(capability.id)} is new, with {listing(effects) or 'no effect'}."
            )
            direction = "widened" if effects or capability.is_destructive else "changed"
            yield Change(direction, "capability", message, new.place(*capability.at, "id"))
    for gone in sorted(earlier.keys() - {capability.id for capability in new.capabilities}):
        yield Change(
            "narrowed",
            "capability",
            f"The capability {show(gone)} is gone.",
            new.key_place("capabilities"),
        )


def _capability_changes(
    old: Contract, before: Capability, new: Contract, after: Capability
) -> Iterator[tuple[Direction, Pointer, str]]:
    for effect in EFFECTS:
        both = (before, after)
        if effect in after.effects and effect in before.possible_effects - set(before.effects):
            yield (
                "widened",
                ("effects", after.effects.index(effect)),
                f"now always has the effect {effect}",
            )
        if all(effect in c.possible_effects and effect not in c.effect_scopes for c in both):
            continue  # it follows the skill's own scope, whose changes are listed already
        was, now = old.reach(effect, before), new.reach(effect, after)
        if (gained := _beyond(now, was)) != []:
            yield "widened", _declaration_of(effect, after), f"may now {_action(effect, gained)}"
        if (lost := _beyond(was, now)) != []:
            yield (
                "narrowed",
                _declaration_of(effect, after),
                f"may no longer {_action(effect, lost)}",
            )
    if before.is_destructive != after.is_destructive:
        words = (
            "is now destructive" if after.is_destructive else "is no longer marked as destructive"
        )
        yield _direction(after.is_destructive), ("destructive",), words
    if (before.cli, before.mcp_tool) != (after.cli, after.mcp_tool):
        yield "changed", ("entry",), "has another entry"


def _declaration_of(effect: Effect, capability: Capability) -> Pointer:
    if effect in capability.effect_scopes:
        return "effect_scopes", effect
    if effect in capability.effects:
        return "effects", capability.effects.index(effect)
    conditional = next((c for c in capability.conditional_effects if c.effect == effect), None)
    return conditional.at[2:] if conditional else ("effects",)


def _needs(contract: Contract) -> dict[str, Pointer]:
    wanted = contract.requirements
    asked = {
        f"the variable {show(n)}": (*c.at, "skip_unless_env")
        for c in contract.cases
        for n in c.skip_unless_env
    }
    return {
        **{
            f"the program {show(n)}": p.at
            for p in wanted.programs
            for n in (p.name, *p.alternatives)
        },
        **{f"the {p.ecosystem} package {show(p.name)}": p.at for p in wanted.packages},
        **{f"the skill {show(each.name)}": each.at for each in wanted.skills},
        **asked,
        **{f"the variable {show(each.name)}": each.at for each in wanted.variables},
    }


def _requirements(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = _needs(old), _needs(new)
    secrets, earlier_secrets = (
        {f"the variable {show(v.name)}" for v in each.requirements.variables if v.is_secret}
        for each in (new, old)
    )
    for need, at in after.items():
        if need in secrets - earlier_secrets:
            yield Change("widened", "secret", f"It now needs {need}, a secret.", new.place(*at))
        elif need not in before:
            yield Change("widened", "requirement", f"It now needs {need}.", new.place(*at))
    for need in (need for need in before if need not in after):
        yield Change(
            "narrowed", "requirement", f"It no longer needs {need}.", new.key_place("requirements")
        )


def _tests(old: Contract, new: Contract) -> Iterator[Change]:
    def substance(contract: Contract, case: Case) -> dict[str, Any]:
        return {
            k: v
            for k, v in contract.document.value(case.at).items()
            if k not in ("id", "tags", "timeout_s")
        }

    by_id = {case.id: case for case in new.cases}
    remaining = {show(sorted(substance(new, case).items()), 2**24) for case in new.cases}
    for case in old.cases:
        if show(sorted(substance(old, case).items()), 2**24) in remaining:
            continue
        if not (now := by_id.get(case.id)):
            yield Change(
                "widened", "test", f"The case {show(case.id)} is gone.", new.key_place("tests")
            )
            continue
        can_skip = (
            bool(set(now.skip_unless_env) - set(case.skip_unless_env))
            or now.uses_network > case.uses_network
        )
        message = f"The case {show(case.id)} {'can now be skipped' if can_skip else 'has changed'}."
        yield Change(
            "widened" if can_skip else "changed", "test", message, new.place(*now.at, "id")
        )


def _signers(contract: Contract) -> Mapping[str, None]:
    signatures = contract.integrity.signatures if contract.integrity else ()
    return {f"the {each.role} {show(trust_string(each), 300)}": None for each in signatures}


def _assurances(old: Contract, new: Contract) -> Iterator[Change]:
    if VERSIONS.index(new.version) < VERSIONS.index(old.version):
        message = f"The contract's version falls from {old.version} to {new.version}."
        yield Change("widened", "contract", message, new.place("contract_version"))
    if (old.kind, new.kind) == ("instructions", "tool"):
        yield Change(
            "widened", "contract", "It was instructions only, and is now a tool.", new.place("kind")
        )
    if old.integrity and old.integrity.files:
        if not new.integrity or not new.integrity.files:
            yield Change(
                "widened", "hashes", "Its files are no longer hashed.", new.key_place("integrity")
            )
        elif excluded := uncovered("exec", old.integrity.exclude, new.integrity.exclude):
            message = f"Its hashes now leave out {listing(map(show, excluded))}."
            yield Change("widened", "hashes", message, new.place("integrity", "exclude"))
    before, after = _signers(old), _signers(new)
    place = new.key_place("integrity", "signatures")
    yield from (
        Change("widened", "signer", f"It is no longer signed by {s}.", place)
        for s in before
        if s not in after
    )
    yield from (
        Change("changed", "signer", f"It is now signed by {s}.", place)
        for s in after
        if s not in before
    )


def _direction(is_wider: bool) -> Direction:
    return "widened" if is_wider else "narrowed"
