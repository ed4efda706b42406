"""Spells a trace's paths as a contract does, so that the scope algebra can judge them."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from skillpact.environment.paths import PathScope
from skillpact.skill.globs import glob
from skillpact.support.posix_paths import is_within, parents

_HOME = re.compile(r"(?:/home/[^/]+|/Users/[^/]+|/root|[A-Za-z]:/Users/[^/]+)(?=/|$)")
_TEMPORARY = re.compile(r"(?:/tmp|/var/tmp|/var/folders/[^/]+/[^/]+/T)(?=/|$)")
_VARIABLE = re.compile(r"\$\{?(HOME|PWD|TMPDIR|CLAUDE_PROJECT_DIR|(?:CLAUDE_)?SKILL_DIR)\}?(?=/|$)")
_MEANINGS = {"HOME": "~", "PWD": ".", "TMPDIR": "$TMPDIR", "CLAUDE_PROJECT_DIR": "$WORKDIR"}
_NO_PROJECT = re.compile(r"/(?:etc|usr|bin|sbin|lib\w*|dev|proc|sys|run|boot)(?:/|$)|~/\.")
_MAX_SUFFIXES, _MAX_GLOBS = 12, 100


class TracePaths(NamedTuple):
    """The folders against which one trace's paths are spelt."""

    workdir: str | None = None  # some formats do not record it
    skill_name: str | None = None
    skill_folders: tuple[str, ...] = ()

    def spell(self, path: str) -> str:
        """For a path that `resolve` gave."""
        return _spell(self, path)

    def readings(self, path: str) -> list[str]:
        """Where the project's folder is unknown, any folder above the path may be that."""
        spelt = self.spell(path)
        is_in_doubt = not self.workdir and _is_absolute(path) and not spelt.startswith("$SKILL_DIR")
        if not is_in_doubt or _NO_PROJECT.match(spelt):
            return [spelt]
        steps = path.split("/")[2:][-_MAX_SUFFIXES:]
        return [spelt, *("/".join(["$WORKDIR", *steps[n:]]) for n in range(len(steps)))]

    def is_in(self, scope: PathScope, path: str, *, is_folder: bool = False) -> bool:
        return any(scope.allows(each, is_folder=is_folder) for each in self.readings(path))

    def outside(self, paths: Iterable[str], covering: Iterable[str]) -> list[str]:
        """Those of `paths` that no file, folder or glob of `covering` holds."""
        named = {each for path in covering for each in self.readings(path)}
        globs = [glob(path) for path in named if "*" in path][:_MAX_GLOBS]

        def is_covered(path: str) -> bool:
            around = (up[1:] for s in self.readings(path) for up in (f"/{s}", *parents(f"/{s}")))
            return any(each in named or any(g.matches(each) for g in globs) for each in around)

        return [path for path in paths if not is_covered(path)]


def resolve(path: str, cwd: str | None) -> str:
    """Absolute, or from `~` or a variable; relative only while the folder is unknown."""
    if path[1:3] == ":\\" or (cwd and cwd[1:3] == ":\\"):
        path, cwd = path.replace("\\", "/"), cwd and cwd.replace("\\", "/")
    if path[:1] == "$" and (variable := _VARIABLE.match(path)):
        path = _MEANINGS.get(variable[1], "$SKILL_DIR") + path[variable.end() :]
    if cwd and not _is_absolute(path) and path[:1] not in "~$":
        path = f"{cwd}/{path}"
    path = posixpath.normpath(path)
    is_alias = path.startswith(("/private/var", "/private/tmp"))  # macOS has both names
    return path.removeprefix("/private") if is_alias else path


def _is_absolute(path: str) -> bool:
    return path[:1] == "/" or path[1:3] == ":/"


@lru_cache(maxsize=1024)
def _spell(places: TracePaths, path: str) -> str:
    if places.skill_name:
        _, found, rest = f"/{path}/".partition(f"/skills/{places.skill_name}/")
        if found:
            return f"$SKILL_DIR/{rest}".rstrip("/")
    if places.workdir and is_within(path, places.workdir):
        return f"$WORKDIR/{path[len(places.workdir) :].lstrip('/')}".rstrip("/")
    for folder in places.skill_folders:
        if is_within(path, folder):
            return "$SKILL_DIR" + path[len(folder) :]
    for pattern, name in ((_TEMPORARY, "$TMPDIR"), (_HOME, "~")):
        if start := pattern.match(path):
            return name + path[start.end() :]
    if _is_absolute(path) or path[:1] in "~$" or is_within(path, ".."):
        return path
    return "$WORKDIR" if path == "." else f"$WORKDIR/{path}"
