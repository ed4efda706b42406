"""Sets of paths on this machine, and what can be asked of them."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillpact.skill.globs import glob
from skillpact.support.posix_paths import is_within, parents


class PathSet(NamedTuple):
    """The paths at or below `base` whose rest fits a glob. The base is literal."""

    base: str
    rest: str = ""  # empty for the base alone
    is_in_home: bool = False  # declared as such, so the tool looks for it in its own home

    @classmethod
    def of(cls, path: str, pattern: str) -> "PathSet":
        """A path, followed by a glob such as `/out/*.txt` or `.log`."""
        if not pattern.startswith("/"):
            path, name = os.path.split(path)
            pattern = f"/{name.replace('*', '?')}{pattern}"
        steps = pattern[1:].split("/")
        while steps and glob(steps[0]).is_literal:
            path = f"{path.rstrip('/')}/{steps.pop(0)}"
        return cls(path, "/".join(steps))

    @property
    def is_a_whole_folder(self) -> bool:
        return self.rest == "**" and os.path.isdir(self.base)

    def matches(self, path: str) -> bool:
        if path == self.base:
            return self.rest in ("", "**")
        return is_within(path, self.base) and glob(self.rest).matches(self._below(path))

    def holds(self, folder: str) -> bool:
        """Whether it matches the folder and all that is in it."""
        return f"/{self.rest}".endswith("/**") and self.matches(folder)

    def enters(self, folder: str) -> bool:
        """Whether it may match something in the folder."""
        if not is_within(folder, self.base):
            return is_within(self.base, folder)
        steps = self._below(folder).split("/") if folder != self.base else []
        patterns = self.rest.split("/") if self.rest else []
        for pattern, step in zip(patterns, steps, strict=False):
            if pattern == "**" or not glob(pattern).matches(step):
                return pattern == "**"
        return len(patterns) > len(steps)

    def root(self, top: str) -> str:
        """The deepest real folder from `top` down that has all of it. No link is followed."""
        steps = self.base[len(top) + 1 :].split("/")
        for step in steps if self.rest else steps[:-1]:
            if not step or os.path.islink(f"{top}/{step}") or not os.path.isdir(f"{top}/{step}"):
                break
            top = f"{top}/{step}"
        return top or "/"

    def _below(self, path: str) -> str:
        return path[len(self.base) + 1 :]


class PathSets:
    """Several sets of paths, indexed, since a call may name thousands of files."""

    def __init__(self, path_sets: Iterable[PathSet], top: str = "") -> None:
        self.by_root: dict[str, list[PathSet]] = {}
        self._by_base: dict[str, list[PathSet]] = {}
        for path_set in path_sets:
            self.by_root.setdefault(path_set.root(top), []).append(path_set)
            self._by_base.setdefault(path_set.base, []).append(path_set)
        self._on_the_way = {folder for base in self._by_base for folder in parents(base)}

    def matches(self, path: str) -> bool:
        return any(path_set.matches(path) for path_set in _along(self._by_base, path))

    def holds(self, folder: str) -> bool:
        return any(path_set.holds(folder) for path_set in _along(self._by_base, folder))

    def enters(self, folder: str) -> bool:
        return folder in self._on_the_way or any(
            a.enters(folder) for a in _along(self._by_base, folder)
        )

    def picking_from(self, folder: str) -> Iterator[PathSet]:
        """Those that have their root at or above the folder, and may match something in it."""
        return (path_set for path_set in _along(self.by_root, folder) if path_set.enters(folder))

    def meets(self, other: "PathSets") -> bool:
        """Whether a path may be in both."""
        return any(
            theirs.matches(base) or (any(a.rest for a in path_sets) and theirs.enters(base))
            for ours, theirs in ((self, other), (other, self))
            for base, path_sets in ours._by_base.items()
        )


def _along(index: dict[str, list[PathSet]], path: str) -> Iterator[PathSet]:
    return (path_set for step in (path, *parents(path), "") for path_set in index.get(step, ()))
