"""Builds the folders that a mount plan describes, in a private folder of the call."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillpact.companions.runtime.files.mount_plan import MountPlan
from skillpact.companions.runtime.files.protected_paths import without_logins
from skillpact.companions.runtime.files.transaction import stamp_of
from skillpact.companions.runtime.files.write_back import Stage
from skillpact.sandbox.view import SCRATCH_FOLDERS, Mount
from skillpact.support.posix_paths import is_within, parents


class StandIns:
    """The stand-ins of one plan. With `home`, the tool sees that folder at another path."""

    def __init__(self, plan: MountPlan, folder: Path, home: tuple[str, str] = ("", "")) -> None:
        self._plan, self._folder = plan, folder
        self._home, self._seen_at = home
        self._scratch = {self._home, *SCRATCH_FOLDERS}
        for path, mode in sorted(plan.folders.items()):
            self.make_room(path, is_folder=True)
            os.chmod(self._staged(path), mode & 0o777 | stat.S_IRWXU)
        for path in plan.mounts:
            self.make_room(path, is_folder=os.path.isdir(path))
        for path in plan.copies:
            with suppress(FileNotFoundError):
                self._copy(path)
        for path, status in plan.names.items():
            with suppress(FileNotFoundError):
                self._put_name(path, status)
        for path in plan.closed:
            os.chmod(self._staged(path), 0)

    def mounts(self, cwd: str) -> Iterator[Mount]:
        plan = self._plan
        takes_writes = bool(plan.writable.by_root) and not plan.is_live
        for path in {*plan.stand_ins, *[cwd] * (cwd in plan.folders and not takes_writes)}:
            yield Mount(self._staged(path), self._seen(path), takes_writes or path in self._scratch)
        for path, is_writable in plan.mounts.items():
            yield Mount(path, self._seen(path), is_writable)
        for number, (path, content) in enumerate(plan.covers.items()):
            cover = self._folder.with_name(f"{self._folder.name}-cover-{number}")
            cover.mkdir() if content is None else cover.write_bytes(content)
            yield Mount(str(cover), self._seen(path))

    def stage(self) -> Stage:
        """What the write-back has to know."""
        plan = self._plan
        tops = (path for path in plan.stand_ins if plan.writable.by_root or path in self._scratch)
        return Stage(
            folders={path: Path(self._staged(path)) for path in tops},
            stamps={path: stamp_of(status) for path, status in plan.copies.items()},
            may_write=lambda path: not plan.is_live and plan.may_write(path),
            leads_to_writable=lambda path: not plan.is_live and plan.leads_to_writable(path),
            is_scratch=self._is_scratch,
            may_link_to=plan.may_link_to,
            home=self._home,
        )

    def make_room(self, path: str, *, is_folder: bool) -> None:
        staged = Path(self._staged(path))
        (staged if is_folder else staged.parent).mkdir(parents=True, exist_ok=True)
        if not is_folder and not os.path.lexists(staged):
            staged.touch()

    def make_link(self, path: str, target: str) -> None:
        self.make_room(os.path.dirname(path), is_folder=True)
        with suppress(FileExistsError):
            os.symlink(target, self._staged(path))

    def reopen(self) -> None:
        """So that the closed folders can be deleted."""
        for path in self._plan.closed:
            with suppress(OSError):
                if os.path.realpath(staged := self._staged(path)) == staged:
                    os.chmod(staged, stat.S_IRWXU)

    def _is_scratch(self, path: str) -> bool:
        """New, and not in a folder that stands for one of the caller's."""
        plan = self._plan
        if path in plan.copies or path in plan.names or path in plan.hidden:
            return False
        cwd = plan.access.bindings.cwd
        known = (p for p in (path, *parents(path)) if p in plan.folders or is_within(cwd, p))
        return next(known, None) in self._scratch

    def _copy(self, path: str) -> None:
        shutil.copy2(path, self._staged(path), follow_symlinks=False)
        if (cleaned := without_logins(path)) and not self._plan.may_write(path):
            os.unlink(self._staged(path))
            Path(self._staged(path)).write_bytes(cleaned)

    def _put_name(self, path: str, status: os.stat_result) -> None:
        """An unreadable file of the same size and age, which takes no room."""
        if stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(path), self._staged(path))
            return
        file = os.open(self._staged(path), os.O_WRONLY | os.O_CREAT, status.st_mode & 0o333)
        try:
            os.ftruncate(file, status.st_size)
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(file)

    def _staged(self, path: str) -> str:
        return f"{self._folder}{path}"

    def _seen(self, path: str) -> str:
        return self._seen_at + path[len(self._home) :]
