"""The files that a skill shares with others, through symbolic links within its repository."""

import os
from bisect import bisect_left
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from skillpact.analysis.sensitive import holds_private_key, is_named_for_secrets
from skillpact.skill.checkouts import Checkouts
from skillpact.skill.files import MAX_ENTRIES, Kind
from skillpact.skill.git import GitError
from skillpact.skill.loader import Skill
from skillpact.support.errors import Refusal
from skillpact.support.host import repository_root

_MAX_LINKS_IN_A_ROW = 3
_SEARCHED_BYTES = 2**20


def shared_files(skill: Skill, withheld: Collection[str]) -> dict[str, Path]:
    """For each path that leads through a link out of the skill, the file that a test may see.

    Git must track both the link and the file, so nothing comes in that a clone would not have.
    """
    links = [
        p for p, kind in skill.files.entries.items() if kind is Kind.LINK and p not in withheld
    ]
    if not links or not skill.may_share_files or not (top := repository_root(skill.folder)):
        return {}
    try:
        tracked = _TrackedFiles(top, (skill.checkouts or Checkouts()).tracked(top))
    except GitError:
        return {}
    outward = (
        path
        for path in links
        if tracked.has(skill.folder / path)
        if not Path(os.path.realpath(skill.folder / path)).is_relative_to(skill.folder)
    )
    behind = (each for path in outward for each in tracked.behind(skill.folder / path, path))
    if len(found := dict(islice(behind, MAX_ENTRIES + 1))) > MAX_ENTRIES:
        raise Refusal(f"The skill's links lead to over {MAX_ENTRIES:,} files. Link to fewer.")
    return {path: file for path, file in found.items() if not _may_hold_secrets(file, top)}


class _TrackedFiles:
    def __init__(self, top: Path, sorted_paths: list[str]) -> None:
        self._top, self._paths = top, sorted_paths

    def has(self, file: Path) -> bool:
        path = file.relative_to(self._top).as_posix()
        index = bisect_left(self._paths, path)
        return self._paths[index : index + 1] == [path]

    def behind(self, link: Path, path: str, depth: int = 0) -> Iterator[tuple[str, Path]]:
        real = Path(os.path.realpath(link))
        if not real.is_relative_to(self._top) or real in link.parents:
            return
        if os.path.isfile(real):
            yield from [(path, real)] * self.has(real)
        elif os.path.isdir(real) and depth < _MAX_LINKS_IN_A_ROW:
            folder = real.relative_to(self._top).as_posix()
            start, end = (bisect_left(self._paths, folder + mark) for mark in "/0")  # "/" + 1
            for inner in self._paths[start:end]:
                yield from self.behind(self._top / inner, path + inner[len(folder) :], depth + 1)


def _may_hold_secrets(file: Path, top: Path) -> bool:
    """By its own name, not the link's. A job may have written a token into a tracked file."""
    with file.open("rb") as opened:
        start = opened.read(_SEARCHED_BYTES)
    return is_named_for_secrets(file.relative_to(top).as_posix()) or holds_private_key(start)
