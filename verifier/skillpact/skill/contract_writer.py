"""The parts from which commands build a contract, and the one form in which they save it."""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skillpact.skill import schema
from skillpact.skill.contract import VERSIONS, Contract
from skillpact.skill.loader import parse_contract
from skillpact.skill.scopes import EFFECTS, Effect, uncovered
from skillpact.support.errors import Refusal

NO_VERSION = "0.0.0"
MAX_SUMMARY = 300

_MAX_NAME = 64


def contract_bytes(data: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(data, indent=2, ensure_ascii=False)}\n".encode()


def as_contract(data: Mapping[str, Any], name: str) -> Contract:
    """The data as the Contract that would be read back from the file `name`."""
    contract = parse_contract(contract_bytes(data), name)
    if not isinstance(contract, Contract):
        raise Refusal(contract.problem.located)
    return contract


def blank_contract(name: str, version: str) -> dict[str, Any]:
    """A contract that permits nothing, and still lacks its capabilities."""
    return {
        "contract_version": VERSIONS[-1],
        "kind": "tool",
        "skill": {"name": name, "version": version},
        "permissions": {effect: permission(()) for effect in EFFECTS},
        "capabilities": [],
    }


def permission(scope: Iterable[str] | None) -> dict[str, Any]:
    """One effect's permission for these entries. None stands for no limit."""
    if scope is None:
        return {"level": "any"}
    entries = list(dict.fromkeys(scope))
    return {"level": "scoped", "scope": entries} if entries else {"level": "none"}


def is_version(value: object) -> bool:
    pattern = schema.load("contract")["$defs"]["skill"]["properties"]["version"]["pattern"]
    return isinstance(value, str) and bool(re.fullmatch(pattern, value))


def valid_name(text: str) -> str:
    """The nearest name that a skill may have. Empty if the text has no letter or digit for one."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", plain))[:_MAX_NAME].rstrip("-")


def declare(
    data: dict[str, Any],
    capability: dict[str, Any] | None,
    effect: Effect,
    entries: Sequence[str] | None,
) -> None:
    """Lets the skill, and this capability of it, do more. No other capability gains by that.

    None stands for no limit.
    """
    if entries is not None and not entries:
        return
    old = data["permissions"][effect]
    before = {"none": [], "scoped": old.get("scope"), "any": None}[old["level"]]
    after = _joined(effect, before, entries)
    if after != before:
        kept = {key: value for key, value in old.items() if key not in ("level", "scope")}
        data["permissions"][effect] = permission(after) | kept
        for other in data["capabilities"] if before else ():
            if _has(other, effect):
                other.setdefault("effect_scopes", {}).setdefault(effect, before)
    if capability is not None:
        narrowed = capability.setdefault("effect_scopes", {})
        has_it = _has(capability, effect)
        own = _joined(effect, narrowed.get(effect, before) if has_it else [], entries)
        if not has_it:
            capability["effects"] = sorted([*capability["effects"], effect], key=EFFECTS.index)
        narrowed[effect] = own
        if own is None or (after is not None and not uncovered(effect, own, after)):
            del narrowed[effect]
        if not narrowed:
            del capability["effect_scopes"]


def add_requirement(data: dict[str, Any], kind: str, requirement: Mapping[str, Any]) -> None:
    """Adds a requirement, unless one of that name is there already."""
    requirements = data.setdefault("requirements", {})
    alike = ("binaries", "runtimes") if kind in ("binaries", "runtimes") else (kind,)
    names = {each["name"].lower() for key in alike for each in requirements.get(key, ())}
    if requirement["name"].lower() not in names:
        requirements.setdefault(kind, []).append(dict(requirement))


def unused_id(wanted: str, items: Iterable[Mapping[str, Any]]) -> str:
    taken = {item["id"] for item in items}
    numbered = (f"{wanted}-{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([wanted], numbered) if each not in taken)


def _has(capability: Mapping[str, Any], effect: Effect) -> bool:
    conditional = (each["effect"] for each in capability.get("conditional_effects", ()))
    return effect in (*capability["effects"], *conditional)


def _joined(
    effect: Effect, scope: list[str] | None, entries: Sequence[str] | None
) -> list[str] | None:
    if scope is None or entries is None:
        return None
    return [*scope, *uncovered(effect, scope, dict.fromkeys(entries))]
