"""The files of a skill, listed without following links, and the snapshot that tests run."""

import os
import posixpath
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from functools import cached_property
from pathlib import Path

from skillpact.support.errors import Refusal
from skillpact.support.host import repository_root

MAX_PATH_BYTES = 1024
MAX_PATH_SEGMENTS = 32
MAX_ENTRIES = 500_000
MAX_SNAPSHOT_BYTES = 8 * 2**30


class Kind(Enum):
    """The type of an entry in a folder."""

    FILE = "regular file"
    FOLDER = "folder"
    LINK = "symbolic link"
    SPECIAL = "pipe, socket or device"


def walk(
    root: Path | str, skip: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[str, Kind]]:
    """Each path below `root`, relative and with slashes, a folder before its contents."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(os.path.join(root, prefix)) as entries:
            for entry in entries:
                path = prefix + entry.name
                if skip(path):
                    continue
                if entry.is_file(follow_symlinks=False):
                    yield path, Kind.FILE
                elif entry.is_dir(follow_symlinks=False):
                    yield path, Kind.FOLDER
                    pending.append(path + "/")
                else:
                    yield path, Kind.LINK if entry.is_symlink() else Kind.SPECIAL


def is_in_git_folder(path: str) -> bool:
    return "/.git/" in f"/{path}/"


def path_fault(path: str) -> str | None:
    """Why `path` cannot be hashed or archived."""
    segments = path.split("/")
    if re.match(r"/|[A-Za-z]:", path):
        return "is absolute"
    if "" in segments or "." in segments or ".." in segments:
        return 'has an empty, "." or ".." segment'
    if re.search(r"[\x00-\x1f\\]", path):
        return "holds a backslash or a control character"
    if not path.isascii() and re.search(r"[\ud800-\udfff]", path):
        return "is not UTF-8"
    if len(path.encode()) > MAX_PATH_BYTES or len(segments) > MAX_PATH_SEGMENTS:
        return f"is over {MAX_PATH_BYTES} bytes or {MAX_PATH_SEGMENTS} segments"
    return None


class SkillFiles:
    """Lists and reads the files below `root`: the skill's own folder, or a snapshot of it."""

    def __init__(
        self,
        origin: Path,
        root: Path | None = None,
        *,
        skip: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._skip = skip
        self.origin = origin
        self.root = root or origin
        self.withheld: frozenset[str] = frozenset()  # the entries that `root` was not given
        self._shared: Mapping[str, Path] = {}

    @cached_property
    def entries(self) -> Mapping[str, Kind]:
        found: dict[str, Kind] = {}
        for path, kind in walk(self.origin, self._skip):
            found[path] = kind
            if len(found) > MAX_ENTRIES:
                raise Refusal(
                    f"The skill holds over {MAX_ENTRIES:,} files. "
                    "Move installed packages and data out of its folder."
                )
        return found

    def locate(self, path: str) -> str:
        is_left_behind = is_in_git_folder(path) or path in self.withheld
        return os.path.join(self.origin if is_left_behind else self.root, path)

    def resolve(self, path: str) -> Path | None:
        """Where a relative path leads, if that is to something within the skill."""
        if "\0" in path or posixpath.normpath(path).split("/")[0] == "..":
            return None
        root = os.path.realpath(self.root)
        target = Path(os.path.realpath(os.path.join(root, path)))
        return target if target.is_relative_to(root) and os.path.exists(target) else None

    def is_shared(self, path: str) -> bool:
        """Whether a link takes a path of the skill to something else in its checkout."""
        if "\0" in path or ".." in path.split("/") or self.root != self.origin:
            return False
        top, target = repository_root(self.origin), Path(os.path.realpath(f"{self.origin}/{path}"))
        if not top or not target.is_relative_to(top):
            return False
        return not is_in_git_folder(target.relative_to(top).as_posix()) and os.path.exists(target)

    def with_shared(self, files: Mapping[str, Path]) -> "SkillFiles":
        """Lists these files, and their folders, in place of the links that lead to them."""
        whole, entries = SkillFiles(self.origin, self.root), dict(self.entries)
        for path in files:
            entries |= dict.fromkeys(
                (p.as_posix() for p in Path(path).parents[-2::-1]), Kind.FOLDER
            )
            entries[path] = Kind.FILE
        whole.entries, whole._shared = entries, files
        return whole

    def without(self, paths: Iterable[str]) -> "SkillFiles":
        left_out, rest = set(paths), SkillFiles(self.origin, self.root)
        rest.entries = {path: kind for path, kind in self.entries.items() if path not in left_out}
        rest.withheld = self.withheld
        return rest

    def snapshot(
        self,
        destination: Path,
        already_read: Mapping[str, bytes],
        withheld: frozenset[str] = frozenset(),
    ) -> "SkillFiles":
        """Copies all but `withheld` and `.git`, which can hold credentials. Links stay links."""
        destination.mkdir(parents=True)
        total_bytes = 0
        for path, kind in self.entries.items():
            if is_in_git_folder(path) or path in withheld:
                continue
            source = self._shared.get(path) or self.locate(path)
            target = os.path.join(destination, path)
            if path in already_read:
                Path(target).write_bytes(already_read[path])
            elif kind is Kind.FOLDER:
                os.mkdir(target)
            elif kind is Kind.LINK:
                os.symlink(os.readlink(source), target)
            elif kind is Kind.FILE:
                status = os.lstat(source)
                total_bytes += status.st_size
                if total_bytes > MAX_SNAPSHOT_BYTES:
                    raise Refusal(
                        f"The skill holds over {MAX_SNAPSHOT_BYTES >> 30} GiB. "
                        "Move data out of its folder."
                    )
                shutil.copyfile(source, target, follow_symlinks=False)
                os.chmod(target, 0o755 if status.st_mode & stat.S_IXUSR else 0o644)
        copy = SkillFiles(self.origin, destination)
        copy.entries, copy.withheld = self.entries, withheld
        return copy
