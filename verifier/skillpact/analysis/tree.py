"""The files that the analysis may read: as they are, or as they were before a change."""

import hashlib
import os
import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from skillpact.analysis.sensitive import INSTALLED_PACKAGES
from skillpact.skill import skill_md
from skillpact.skill.files import MAX_ENTRIES, Kind, is_in_git_folder, walk
from skillpact.skill.plugins import plugin_root
from skillpact.support.errors import Refusal
from skillpact.support.host import repository_root


class Past:
    """How a checkout differed at an earlier revision."""

    def __init__(
        self, changed: Iterable[Path] = (), content: Callable[[Path], bytes | None] = lambda _: None
    ) -> None:
        """`content` gives a changed file as it was, or None if it was not there."""
        self.changed, self.content = frozenset(changed), content
        self.below: dict[Path, list[Path]] = {}  # the changed files of each folder
        for file in self.changed:
            for folder in file.parents:
                self.below.setdefault(folder, []).append(file)


_NOW = Past()
_IN_NO_PATH = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")


class Tree:
    """A folder's files by their relative paths. Links are followed as far as the checkout goes."""

    def __init__(
        self, folder: Path, shown: str, *, hidden: Collection[str] = (), past: Past = _NOW
    ) -> None:
        """`shown` is what reports call the folder, and `hidden` are no files of the skill's."""
        self.folder, self._shown, self._hidden, self._past = folder, shown, hidden, past
        self.files_read: set[Path] = set()
        self.stray_links: list[str] = []  # that lead out of the checkout
        self.installed: list[str] = []  # folders of other people's packages
        self._real: dict[str, Path | None] = {}  # of what is behind a link, or outside the folder
        self._top: Path | None = None

    def list_files(self, is_wanted: Callable[[str], bool] = lambda _: True) -> list[str]:
        """Without the skills that it only holds. `is_wanted` is asked about folders too."""
        paths = set(self._below(self.folder, "", is_wanted, depth=0))
        for prefix, real in (("", self.folder), *list(self._linked_folders())):
            for file in self._past.below.get(real, ()):
                path = prefix + file.relative_to(real).as_posix()
                is_there = is_wanted(path) and self._past.content(file) is not None
                is_own = set(path.split("/")).isdisjoint(INSTALLED_PACKAGES)
                (paths.add if is_there and is_own else paths.discard)(path)
                self._real[path] = file
        inner = tuple(p.removesuffix(skill_md.FILE_NAME) for p in paths if p.endswith("/SKILL.md"))
        return sorted(path for path in paths if not path.startswith(inner))

    def shown(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._shown, path))

    def has(self, path: str) -> bool:
        """For a path that was not listed. It may lead up, out of the folder."""
        if _IN_NO_PATH.search(path) or path in self._hidden or len(path) > 1024:
            return False
        real = self._real[path] = self._resolved(self.folder / path)
        if real in self._past.changed and real:
            return self._past.content(real) is not None
        return real is not None and os.path.isfile(real)

    def read(self, path: str, limit: int = sys.maxsize) -> bytes:
        """Raises OSError."""
        file = self._real.get(path) or self.folder / path
        self.files_read.add(file)
        if file in self._past.changed:
            return (self._past.content(file) or b"")[:limit]
        with open(file, "rb") as opened:
            return opened.read(min(limit, os.fstat(opened.fileno()).st_size))

    def digest(self, path: str) -> str:
        """Of a file, whatever its line endings; of a link's target; or of a whole folder."""
        at, state = self.folder / path, hashlib.sha256()
        if path in self.stray_links:
            return os.readlink(at)
        files = [path]
        if path in self.installed:
            inner = {at / each for each, kind in walk(at) if kind is Kind.FILE}
            inner.update(self._past.below.get(at, ()))
            files = sorted(each.relative_to(self.folder).as_posix() for each in inner)
        for each in files:
            with suppress(OSError):
                state.update(self.read(each).replace(b"\r\n", b"\n"))
        return state.hexdigest()

    def _linked_folders(self) -> Iterator[tuple[str, Path]]:
        return ((path, real) for path, real in self._real.items() if real and path.endswith("/"))

    def _below(
        self, folder: Path, prefix: str, is_wanted: Callable[[str], bool], depth: int
    ) -> Iterator[str]:
        def is_left_out(inner: str) -> bool:
            path, name = prefix + inner, inner.rpartition("/")[2]
            if name == ".git" or path in self._hidden or not is_wanted(path):
                return True
            if name in INSTALLED_PACKAGES:
                self.installed.append(path)
            return name in INSTALLED_PACKAGES

        entries: Mapping[str, Kind] = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            entries = dict(walk(folder, is_left_out))
        if len(entries) + len(self._real) > MAX_ENTRIES:
            raise Refusal(f"The skill holds over {MAX_ENTRIES:,} files. Move data out of it.")
        for inner, kind in entries.items():
            path = prefix + inner
            if kind is Kind.FILE:
                self._real |= {path: folder / inner} if depth else {}
                yield path
            elif (
                kind is not Kind.LINK
                or not os.path.exists(folder / inner)
                or folder / inner in self._past.changed
            ):
                continue
            elif not (real := self._resolved(folder / inner)) or depth > 1:
                self.stray_links.append(path)
            elif real.is_file():
                self._real[path] = real
                yield path
            elif (
                real.is_dir()
                and real not in self._real.values()
                and not folder.is_relative_to(real)
            ):
                self._real[f"{path}/"] = real
                yield from self._below(real, f"{path}/", is_wanted, depth + 1)

    def _resolved(self, path: Path) -> Path | None:
        """Reports quote what is read, so a stranger's path must not lead to one of our secrets."""
        self._top = (
            self._top or repository_root(self.folder) or plugin_root(self.folder) or self.folder
        )
        real = Path(os.path.realpath(path))
        is_inside = real.is_relative_to(self._top)
        return (
            real if is_inside and not is_in_git_folder(str(real.relative_to(self._top))) else None
        )
