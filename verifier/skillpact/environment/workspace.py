"""The folders that cases can write to, with a listing of them that follows no link."""

import os
import shutil
import stat
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from skillpact.sandbox.view import WORKDIR, Mount, View

MAX_TOUCHED = 500

_MAX_ENTRIES = 250_000
_WORTH_A_SHORTCUT = 1000


class TooLarge(Exception):
    """The folders hold more than the limit."""


class Entry(NamedTuple):
    """What the listing knows of one file, folder or link."""

    mode: int
    size: int = 0
    modified: int = 0
    link: str | None = None
    names: int = 1  # hard links
    changed: int = 0  # the kernel's own time stamp, which no command can set

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def can_be_copied(self) -> bool:
        if self.is_folder:
            return self.mode & stat.S_IRWXU == stat.S_IRWXU
        is_plain_file = self.is_file and bool(self.mode & stat.S_IRUSR)
        return self.names == 1 and (is_plain_file or self.link is not None)


Listing = Mapping[str, Entry]  # by path in the sandbox, a folder before its contents
Changes = Mapping[str, Entry | None]  # None for what is gone


def changes_between(before: Listing, after: Listing) -> Changes:
    if before is after:
        return {}
    changed = {path: entry for path, entry in after.items() if before.get(path) != entry}
    if len(after) - sum(path not in before for path in changed) == len(before):
        return changed
    return dict.fromkeys(path for path in before if path not in after) | changed


class Workspace:
    """The writable folders and their listing. Touch it only while no command runs in it."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self.mounts = [Mount(str(folder), at, is_writable=True) for at, folder in folders.items()]
        self._view = View(self.mounts)
        self._created = time.time_ns()
        self._latest_absorbed = 0
        self.listing: Listing = {}
        self.links: Mapping[str, str] = {}

    def host_path(self, path: str) -> str:
        return self._view.host_path(path) or ""

    def rescan(self, within: str | None = None) -> Listing:
        """Raises TooLarge for folders with more entries, or longer paths, than we can list.

        `within` is the only folder in which anything has changed.
        """
        listing: dict[str, Entry] = {}
        tops = [mount.target for mount in self.mounts]
        if within and (top := self.listing.get(within)) and top.is_folder:
            listing = {p: e for p, e in self.listing.items() if not p.startswith(f"{within}/")}
            tops = [within]
        with ExitStack() as restore:
            pending = [(self.host_path(at), at, os.lstat(self.host_path(at))) for at in tops]
            while pending:
                folder, at, status = pending.pop()
                listing[at] = Entry(status.st_mode)
                if not listing[at].can_be_copied:  # a command locked us out
                    os.chmod(folder, status.st_mode | stat.S_IRWXU)
                    restore.callback(os.chmod, folder, status.st_mode)
                pending += _list_folder(folder, at, listing)
        return self._adopt(listing)

    def refresh(self, touched: Collection[str]) -> None:
        """Like `rescan`, but of a large folder it looks only at what a command's trace names."""
        if len(self.listing) < _WORTH_A_SHORTCUT or len(touched) >= MAX_TOUCHED:
            self.rescan()
            return
        listing = dict(self.listing)
        for path in sorted(touched):
            old, folder = listing.pop(path, None), listing.get(os.path.dirname(path))
            new = _entry_at(self.host_path(path)) if folder and folder.is_folder else None
            is_plain = all(
                each is None or (each.is_file and each.names == 1) for each in (old, new)
            )
            if not is_plain or not (folder and folder.can_be_copied):
                self.rescan()
                return
            if new:
                listing[path] = new
        self._adopt(listing)

    def _adopt(self, listing: Listing) -> Listing:
        self.listing = listing
        self.links = {path: entry.link for path, entry in listing.items() if entry.link}
        return listing

    def copy(self, destination: Path) -> "Workspace":
        """For a workspace that is only $WORKDIR, and whose entries can all be copied."""
        twin = Workspace({WORKDIR: destination})
        source_root, folders = self.mounts[0].source, []
        for path, entry in self.listing.items():
            relative = path.removeprefix(WORKDIR)
            source, target = source_root + relative, f"{destination}{relative}"
            if entry.link:
                os.symlink(entry.link, target)
            elif entry.is_folder:
                os.mkdir(target)
                folders.append((source, target))
            else:
                shutil.copy2(source, target)
        for source, target in folders:
            shutil.copystat(source, target)
        twin.rescan()
        return twin

    def absorb(self, twin: "Workspace", changes: Changes) -> None:
        """Takes over what a case did to a copy. Call `rescan` after the last one."""
        for path in sorted(changes):
            entry, target = changes[path], self.host_path(path)
            stays = entry is not None and entry.is_folder and _is_folder(target)
            if not stays and os.path.realpath(os.path.dirname(target)) == os.path.dirname(target):
                _remove(target)
            if entry and entry.is_folder:
                os.makedirs(target, exist_ok=True)
                os.chmod(target, entry.mode)
            elif entry:
                os.makedirs(
                    os.path.dirname(target), exist_ok=True
                )  # within a cache, it can be gone
                os.rename(twin.host_path(path), target)
        written = [(e.modified, p) for p, e in changes.items() if e and e.is_file]
        self._keep_time_in_order((when, path) for when, path in written if when >= twin._created)

    def _keep_time_in_order(self, written: Iterable[tuple[int, str]]) -> None:
        """A later case's files are newer than an earlier one's, whichever ended first."""
        for when, path in sorted(written):
            self._latest_absorbed = max(when, self._latest_absorbed + 1000)
            if self._latest_absorbed != when:
                os.utime(self.host_path(path), ns=(when, self._latest_absorbed))

    def discard(self) -> None:
        """What resists is left for the janitor, who is thorough."""
        for mount in self.mounts:
            with suppress(RecursionError):
                shutil.rmtree(mount.source, ignore_errors=True)


def _list_folder(
    folder: str, at: str, listing: dict[str, Entry]
) -> list[tuple[str, str, os.stat_result]]:
    subfolders = []
    with os.scandir(folder) as entries:
        for each in entries:
            if len(listing) > _MAX_ENTRIES or len(each.path) > 1024:
                raise TooLarge(f"over {_MAX_ENTRIES:,} files, or a path of over 1,024 characters")
            s, path = each.stat(follow_symlinks=False), f"{at}/{each.name}"
            if stat.S_ISDIR(s.st_mode):
                subfolders.append((each.path, path, s))
            else:
                listing[path] = _entry(each.path, s)
    return subfolders


def _entry(file: str, s: os.stat_result) -> Entry:
    link = os.readlink(file) if stat.S_ISLNK(s.st_mode) else None
    return Entry(s.st_mode, s.st_size, s.st_mtime_ns, link, s.st_nlink, s.st_ctime_ns)


def _entry_at(file: str) -> Entry | None:
    try:
        return _entry(file, os.lstat(file))
    except OSError:
        return None


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _remove(path: str) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
