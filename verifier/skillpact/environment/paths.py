"""Paths as a contract spells them, and the ones that a scope covers during a test."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

from skillpact.sandbox.view import HOME, TMPDIR, WORKDIR
from skillpact.skill.glob_index import GlobIndex, OverlapIndex
from skillpact.skill.globs import Glob, glob
from skillpact.skill.scopes import PATH_EFFECTS, Reach
from skillpact.support.posix_paths import is_within

DECOYS = "/skillpact/decoys"

_ANY_WORK_PATH = re.compile(r"\$(?:INPUT_DIR|INPUT|OUTPUT)(?![A-Z_])")
_SYNONYMS = {"$HOME": "~", "$WORKDIR/.tmp": "$TMPDIR"}


def spell(path: str, skill_dir: str) -> str:
    for folder, name in (
        (HOME, "~"),
        (TMPDIR, "$TMPDIR"),
        (WORKDIR, "$WORKDIR"),
        (skill_dir, "$SKILL_DIR"),
        (DECOYS, "~"),
    ):
        if is_within(path, folder):
            return name + path[len(folder) :]
    return path


@lru_cache(maxsize=2**16)
def entry_glob(entry: str) -> Glob:
    """What one scope entry stands for, in the spelling of `spell`."""
    entry = re.sub(r"^\$\{(\w+)\}", r"$\1", entry)
    for synonym, name in _SYNONYMS.items():
        if is_within(entry, synonym):
            return glob(name + entry[len(synonym) :])
    if variable := _ANY_WORK_PATH.match(entry):
        rest = entry[variable.end() :]
        return glob(f"$WORKDIR/**{'/*' if rest[:1] not in ('', '/') else ''}{rest}")
    is_relative = not entry.startswith(("/", "~", "$", "remote:")) and entry != "**"
    return glob(f"$WORKDIR/{entry}" if is_relative else entry)


class PathScope:
    """The real paths that a scope covers in one run."""

    def __init__(self, entries: Iterable[str], *, is_unlimited: bool = False) -> None:
        self._globs = [entry_glob(entry) for entry in (["**"] if is_unlimited else entries)]
        self._index = GlobIndex([each.pattern for each in self._globs])

    @staticmethod
    @lru_cache(maxsize=64)
    def of(reach: Reach) -> "PathScope":
        return PathScope(reach.entries, is_unlimited=reach.is_unlimited)

    @classmethod
    def below(cls, folders: Iterable[str]) -> "PathScope":
        plain = map(posixpath.normpath, folders)
        return cls("$WORKDIR/**" if folder == "." else f"{folder}/**" for folder in plain)

    def allows(self, path: str, *, is_folder: bool = False) -> bool:
        """A folder is also allowed when it is on the way to something that is."""
        return any(self._globs[n].matches(path) for n in self._index.candidates(path)) or (
            is_folder and self.reaches_into(path)
        )

    def reaches_into(self, folder: str) -> bool:
        below = Glob(f"{folder.replace('*', '?')}/**")
        return any(self._globs[n].overlaps(below) for n in self._overlaps.candidates(below.pattern))

    @cached_property
    def _overlaps(self) -> OverlapIndex:
        return OverlapIndex(each.pattern for each in self._globs)


def without_output(reach: Reach) -> Reach:
    """What it covers of the files that were there before, and that are not named as outputs."""
    entries = (entry for entry in reach.entries if not re.match(r"\$\{?OUTPUT(?![A-Z_])", entry))
    return reach._replace(entries=tuple(entries))


def covers(reach: Reach, target: str) -> bool:
    """Whether a scope of any effect covers a target. A path is in the spelling of `spell`."""
    return (PathScope.of(reach) if reach.effect in PATH_EFFECTS else reach).allows(target)
