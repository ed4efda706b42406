"""The files in a skill's folder that hold the caller's secrets, and are no part of the skill."""

import os
import re
from contextlib import suppress
from pathlib import Path

from skillpact.analysis.sensitive import is_named_for_secrets
from skillpact.skill import skill_md
from skillpact.skill.files import Kind, is_in_git_folder
from skillpact.skill.git import GitError, Repository, is_checkout_of
from skillpact.skill.loader import Skill
from skillpact.support.hashing import digest
from skillpact.support.host import repository_root

_LARGEST_BYTES = 2**20
_INSTALLED = re.compile(r"(^|/)(node_modules|site-packages)/")
_TEST_DATA = re.compile(r"(^|/)(tests?|testdata|fixtures|examples|evals)/")


def private_files(skill: Skill) -> frozenset[str]:
    """Those that are named for secrets, and that nobody has committed or hashed as they are.

    A change to the skill can list such a file, or stop git ignoring it, but cannot know its hash.
    """
    files, integrity = skill.files, skill.contract and skill.contract.integrity
    if skill.is_archived or files.root != files.origin:
        return files.withheld
    listed = integrity.files if integrity else {}
    named = {
        path
        for path, kind in files.entries.items()
        if kind is Kind.FILE and is_named_for_secrets(path)
        if not _INSTALLED.search(path) and not is_in_git_folder(path)
        if os.path.getsize(files.locate(path)) <= _LARGEST_BYTES
    }
    if not named:
        return frozenset()

    committed = _at_head(files.origin, {*named, skill_md.FILE_NAME})

    def is_the_authors(path: str) -> bool:
        if listed.get(path) == digest(files.locate(path)):
            return True
        if path in committed:
            return is_checkout_of(committed[path], files.locate(path))
        is_a_download = skill_md.FILE_NAME not in committed  # of which git can say nothing
        return is_a_download and bool(_TEST_DATA.search(path))

    return frozenset(path for path in named if not is_the_authors(path))


def _at_head(folder: Path, paths: set[str]) -> dict[str, bytes]:

    by_repository: dict[Path, list[Path]] = {}
    for file in map(folder.joinpath, paths):
        if top := repository_root(file.parent):
            by_repository.setdefault(top, []).append(file)
    found: dict[Path, bytes] = {}
    for top, own in by_repository.items():
        with suppress(GitError):
            found |= Repository(top).contents("HEAD", own)
    return {file.relative_to(folder).as_posix(): content for file, content in found.items()}
