"""Shows a tool the caller's files that it may use.

A folder that is granted whole is mounted. A mount cannot say "only this new file" or "only
*.log", so any other folder is a stand-in that holds just the granted entries.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillpact.audit import exemptions
from skillpact.companions.runtime.errors import invalid
from skillpact.companions.runtime.path_sets import PathSet, PathSets
from skillpact.sandbox.view import SCRATCH_FOLDERS, Mount
from skillpact.support.posix_paths import parents

MAX_ENTRIES = 100_000
MAX_MOUNTS = 1000
MAX_COPIED_BYTES = 4 * 2**30
_LARGEST_COPY = 2**20  # of a file that is only read

Stamp = tuple[int, int, int]


class Guarded(NamedTuple):
    """The paths that stay protected, whatever is granted around them."""

    read_only: Collection[str]
    hidden: str


class MountPlan:
    """What a tool is shown, by the host's paths. It sees a `home` at another path."""

    def __init__(
        self,
        environment: Path,
        readable: Sequence[PathSet],
        writable: Sequence[PathSet],
        guarded: Guarded,
        *,
        home: tuple[str, str] = ("", ""),
    ) -> None:
        self.mounts: dict[str, Mount] = {}
        self.stand_ins: dict[str, bool] = {}  # whether each takes writes
        self.copied: dict[str, Stamp] = {}  # as the real files were
        self._top, self._seen_at = home
        self.scratch_folders = (self._top, *SCRATCH_FOLDERS)
        self.writable = PathSets(writable, self._top)
        self._visible = PathSets([*readable, *writable], self._top)
        self._environment, self._guarded = environment, guarded
        self._filled: set[str] = set()
        self._entries = self._copied_bytes = 0

    def open(self, start: str) -> None:
        """`start` is shown even if nothing in it is granted."""
        for folder in sorted({start, *self._visible.by_root} - {"/"}):
            above = self._real_mount_above(folder)
            is_covered = above and (
                self.mounts[above].is_writable or not self.writable.enters(folder)
            )
            if folder not in self.mounts and folder not in self._filled and not is_covered:
                self._show(folder)
        for path in filter(os.path.lexists, self._guarded.read_only):
            self._guard(path, path)
        (nothing := self._environment.with_name("nothing")).mkdir(exist_ok=True)
        self._guard(self._guarded.hidden, str(nothing))

    def staged(self, path: str) -> str:
        return f"{self._environment}{path}"

    def may_write(self, path: str) -> bool:
        is_guarded = not set(self._guarded.read_only).isdisjoint((path, *parents(path)))
        return not is_guarded and self._is_in(self.writable, path)

    def make_room(self, target: str, *, is_folder: bool) -> None:
        """For a mount, if it lies in a stand-in."""
        staged = Path(self.staged(target))
        (staged if is_folder else staged.parent).mkdir(parents=True, exist_ok=True)
        if not is_folder and not os.path.lexists(staged):
            staged.touch()

    def make_link(self, path: str, target: str) -> None:
        self.make_room(os.path.dirname(path), is_folder=True)
        with suppress(FileExistsError):
            os.symlink(target, self.staged(path))

    def _is_in(self, path_sets: PathSets, path: str) -> bool:
        """A database comes with its journal."""
        return path_sets.matches(path) or path_sets.matches(exemptions.main_file_of(path))

    def _real_mount_above(self, path: str) -> str | None:
        above = next((folder for folder in parents(path) if folder in self.mounts), None)
        return None if above in self.stand_ins else above

    def _guard(self, path: str, source: str) -> None:
        """Each folder on the way is a mount point too, which no tool can rename or replace."""
        above = self._real_mount_above(path)
        if above and self.mounts[above].is_writable:
            for folder in (each for each in parents(path) if len(each) > len(above)):
                self._mount(folder, folder, is_writable=True)
        if above and (self.mounts[above].is_writable or source != path):
            self._mount(source, path)

    def _show(self, folder: str) -> None:
        if folder != self._top and self._mount_whole(folder):
            return
        self.stand_ins[folder] = folder in self.scratch_folders or self.writable.splits(folder)
        self.make_room(folder, is_folder=True)
        self._mount(self.staged(folder), folder, is_writable=self.stand_ins[folder])
        pending = [folder]
        while pending:
            for path, status in self._children(pending.pop()):
                if not stat.S_ISDIR(status.st_mode):
                    self._show_file(path, status)
                elif not self._mount_whole(path) and self._needs_filling(path, folder):
                    pending.append(path)

    def _mount_whole(self, folder: str) -> bool:
        is_writable = self.writable.holds(folder) and self.may_write(folder)
        if is_writable or (self._visible.holds(folder) and not self.writable.splits(folder)):
            self.make_room(folder, is_folder=True)
            self._mount(folder, folder, is_writable=is_writable)
        return folder in self.mounts

    def _needs_filling(self, folder: str, stand_in: str) -> bool:
        takes_writes = self.writable.splits(folder)
        if takes_writes or self._visible.matches(folder):
            self.make_room(folder, is_folder=True)
        # One that takes writes within one that does not becomes a stand-in of its own.
        if (takes_writes and not self.stand_ins[stand_in]) or not self._visible.splits(folder):
            return False
        self._filled.add(folder)
        return True

    def _children(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        """A large folder is listed only if a wildcard asks for that."""
        names = {
            path_set.base[len(folder) + 1 :].partition("/")[0]
            for path_set in self._visible.picking_from(folder)
        }
        if "" in names or any(
            len(a.base) < len(folder) for a in self._visible.picking_from(folder)
        ):
            names = set(os.listdir(folder)) if os.access(folder, os.R_OK) else set()
        else:
            names |= {name + ending for name in names for ending in exemptions.SIDE_FILE_ENDINGS}
        self._entries += len(names)
        if self._entries > MAX_ENTRIES:
            raise invalid(_too_much(f"{MAX_ENTRIES:,} files"))
        for path in sorted({f"{folder}/{name}" for name in names} - {self._guarded.hidden}):
            with suppress(OSError):
                yield path, os.lstat(path)

    def _show_file(self, path: str, status: os.stat_result) -> None:
        is_link = stat.S_ISLNK(status.st_mode)
        is_readable = is_link or (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK))
        is_wanted = self._is_in(self._visible, path) or (is_link and self._visible.enters(path))
        if not is_readable or not is_wanted:
            return
        self.copied[path] = stamp_of(status)
        if is_link:
            self.make_link(path, os.readlink(path))
            return
        self.make_room(path, is_folder=False)
        if status.st_size > _LARGEST_COPY and not self.may_write(path):
            self._mount(path, path)
            return
        self._copied_bytes += status.st_size
        if self._copied_bytes > MAX_COPIED_BYTES:
            raise invalid(_too_much(f"{MAX_COPIED_BYTES >> 30} GiB"))
        shutil.copy2(path, self.staged(path), follow_symlinks=False)

    def _mount(self, source: str, path: str, *, is_writable: bool = False) -> None:
        if len(self.mounts) == MAX_MOUNTS:
            raise invalid(_too_much(f"{MAX_MOUNTS:,} folders and large files"))
        self.mounts[path] = Mount(source, self._seen_at + path[len(self._top) :], is_writable)


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _too_much(amount: str) -> str:
    return f"The tool's scope picks from over {amount} here. Call it in a smaller folder."
