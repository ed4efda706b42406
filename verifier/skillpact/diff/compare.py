"""Compares two versions of a contract."""

from collections.abc import Iterable

from skillpact.diff import assurances, permissions, requirements
from skillpact.diff.change import Change
from skillpact.skill.contract import Contract, Permission, Requirements
from skillpact.skill.source import Place, Problem, Unreadable

Version = Contract | Unreadable | None  # None: there is no contract

_COMPARISONS = (*permissions.COMPARISONS, *requirements.COMPARISONS, *assurances.COMPARISONS)


def compare(old: Version, new: Version, place: Place) -> list[Change]:
    """Widenings come first. `place` stands for the new contract where it has no positions."""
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
