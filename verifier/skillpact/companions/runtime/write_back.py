"""Takes what a tool did in its mount plan's stand-ins to the real folders: all of it, or none."""

import fcntl
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from skillpact.audit import exemptions
from skillpact.companions.runtime.mount_plan import MountPlan, stamp_of
from skillpact.environment.workspace import Entry, Listing, Workspace, changes_between
from skillpact.skill.globs import matches_any
from skillpact.support import atomic
from skillpact.support.posix_paths import parents


class WriteBack:
    """The changes that one call made to its copies of the caller's files."""

    def __init__(self, plan: MountPlan) -> None:
        """Call it once the mounts are as the tool will find them."""
        self._plan = plan
        self._before = self._list()
        self._declared: dict[str, Entry | None] = {}

    def strays(self) -> list[str]:
        """Sorts what has changed, and returns what is not declared."""
        changes, strays = changes_between(self._before, self._list()), []
        removed = {self._before[path].size for path, entry in changes.items() if not entry}
        for path, entry in sorted(changes.items()):
            is_on_the_way = entry and entry.is_folder and self._plan.writable.enters(path)
            may_be_a_move = entry and entry.is_file and entry.size in removed
            if self._plan.may_write(path) or is_on_the_way:
                self._declared[path] = entry
            elif may_be_a_move or not self._is_scratch(path):
                strays.append(path)
        return strays

    def conflicts(self) -> list[str]:
        """The changed files that someone else has changed meanwhile, or is working in."""
        copied = self._plan.copied
        files = (p for p, e in self._declared.items() if not (e or self._before[p]).is_folder)
        return [
            path
            for path in files
            if (stamp_of(os.lstat(path)) if os.path.lexists(path) else None) != copied.get(path)
            or _is_an_open_database(exemptions.main_file_of(path))
        ]

    def apply(self) -> None:
        """Removals go last, so that a failure cannot lose a file that was only moved."""
        changes = self._declared
        gone = sorted((path for path, entry in changes.items() if not entry), reverse=True)
        for path, entry in changes.items():
            if entry and entry.is_folder:
                if path in self._plan.copied:
                    os.unlink(_without_links(path))
                os.makedirs(_without_links(path), exist_ok=True)
            elif entry and (entry.is_file or entry.link):
                _put_in_place(self._plan.staged(path), _without_links(path))
        for path in gone:
            with suppress(OSError):  # a folder may hold files that the tool never saw
                (os.rmdir if self._before[path].is_folder else os.unlink)(_without_links(path))

    def _is_scratch(self, path: str) -> bool:
        """What the gate lets pass undeclared is dropped here, and is no fault."""
        plan = self._plan
        stand_in = next(each for each in (path, *parents(path)) if each in plan.stand_ins)
        return (
            stand_in in plan.scratch_folders
            or any(matches_any(cache.patterns, path[1:]) for cache in exemptions.CACHES)
            or exemptions.main_file_of(path) in plan.copied.keys() - {path}
        )

    def _list(self) -> Listing:
        plan = self._plan
        takes_writes = plan.stand_ins.items() if plan.writable.by_root else ()
        return Workspace({at: Path(plan.staged(at)) for at, does in takes_writes if does}).rescan()


def _put_in_place(staged: str, path: str) -> None:
    old = os.lstat(path) if os.path.lexists(path) else None
    if not os.path.islink(staged):
        os.chmod(staged, os.lstat(staged).st_mode & 0o777 | stat.S_IRUSR)
    beside = atomic.staging_path(Path(path))
    try:
        shutil.move(staged, beside)
        with suppress(PermissionError):
            os.lchown(beside, *((old.st_uid, old.st_gid) if old else (-1, -1)))
        os.replace(beside, path)
    except OSError as error:  # it would name the staged file
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        beside.unlink(missing_ok=True)


def _is_an_open_database(path: str) -> bool:
    """SQLite holds a lock for as long as it has a write-ahead log open, and would undo our copy."""
    if not os.path.isfile(path) or not os.path.exists(f"{path}-shm"):
        return False
    try:
        with open(path, "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return True
    return False


def _without_links(path: str) -> str:
    if os.path.realpath(folder := os.path.dirname(path)) != folder:
        raise PermissionError(0, "a link has taken the place of this folder", folder)
    return path
