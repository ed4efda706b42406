"""Plans how a tool is shown the caller's files. It only looks, and changes nothing.

The tool works in stand-ins: folders of our own, with copies of what it may write. A folder that it
may only read is mounted, unless it is small. Of the rest of the working folder it gets the names.
"""

import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from skillpact.analysis.sensitive import INSTALLED_PACKAGES
from skillpact.audit import exemptions
from skillpact.companions.runtime.errors import invalid
from skillpact.companions.runtime.files.access import FileAccess
from skillpact.companions.runtime.files.path_sets import PathSets
from skillpact.companions.runtime.files.protected_paths import without_logins
from skillpact.support.posix_paths import is_within, parents

MAX_ENTRIES = 100_000
MAX_ENTRIES_SEARCHED = 2_000_000
MAX_MOUNTS = 1000
MAX_COPIED_BYTES = 4 * 2**30
MAX_NAMES = 5000
LIVE_ABOVE_FILES = 50_000
LIVE_ABOVE_BYTES = 2 * 2**30

_LARGEST_COPY = 2**20  # of a file that is only read
_MAX_FILE_MOUNTS = 200  # each costs more than the one before
_MAX_NAMES_OF_NO_INTEREST = 200
_GIT_NEVER_REWRITES = re.compile(r"\.git/(objects|lfs/objects)/")


class TooMuchToCopy(Exception):
    """The folders that the tool may write have to be mounted live."""


class Surroundings(NamedTuple):
    """What a plan has to know of the sandbox."""

    private: Collection[str]  # our own folders, which no tool sees
    taken: Collection[str] = ()  # paths at which programs are mounted
    small_folder: int = 30  # up to so many entries are copied rather than mounted
    home: str = ""  # if the plan is for the scopes that are declared in the home


class MountPlan:
    """What a tool is shown, by the host's paths."""

    def __init__(self, access: FileAccess, around: Surroundings, *, is_live: bool) -> None:
        self.stand_ins: list[str] = []  # the topmost
        self.folders: dict[str, int] = {}  # all those to be made in them, with their modes
        self.copies: dict[str, os.stat_result] = {}
        self.names: dict[str, os.stat_result] = {}  # files that show, but cannot be read
        self.mounts: dict[str, bool] = {}  # real paths, and whether they are writable
        self.covers: dict[str, bytes | None] = {}  # in mounted folders; None for an empty folder
        self.hidden: list[str] = []
        self.unlisted: list[str] = []  # folders that have too many names
        self.closed: list[str] = []  # those of them of which nothing shows
        self.access, self.is_live, self._around = access, is_live, around
        readable, writable = (
            [each for each in path_sets if each.is_in_home == bool(around.home)]
            for path_sets in (access.readable, access.writable)
        )
        self.writable = PathSets(writable, around.home)
        self._visible = PathSets([*readable, *writable], around.home)
        self._could_be_live = any(each.is_a_whole_folder for each in writable)
        self._on_the_way = {folder for path in around.taken for folder in parents(path)}
        self._visited: set[str] = set()
        self._entries = self._searched = self._copied_bytes = 0

    def add(self, starts: Collection[str]) -> None:
        """Plans for all that is granted. The `starts` are shown even if nothing in them is."""
        for folder in sorted({*starts, *self._visible.by_root} - {"/"}):
            if folder not in self._visited and self.mounts.keys().isdisjoint(parents(folder)):
                is_below_one = not set(self.stand_ins).isdisjoint(parents(folder))
                self._fill(folder)
                if folder not in self.mounts and not is_below_one:
                    self.stand_ins.append(folder)

    def add_names(self, cwd: str) -> None:
        """Adds the names of the other files in the working folder, the nearest first."""
        later = self._add_names([cwd], MAX_NAMES, is_of_interest=True)
        self._add_names(later, _MAX_NAMES_OF_NO_INTEREST, is_of_interest=False)

    def may_write(self, path: str) -> bool:
        is_granted = path not in self.mounts and _is_in(self.writable, path)
        return is_granted and not self.access.protects(path)

    def leads_to_writable(self, folder: str) -> bool:
        return self.writable.enters(folder) and not self.access.protects(folder, is_folder=True)

    def may_link_to(self, target: str) -> bool:
        """A link to anything else would hand that to whoever reads the tool's output."""
        if not set(self._around.taken).isdisjoint(parents(target)):
            return not is_within(target, "/etc")
        is_in_reach = is_within(target, self.access.bindings.cwd) or self._visible.matches(target)
        return is_in_reach and not self.access.hides(target, is_folder=os.path.isdir(target))

    def planted(self) -> list[str]:
        """After a live call: the new paths that the tool was not to write."""
        live = {path for path, is_writable in self.mounts.items() if is_writable}
        pending, found = [path for path in live if live.isdisjoint(parents(path))], []
        while pending:
            for each in _entries_of(pending.pop()):
                if not self.mounts.get(each.path, True) or each.path in self.covers:
                    continue
                is_listed = self.access.startup.is_listed(each.path)
                is_suspect = is_listed or self.access.rules["write"].denying(each.path)
                is_old = each.path in self.mounts or each.path in self._visited
                if is_suspect and not is_old and self.access.protects(each.path):
                    found.append(each.path)
                elif each.is_dir(follow_symlinks=False):
                    pending.append(each.path)
        return found

    def _add_names(self, tops: list[str], room: int, *, is_of_interest: bool) -> list[str]:
        """Returns the folders that it has put off: git's own, and those of installed packages."""
        pending, later = deque(tops), list[str]()
        while pending:
            folder = pending.popleft()
            if folder in self.mounts or folder in self._around.taken:
                continue
            unseen = filter(self._is_unseen, _entries_of(folder))
            found = list(islice(unseen, room + len(self._visited) + 1))
            if (new := sum(each.path not in self._visited for each in found)) > room:
                self.unlisted += [folder] * is_of_interest
                is_needed = folder in self._visited or folder in self._on_the_way
                self.closed += [] if is_needed else [folder]
                continue
            room -= new
            for each in found:
                with suppress(OSError):
                    status = each.stat(follow_symlinks=False)
                    if not stat.S_ISDIR(status.st_mode):
                        self.names[each.path] = status
                        continue
                    self.folders.setdefault(each.path, status.st_mode)
                    is_put_off = is_of_interest and each.name in (".git", *INSTALLED_PACKAGES)
                    (later if is_put_off else pending).append(each.path)
        return later

    def _is_unseen(self, entry: os.DirEntry[str]) -> bool:
        path = entry.path
        if path in self.copies or path in self.mounts or path in self._around.private:
            return False
        if entry.is_dir(follow_symlinks=False):
            return not self.access.rules["read"].denying(path, is_folder=True)
        return not _is_in(self._visible, path) and not self.access.rules["read"].denying(path)

    def _fill(self, top: str) -> None:
        pending = [top]
        while pending:
            self._visited.add(folder := pending.pop())
            if self._mount_whole(folder):
                continue
            self.folders[folder] = os.lstat(folder).st_mode if os.path.isdir(folder) else 0o700
            for path, status in self._children(folder):
                is_folder = stat.S_ISDIR(status.st_mode)
                leads_on = not stat.S_ISREG(status.st_mode) and self._visible.enters(path)
                if not (leads_on or _is_in(self._visible, path)):
                    continue
                if self.access.hides(path, is_folder=is_folder):
                    self.hidden.append(path)
                elif is_folder:
                    pending.append(path)
                else:
                    self._show_file(path, status)

    def _mount_whole(self, folder: str) -> bool:
        if folder == self._around.home or not self._visible.holds(folder):
            return False
        if self.is_live and self.writable.holds(folder) and self.may_write(folder):
            self._mount(folder, is_writable=True)
        elif self.leads_to_writable(folder) or _is_small(folder, self._around.small_folder):
            return False
        else:
            self._mount(folder)
        self._guard_within(folder)
        return True

    def _guard_within(self, mounted: str) -> None:
        """Covers what is hidden in a mounted folder, and locks what is protected in a live one."""
        access, pending = self.access, [(mounted, self.mounts[mounted])]
        while pending:
            folder, is_writable = pending.pop()
            is_installed = os.path.basename(folder) in INSTALLED_PACKAGES
            if is_installed and not is_writable and not access.rules["read"].denies_any:
                continue
            for entry in _entries_of(folder):
                self._searched += 1
                if self._searched > MAX_ENTRIES_SEARCHED:
                    raise invalid(_too_much(f"{MAX_ENTRIES_SEARCHED:,} files"))
                path, is_folder = entry.path, entry.is_dir(follow_symlinks=False)
                if entry.is_symlink():
                    self._visited.add(path)
                    access.note_link(path)
                elif self._cover(entry):
                    self._pin_folders_above(path, mounted)
                elif is_writable and access.protects(path, is_folder=is_folder):
                    self._mount(path)
                    self._pin_folders_above(path, mounted)
                    pending += [(path, False)] * is_folder
                elif is_folder:
                    pending.append((path, is_writable))

    def _cover(self, entry: os.DirEntry[str]) -> bool:
        path, is_folder = entry.path, entry.is_dir(follow_symlinks=False)
        is_hidden = self.access.hides(path, is_folder=is_folder)
        self.hidden += [path] * is_hidden
        if is_hidden or path in self._around.private or not (is_folder or entry.is_file()):
            self.covers[path] = None if is_folder else b""
        elif cleaned := without_logins(path):
            self.covers[path] = cleaned
        if len(self.covers) > MAX_MOUNTS:
            raise invalid(_too_much(f"{MAX_MOUNTS:,} secrets and sockets"))
        return path in self.covers

    def _pin_folders_above(self, path: str, mounted: str) -> None:
        """A mount point cannot be renamed, to make room for another folder of its name."""
        above = next(each for each in parents(path) if each in self.mounts)
        for folder in parents(path) if self.mounts[above] else ():
            if folder != mounted and is_within(folder, mounted):
                self._mount(folder, is_writable=True)

    def _children(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        """A large folder is listed only if a wildcard asks for that."""
        picking = list(self._visible.picking_from(folder))
        names = {each.base[len(folder) + 1 :].partition("/")[0] for each in picking}
        if any(len(each.base) <= len(folder) for each in picking):
            names = {entry.name for entry in _entries_of(folder)}
        else:
            names |= {name + ending for name in names for ending in exemptions.SIDE_FILE_ENDINGS}
        self._entries += len(names)
        if self._entries > LIVE_ABOVE_FILES and self._could_be_live and not self.is_live:
            raise TooMuchToCopy
        if self._entries > MAX_ENTRIES:
            raise invalid(_too_much(f"{MAX_ENTRIES:,} files"))
        for path in sorted(f"{folder}/{name}" for name in names):
            if path not in self._around.private and path not in self._around.taken:
                with suppress(OSError):
                    yield path, os.lstat(path)

    def _show_file(self, path: str, status: os.stat_result) -> None:
        if stat.S_ISLNK(status.st_mode):
            self.access.note_link(path)
        elif not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
            return
        elif (
            status.st_size > _LARGEST_COPY
            and len(self.mounts) < _MAX_FILE_MOUNTS
            and (_GIT_NEVER_REWRITES.search(path) or not self.may_write(path))
        ):
            self._mount(path)
            return
        self.copies[path] = status
        self._copied_bytes += status.st_size
        if self._copied_bytes > LIVE_ABOVE_BYTES and self._could_be_live and not self.is_live:
            raise TooMuchToCopy
        if self._copied_bytes > MAX_COPIED_BYTES:
            raise invalid(_too_much(f"{MAX_COPIED_BYTES >> 30} GiB"))

    def _mount(self, path: str, *, is_writable: bool = False) -> None:
        self.mounts[path] = is_writable
        if len(self.mounts) > MAX_MOUNTS:
            raise invalid(_too_much(f"{MAX_MOUNTS:,} folders and large files"))


def _is_in(path_sets: PathSets, path: str) -> bool:
    """A database comes with its journal."""
    if path_sets.matches(path):
        return True
    return (main := exemptions.main_file_of(path)) != path and path_sets.matches(main)


def _entries_of(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def _is_small(folder: str, entries: int) -> bool:
    pending, room = [folder], entries * _LARGEST_COPY // 16
    while pending:
        for entry in _entries_of(pending.pop()):
            pending += [entry.path] * entry.is_dir(follow_symlinks=False)
            entries -= 1
            with suppress(OSError):
                room -= min(entry.stat(follow_symlinks=False).st_size, _LARGEST_COPY)
            if entries < 0 or room < 0:
                return False
    return True


def _too_much(amount: str) -> str:
    return f"The tool's scope picks from over {amount} here. Call it in a smaller folder."
