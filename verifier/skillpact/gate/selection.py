"""Which of the skills that were found this run is to check."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skillpact.gate.request import Request
from skillpact.gate.results import Shard
from skillpact.skill.discovery import MARKERS, is_excluded
from skillpact.skill.git import Repository
from skillpact.skill.globs import glob
from skillpact.skill.loader import Skill
from skillpact.support.wording import listing, show

if TYPE_CHECKING:
    from skillpact.gate.base import Base

_SUBMODULE_MODE = "160000"
# What says which packages and runtimes the job installs for the tests.
_PACKAGE_FILES = (
    r"[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/.*|[^/]*(\.lockb?|-lock\.[a-z]+)"
    r"|(pyproject|uv|pylock[^/]*|cargo|\.?mise)\.toml|setup\.(py|cfg)|environment\.ya?ml"
    r"|pipfile|gemfile|go\.(mod|sum)|(package|npm-shrinkwrap|deno)\.json|\.npmrc"
    r"|\.(python|node)-version|\.nvmrc|\.tool-versions"
)
# Files outside the skills that decide how all of them are checked out, tested or judged.
_GOVERNS_ALL = re.compile(
    r"(?i)\.github/(workflows|actions)/.*|(.*/)?(action\.ya?ml|\.git(attributes|ignore|modules))"
    rf"|.*(policy|policies|trust|\.pub$).*|(.*/)?({_PACKAGE_FILES})"
)


def governing_change(changed: Iterable[Path], top: Path, folders: Sequence[str]) -> str | None:
    """A changed file that can alter the verdict on any skill."""
    inside = {Path(folder).resolve() for folder in folders} - {top}
    for path in sorted(changed):
        name = path.relative_to(top).as_posix()
        if _GOVERNS_ALL.fullmatch(name) and inside.isdisjoint(path.parents):
            return name
    return None


def unseen_changes(base: "Base", request: Request) -> Iterator[str]:
    """An error for what has changed within the request's paths, and is not in the checkout."""

    def asked_for(folders: Iterable[Path]) -> str:
        wanted = (folder for folder in sorted(folders) if _is_asked_for(folder, request))
        return listing(show(_from_here(str(folder))) for folder in wanted)

    if submodules := asked_for(_unseen_submodules(base)):
        yield (
            f"This change moves the submodule {submodules}, which is not checked out at its new "
            "commit, so the skills in it cannot be checked. Give actions/checkout "
            "`submodules: recursive`, or run `git submodule update --init --recursive`. "
            "If it holds no skills, name it in `exclude`."
        )
    if skills := asked_for(_unseen_skills(base)):
        yield (
            f"This change touches {skills}, which the sparse checkout leaves out in whole or in "
            "part. Add it to `sparse-checkout`, or leave it out of this check with `path` or "
            "`exclude`."
        )


def _unseen_submodules(base: "Base") -> Iterator[Path]:
    options = ("--cached", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
    words = base.repository.paths("diff", *options, base.commit, "--")
    for facts, name in zip(words[::2], words[1::2], strict=True):
        (_, mode, old_commit, *_), folder = facts.split(), base.top / name
        if mode == _SUBMODULE_MODE and (
            not (folder / ".git").exists()
            or Repository(folder).run("rev-parse", "HEAD").strip() == old_commit
        ):
            yield folder


def _unseen_skills(base: "Base") -> set[Path]:
    """The changed skills of which git's index has a file that the sparse checkout has not."""
    if not base.changes:
        return set()
    changed = {folder for path in base.changes for folder in path.parents}
    skills, incomplete = set(), set()
    for entry in base.repository.paths("ls-files", "-t"):
        is_skipped, name = entry[0] == "S", entry[2:]
        if name.rpartition("/")[2] in MARKERS:
            skills.add((base.top / name).parent)
        if is_skipped and not os.path.lexists(base.top / name):
            incomplete.add(name.rpartition("/")[0])
    return changed & skills & {f for name in incomplete for f in (base.top / name / "_").parents}


def _is_asked_for(folder: Path, request: Request) -> bool:
    """Whether a skill in this folder, or below it, would be checked if it were there."""
    below = glob(f"{folder.as_posix()}/**")
    paths = (Path(path).resolve().as_posix().rstrip("/") for path in request.paths)
    is_named = any(glob(f"{path}/**").overlaps(below) for path in paths)
    return is_named and not is_excluded(str(folder), request.exclude)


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
