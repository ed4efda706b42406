"""Compares two versions of a skill."""

from collections.abc import Iterable
from typing import NamedTuple

from skillpact.analysis.found import Analysis
from skillpact.diff import assurances, permissions, requirements
from skillpact.diff.change import Change, Comparison
from skillpact.diff.found import compare_found
from skillpact.skill.contract import Contract, Permission, Requirements
from skillpact.skill.loader import Skill
from skillpact.skill.source import Place, Problem, Unreadable

_NEW = "The skill is new, and has no contract."
Version = Contract | Unreadable | None  # None: there is no contract

_COMPARISONS = (*permissions.COMPARISONS, *requirements.COMPARISONS, *assurances.COMPARISONS)


class Earlier(NamedTuple):
    """A skill as it was. Without an analysis, its files are the same as now."""

    contract: Version = None
    analysis: Analysis | None = None
    is_new: bool = False


def compare_skill(old: Earlier, skill: Skill, analysis: Analysis) -> Comparison:
    """Its contract and its files, widenings first."""
    now, changes = skill.contract or skill.unreadable_contract, []
    declared = old.contract if isinstance(old.contract, Contract) else None
    if not (declared and skill.contract and _raw(declared) == _raw(skill.contract)):
        changes = compare(old.contract, now, skill.place)
    problem = version_problem(old.contract, now, changes)
    if old.is_new and not now:
        changes = [Change("changed", "contract", _NEW, skill.place)]
    if old.analysis:
        is_valid = declared and not declared.schema_problems
        changes += compare_found(old.analysis, analysis, declared if is_valid else None)
    changes.sort(key=lambda change: not change.widens)
    return Comparison(tuple(changes), problem, deletes_contract=bool(old.contract) and not now)


def compare(old: Version, new: Version, place: Place) -> list[Change]:
    """Two contracts, widenings first. `place` stands for a new one that has no positions."""
    if new is None:
        message = "The contract is gone, so nothing limits what the skill may do."
        return [Change("widened", "contract", message, place)] if old else []
    if not isinstance(new, Contract) or new.schema_problems:
        return [
            Change(
                "widened", "contract", "The contract is not valid, so it cannot be compared.", place
            )
        ]
    changes = []
    if not isinstance(old, Contract) or old.schema_problems:
        why = "The earlier contract is not valid" if old else "The contract is new"
        message = f"{why}, so all that it declares counts as new."
        changes.append(Change("widened", "contract", message, new.place("skill", "name")))
        old = _declaring_nothing(new)
    changes += [change for comparison in _COMPARISONS for change in comparison(old, new)]
    return sorted(changes, key=lambda change: not change.widens)


def version_problem(old: Version, new: Version, changes: Iterable[Change]) -> Problem | None:
    """Those who allow a skill by its major version would get the wider one unasked."""
    if not isinstance(old, Contract) or not isinstance(new, Contract):
        return None
    if (
        not old.skill_version
        or not new.skill_version
        or not any(change.widens for change in changes)
    ):
        return None
    before, after = (int(v.partition(".")[0][:18]) for v in (old.skill_version, new.skill_version))
    message = (
        f"The skill may do more than {old.skill_version} did, but its major version has not risen."
    )
    return (
        None
        if after > before
        else new.problem(("skill", "version"), message, f'Call it "{before + 1}.0.0".')
    )


def _declaring_nothing(like: Contract) -> Contract:
    return like._replace(
        permissions={
            e: Permission(p.at, "none", (), "", None) for e, p in like.permissions.items()
        },
        capabilities=(),
        requirements=Requirements((), (), (), ()),
        cases=(),
        integrity=None,
    )


def _raw(contract: Contract) -> bytes:
    return contract.document.source.raw
