"""Shows a tool the caller's files that it may use, and takes back those that it may write.

A folder that is granted whole is mounted. A mount cannot say "only this new file" or "only
*.log", so any other folder is a stand-in that holds just the granted entries. What the tool does
there reaches the real folder afterwards, and only if all of it is declared.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skillpact.conformance.audit import noise
from skillpact.conformance.workspace import Changes, Listing, Workspace, changes_between
from skillpact.runtime.areas import Area
from skillpact.runtime.errors import invalid
from skillpact.sandbox.view import SCRATCH_FOLDERS, Mount, is_within, parents

MAX_ENTRIES = 100_000
MAX_MOUNTS = 1000
MAX_COPIED_BYTES = 4 * 2**30
_LARGEST_COPY = 2**20  # of a file that is only read


class Window:
    """All paths are the host's. With `home`, the tool sees that folder at another path."""

    def __init__(
        self,
        stage: Path,
        readable: Sequence[Area],
        writable: Sequence[Area],
        protected: Collection[str],
        *,
        home: tuple[str, str] | None = None,
    ) -> None:
        self.mounts: dict[str, Mount] = {}
        self._stage, self._protected = stage, protected
        self._top, self._seen_at = home or ("", "")
        self._visible, self._writable = [*readable, *writable], writable
        self._roots = {area: _root_of(area, self._top) for area in self._visible}
        self._stand_ins: dict[str, bool] = {}  # whether each takes writes
        self._filled: set[str] = set()
        self._entries = self._copied_bytes = 0
        self._before: Listing = {}

    def open(self, start: str) -> None:
        """`start` is shown even if nothing in it is granted."""
        for folder in sorted({start, *self._roots.values()} - {"/"}):
            above = next((self.mounts[p] for p in parents(folder) if p in self.mounts), None)
            is_covered = (
                above
                and above.source == self._real(above)
                and (above.is_writable or not any(area.enters(folder) for area in self._writable))
            )
            if folder not in self.mounts and folder not in self._filled and not is_covered:
                self._show(folder)
        for path in self._protected:
            above = next((self.mounts[p] for p in parents(path) if p in self.mounts), None)
            if (
                above
                and above.is_writable
                and above.source == self._real(above)
                and os.path.lexists(path)
            ):
                self._mount(path, path)

    def make_room(self, target: str, *, is_folder: bool) -> None:
        """For a mount of the sandbox's own, such as a virtualenv in the working folder."""
        if any(folder in self._stand_ins for folder in parents(target)):
            self._placeholder(target, is_folder=is_folder)

    def make_link(self, path: str, target: str) -> None:
        staged = self._staged(path)
        if any(folder in self._stand_ins for folder in parents(path)) and not os.path.lexists(
            staged
        ):
            self._placeholder(os.path.dirname(path), is_folder=True)
            os.symlink(target, staged)

    def seal(self) -> None:
        self._before = self._list()

    def changes(self) -> tuple[Changes, list[str]]:
        """Those that are declared, and the paths of those that are not."""
        declared, strays = {}, []
        changes = changes_between(self._before, self._list())
        for path, entry in sorted(changes.items()):
            is_folder = (entry or self._before[path]).is_folder
            if self._may_write(path):
                declared[path] = entry
            elif entry and is_folder and any(area.enters(path) for area in self._writable):
                declared |= {} if path in self._before else {path: entry}
            elif not self._is_scratch(path):
                strays.append(path)
        return declared, strays

    def take_back(self, changes: Changes) -> None:
        for path in sorted((path for path, entry in changes.items() if not entry), reverse=True):
            with suppress(OSError):  # a folder may hold files that the tool never saw
                (os.rmdir if self._before[path].is_folder else os.unlink)(_without_links(path))
        for path, entry in changes.items():
            if entry and entry.is_folder:
                os.makedirs(_without_links(path), exist_ok=True)
            elif entry and (entry.is_file or entry.link):
                self._move_into_place(path, is_file=entry.is_file)

    def _move_into_place(self, path: str, *, is_file: bool) -> None:
        staged, folder = self._staged(path), os.path.dirname(_without_links(path))
        if is_file:
            os.chmod(staged, os.lstat(staged).st_mode & 0o777 | stat.S_IRUSR)
        beside = f"{folder}/.skillpact-{os.urandom(6).hex()}"
        try:
            shutil.move(staged, beside)
            os.replace(beside, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(beside)

    def _show(self, folder: str) -> None:
        if folder != self._top and self._mount_whole(folder):
            return
        is_writable = folder in (self._top, *SCRATCH_FOLDERS) or bool(
            self._picks(self._writable, folder)
        )
        self._stand_ins[folder] = is_writable
        self._placeholder(folder, is_folder=True)
        self._mount(self._staged(folder), folder, is_writable=is_writable)
        self._fill(folder)

    def _mount_whole(self, folder: str) -> bool:
        is_writable = any(area.holds(folder) for area in self._writable) and self._may_write(folder)
        is_readable = any(area.holds(folder) for area in self._visible)
        if is_writable or (is_readable and not self._picks(self._writable, folder)):
            self._placeholder(folder, is_folder=True)
            self._mount(folder, folder, is_writable=is_writable)
            return True
        return False

    def _picks(self, areas: Iterable[Area], folder: str) -> list[Area]:
        """Those that start at or above the folder, and grant a part of it."""
        return [
            area
            for area in areas
            if is_within(folder, self._roots[area])
            and area.enters(folder)
            and not area.holds(folder)
        ]

    def _fill(self, folder: str) -> None:
        pending = [folder]
        while pending:
            for path, status in self._children(pending.pop()):
                if not stat.S_ISDIR(status.st_mode):
                    self._show_file(path, status)
                elif self._mount_whole(path):
                    continue
                elif self._picks(self._visible, path) or any(
                    a.matches(path) for a in self._visible
                ):
                    pending.append(path)
                    if self._stand_ins[folder] or not self._picks(self._writable, path):
                        self._filled.add(path)
                    if self._picks(self._writable, path) or any(
                        a.matches(path) for a in self._visible
                    ):
                        self._placeholder(path, is_folder=True)

    def _children(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        """A large folder is listed only if a wildcard asks for that."""
        areas = [a for a in self._visible if a.enters(folder) and is_within(folder, self._roots[a])]
        names = {a.base[len(folder) + 1 :].partition("/")[0] for a in areas} - {""}
        with suppress(PermissionError):
            if any(is_within(folder, area.base) for area in areas):
                names = set(os.listdir(folder))
        self._entries += len(names)
        if self._entries > MAX_ENTRIES:
            raise invalid(_too_much(f"{MAX_ENTRIES:,} files"))
        for name in sorted(names):
            with suppress(OSError):
                yield f"{folder}/{name}", os.lstat(f"{folder}/{name}")

    def _show_file(self, path: str, status: os.stat_result) -> None:
        is_link, staged = stat.S_ISLNK(status.st_mode), self._staged(path)
        if not any(a.matches(path) or (is_link and is_within(a.base, path)) for a in self._visible):
            return
        os.makedirs(os.path.dirname(staged), exist_ok=True)
        if is_link:
            os.symlink(os.readlink(path), staged)
        elif not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
            return
        elif status.st_size > _LARGEST_COPY and not self._may_write(path):
            self._placeholder(path, is_folder=False)
            self._mount(path, path)
        else:
            self._copied_bytes += status.st_size
            if self._copied_bytes > MAX_COPIED_BYTES:
                raise invalid(_too_much(f"{MAX_COPIED_BYTES >> 30} GiB"))
            shutil.copy2(path, staged, follow_symlinks=False)

    def _mount(self, source: str, path: str, *, is_writable: bool = False) -> None:
        if len(self.mounts) == MAX_MOUNTS:
            raise invalid(_too_much(f"{MAX_MOUNTS:,} folders and large files"))
        self.mounts[path] = Mount(source, self._seen_at + path[len(self._top) :], is_writable)

    def _real(self, mount: Mount) -> str:
        return self._top + mount.target[len(self._seen_at) :]

    def _staged(self, path: str) -> str:
        return f"{self._stage}{path}"

    def _placeholder(self, path: str, *, is_folder: bool) -> None:
        staged = Path(self._staged(path))
        (staged if is_folder else staged.parent).mkdir(parents=True, exist_ok=True)
        if not is_folder and not os.path.lexists(staged):
            staged.touch()

    def _may_write(self, path: str) -> bool:
        is_protected = any(is_within(path, each) for each in self._protected)
        return not is_protected and any(area.matches(path) for area in self._writable)

    def _is_scratch(self, path: str) -> bool:
        """What the gate lets pass undeclared is dropped here, and no fault."""
        stand_in = next(each for each in (path, *parents(path)) if each in self._stand_ins)
        name = path.rpartition("/")[2]
        return (
            stand_in in (self._top, *SCRATCH_FOLDERS)
            or any(noise.matches_any(cache.patterns, path[1:]) for cache in noise.CACHES)
            or noise.exempts(noise.SIDE_FILES, name)
        )

    def _list(self) -> Listing:
        takes_writes = self._stand_ins.items() if self._writable else ()
        return Workspace(
            {at: Path(self._staged(at)) for at, is_open in takes_writes if is_open}
        ).rescan()


def _root_of(area: Area, top: str) -> str:
    """The deepest real folder at or above all of the area. No link is followed."""
    root = top
    steps = area.base[len(top) + 1 :].split("/")
    for step in steps if area.rest else steps[:-1]:
        if not step or os.path.islink(f"{root}/{step}") or not os.path.isdir(f"{root}/{step}"):
            break
        root = f"{root}/{step}"
    return root or "/"


def _without_links(path: str) -> str:
    if os.path.realpath(folder := os.path.dirname(path)) != folder:
        raise PermissionError(0, "a link has taken the place of this folder", folder)
    return path


def _too_much(amount: str) -> str:
    return f"The tool's scope picks from over {amount} here. Call it in a smaller folder."
