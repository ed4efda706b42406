"""Which of the skills that were found this run is to check."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from skillpact.gate.results import Shard
from skillpact.skill.loader import Skill

# Files outside the skills that decide how all of them are checked out, tested or judged.
_GOVERNS_ALL = re.compile(
    r"(?i)\.github/(workflows|actions)/.*|(.*/)?(action\.ya?ml|\.git(attributes|ignore|modules))"
    r"|.*(policy|policies|trust|\.pub$).*"
)


def governing_change(changed: Iterable[Path], top: Path, folders: Sequence[str]) -> str | None:
    """A changed file that can alter the verdict on any skill."""
    inside = {Path(folder).resolve() for folder in folders} - {top}
    for path in sorted(changed):
        name = path.relative_to(top).as_posix()
        if _GOVERNS_ALL.fullmatch(name) and inside.isdisjoint(path.parents):
            return name
    return None


def touched_skills(changed: Collection[Path], skills: Iterable[Skill]) -> set[str]:
    """The paths of the skills that a change touches, and of those that require them."""
    files = set(changed)
    folders = {parent for path in changed for parent in path.parents}
    # A required skill that is gone, or that this run does not check, is known by its folder.
    names = {path.name for path in files | folders}
    touched: set[str] = set()
    required_by: dict[str, list[tuple[str, str]]] = {}
    for skill in skills:
        places = {
            skill.folder,
            Path(os.path.abspath(skill.path)),
            Path(skill.contract_path).resolve(),
        }
        is_in_changed_link = any(not files.isdisjoint((p, *p.parents)) for p in places)
        if is_in_changed_link or skill.folder in folders:
            touched.add(skill.path)
            names.add(skill.name)
        for required in skill.contract.requirements.skills if skill.contract else ():
            required_by.setdefault(required.name, []).append((skill.path, skill.name))
    while names:
        for path, name in required_by.pop(names.pop(), ()):
            touched.add(path)
            names.add(name)
    return touched


def is_in_shard(folder: str, shard: Shard) -> bool:
    """By a hash of the path, so that adding a skill moves no other."""
    return int(_digest([_from_here(folder)]), 16) % shard.total == shard.number - 1


def selection_digest(folders: Iterable[str], threshold: str) -> str:
    return _digest([threshold, *sorted(map(_from_here, folders))])


def _from_here(folder: str) -> str:
    return Path(os.path.relpath(folder)).as_posix()


def _digest(words: list[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()[:16]
