"""Each skill as it was at the base of a change, and what that means for its verdict."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from skillpact.gate.base import Base
from skillpact.gate.diff import Version, compare, version_problem
from skillpact.gate.results import WIDENS, Change, SkillResult
from skillpact.rules.catalogue import warning
from skillpact.skill import contract, skill_md
from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill, parse_contract


class Earlier(NamedTuple):
    existed: bool
    contract: bytes | None


def read_history(base: Base, contracts: Mapping[str, str]) -> dict[str, Earlier]:
    """`contracts` gives each skill's folder the path of its contract."""
    # A skill that moved is known by its folder's name, or else by the likeness of its SKILL.md.
    left = {
        path.parent.name: path.parent
        for path, letter in base.changes.items()
        if letter == "D" and path.name == skill_md.FILE_NAME
    }
    renamed = base.renames(skill_md.FILE_NAME) if left else {}
    places = {}
    for folder, contract_path in contracts.items():
        here = Path(os.path.abspath(folder))
        places[folder] = [(here / skill_md.FILE_NAME, Path(os.path.abspath(contract_path)))]
        old_file = renamed.get(here / skill_md.FILE_NAME)
        if before := left.get(here.name) or (old_file and old_file.parent):
            places[folder].append((before / skill_md.FILE_NAME, before / contract.FILE_NAME))
    content = base.read({path for pairs in places.values() for pair in pairs for path in pair})
    return {
        folder: next(
            (
                Earlier(True, content.get(path))
                for md, path in pairs
                if md in content or path in content
            ),
            Earlier(False, None),
        )
        for folder, pairs in places.items()
    }


def with_history(
    result: SkillResult, skill: Skill, earlier: Earlier, *, fails_on_widening: bool
) -> SkillResult:
    now = skill.contract
    if isinstance(now, Contract) and now.document.source.raw == earlier.contract:
        return result
    old: Version = (
        None if earlier.contract is None else parse_contract(earlier.contract, "the base")
    )
    changes = compare(old, now, result.place)
    if not earlier.existed and now is None:
        changes = [
            Change("widened", "contract", "The skill is new, and has no contract.", result.place)
        ]
    result = result._replace(changes=tuple(changes))
    if problem := version_problem(old, now, changes):
        result = result._replace(
            findings=(*result.findings, warning("X_VERSION_NOT_RAISED", problem))
        )
    if old and now is None:
        return result._replace(is_ok=False, reason="This change deletes its contract.")
    if fails_on_widening and result.is_ok and result.widens:
        return result._replace(is_ok=False, reason=WIDENS)
    return result
