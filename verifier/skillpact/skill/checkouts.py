"""Says which files of a skill git ignores or does not track, asking each checkout once."""

import threading
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

from skillpact.skill.git import GitError, Repository
from skillpact.support.host import repository_root


class Tracking(Enum):
    """Why a file is not in git."""

    UNTRACKED = "untracked"
    IGNORED = "ignored"


_Listing = dict[str, Tracking]  # a folder stands for all that is in it


class Checkouts:
    """Git's answers for one run. They are not renewed when files change."""

    def __init__(self) -> None:
        self._listings: dict[Path, _Listing | GitError] = {}
        self._tracked: dict[Path, list[str]] = {}
        self._lock = threading.Lock()

    def tracked(self, top: Path) -> list[str]:
        """The files in a checkout's index, sorted. Raises GitError."""
        with self._lock:
            if top not in self._tracked:
                self._tracked[top] = sorted(Repository(top).paths("ls-files"))
        return self._tracked[top]

    def outside_git(self, folder: Path, paths: Iterable[str]) -> dict[str, Tracking]:
        """Those of the paths below `folder` that are not tracked. Raises GitError.

        `paths` holds every entry, since a `.git` among them marks a checkout of its own.
        """
        paths = list(paths)
        found: dict[str, Tracking] = {}
        clones = sorted(path.removesuffix(".git") for path in paths if path.endswith("/.git"))
        for clone in ("", *clones):
            top = repository_root(folder / clone)
            if not top or not (listing := self._listing(top)):
                continue
            prefix = "".join(f"{part}/" for part in (folder / clone).relative_to(top).parts)
            for path in paths:
                is_open = path.startswith(clone) and found.get(path) is not Tracking.IGNORED
                if is_open and (tracking := _look_up(listing, prefix + path[len(clone) :])):
                    found[path] = tracking
        return found

    def _listing(self, top: Path) -> _Listing:
        with self._lock:
            if top not in self._listings:
                try:
                    self._listings[top] = _ask_git(Repository(top))
                except GitError as error:
                    self._listings[top] = error
        if isinstance(listing := self._listings[top], GitError):
            raise listing
        return listing


def _ask_git(repository: Repository) -> _Listing:
    def others(*options: str) -> list[str]:
        listed = repository.paths("ls-files", "--others", "--directory", *options)
        return [path.rstrip("/") for path in listed]

    if not (untracked := others()):
        return {}
    ignored = others("--ignored", "--exclude-standard")
    return dict.fromkeys(untracked, Tracking.UNTRACKED) | dict.fromkeys(ignored, Tracking.IGNORED)


def _look_up(listing: _Listing, path: str) -> Tracking | None:
    """By the nearest entry: an untracked folder can hold ignored files."""
    while path and path not in listing:
        path = path.rpartition("/")[0]
    return listing.get(path)
