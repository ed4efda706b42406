"""Each skill as it was at the base of a change."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from skillpact.diff.change import Change, Comparison
from skillpact.diff.compare import compare, version_problem
from skillpact.gate.base import Base
from skillpact.skill import contract, skill_md
from skillpact.skill.archive import unpacked
from skillpact.skill.loader import Skill, parse_contract
from skillpact.support.errors import Refusal


class Earlier(NamedTuple):
    """Whether a skill existed at the base, and its contract there."""

    existed: bool
    contract: bytes | None


def read_history(
    base: Base, contracts: Mapping[str, str], archives: Mapping[str, str]
) -> dict[str, Earlier]:
    """`contracts` gives each skill's folder its contract, and `archives` the one that holds it."""
    candidates = {}
    for folder in contracts.keys() - archives.keys():
        here = _absolute(folder)
        origin = base.moved_skills.get(here) or base.vacated_folders.get(here.name)
        folders = [here, origin] if origin else [here]
        named = [_absolute(contracts[folder]), *(each / contract.FILE_NAME for each in folders)]
        candidates[folder] = named, [each / skill_md.FILE_NAME for each in folders]
    wanted = {path for named, marks in candidates.values() for path in named + marks}
    content = base.read(wanted | set(map(_absolute, archives.values())))
    history = {
        folder: _in_archive(content.get(_absolute(archive))) for folder, archive in archives.items()
    }
    for folder, (named, marks) in candidates.items():
        raw = next((content[path] for path in named if path in content), None)
        history[folder] = Earlier(any(path in content for path in named + marks), raw)
    return history


def removed_skills(base: Base) -> list[str]:
    """The names of the folders whose SKILL.md is gone, and was not moved."""
    added = {
        path.parent.name
        for path in base.changes
        if path.name == skill_md.FILE_NAME and path.exists()
    }
    moved = set(base.moved_skills.values())
    return sorted(
        name for name, old in base.vacated_folders.items() if name not in added and old not in moved
    )


def compare_with(skill: Skill, earlier: Earlier) -> Comparison:
    now, place = skill.contract or skill.unreadable_contract, skill.place
    if skill.contract and skill.contract.document.source.raw == earlier.contract:
        return Comparison()
    old = None if earlier.contract is None else parse_contract(earlier.contract, "the base")
    changes = compare(old, now, place)
    if not earlier.existed and now is None:
        changes = [Change("widened", "contract", "The skill is new, and has no contract.", place)]
    return Comparison(tuple(changes), version_problem(old, now, changes), bool(old) and not now)


def _in_archive(content: bytes | None) -> Earlier:

    if content is not None:
        with NamedTemporaryFile() as file, suppress(Refusal, FileNotFoundError):
            file.write(content)
            file.flush()
            with unpacked(file.name) as folder:
                return Earlier(True, (folder / contract.FILE_NAME).read_bytes())
    return Earlier(False, None)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))
