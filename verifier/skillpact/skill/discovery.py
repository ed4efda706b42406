"""Finds every skill below the folders and globs that the user names."""

import glob as file_globs
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillpact.skill import contract, skill_md
from skillpact.skill.files import Kind, walk
from skillpact.skill.git import GitError, Repository
from skillpact.skill.globs import glob
from skillpact.support.errors import UsageError
from skillpact.support.host import repository_root
from skillpact.support.wording import show, suggest

MARKERS = (skill_md.FILE_NAME, contract.FILE_NAME)


def find_skills(
    patterns: Sequence[str], exclude: Sequence[str] = (), *, with_ignored: bool = False
) -> list[str]:
    """The skills' folders, sorted, each once however many names lead to it."""
    ignored = _IgnoredPaths(asks_git=not with_ignored)
    by_real_path: dict[str, str] = {}
    for pattern in patterns:
        is_named = os.path.exists(pattern)
        for root in _folders(pattern):
            if not is_named and ignored.holds(root):
                continue
            for folder in _skills_below(root, ignored):
                if not is_excluded(folder, exclude):
                    real = os.path.realpath(folder)
                    if real not in by_real_path or real == os.path.abspath(folder):
                        by_real_path[real] = folder
    return sorted(by_real_path.values(), key=lambda folder: folder.split("/"))


def is_archive(path: str) -> bool:
    return path.endswith((".tar.gz", ".tgz", ".zip", ".skill")) and not os.path.isdir(path)


def is_excluded(folder: str, exclude: Sequence[str]) -> bool:
    """Whether a pattern matches the folder or one above it, seen from the current folder."""
    for pattern in exclude:
        spelling = os.path.abspath if os.path.isabs(pattern) else os.path.relpath
        if glob(f"{Path(pattern).as_posix()}/**").matches(Path(spelling(folder)).as_posix()):
            return True
    return False


def expand(pattern: str) -> list[str]:
    """The paths that a pattern names. Raises UsageError when there are none."""
    if matches := [pattern] if os.path.exists(pattern) else _expand(Path(pattern).as_posix()):
        return sorted(matches)
    parent = Path(pattern).parent
    beside = (entry.as_posix() for entry in parent.iterdir()) if parent.is_dir() else ()
    fix = suggest(pattern, beside, "Name a folder that holds skills.")
    raise UsageError(f"Nothing matches the path {show(pattern)}. {fix}")


def _folders(pattern: str) -> list[str]:
    matches = expand(pattern)
    folders = [
        str(Path(match).parent) if Path(match).name in MARKERS else match for match in matches
    ]
    if found := sorted(Path(folder).as_posix() for folder in folders if os.path.isdir(folder)):
        return found
    raise UsageError(f"{show(pattern)} is not a folder. Name the folder of a skill.")


def _expand(pattern: str) -> list[str]:
    """The paths that match. `**` is walked here, since the library's would follow links."""
    head, deep, tail = f"/{pattern}/".partition("/**/")
    literal_brackets = head[1:].replace("[", "[[]")
    roots = file_globs.glob(literal_brackets.rstrip("/") or ".", include_hidden=True)
    if not deep or not tail:
        return roots
    wanted = glob(f"**/{tail[:-1]}")
    return [
        os.path.join(root, path)
        for root in filter(os.path.isdir, roots)
        for path, _ in walk(root, skip=_is_git_folder)
        if wanted.matches(path)
    ]


def _is_git_folder(path: str) -> bool:
    return path == ".git" or path.endswith("/.git")


def _skills_below(root: str, ignored: "_IgnoredPaths") -> Iterator[str]:
    left_out = ignored.below(root)
    for path, kind in walk(root, skip=lambda path: path in left_out or _is_git_folder(path)):
        parent, _, name = path.rpartition("/")
        if kind is Kind.LINK and os.path.isfile(f"{root}/{path}/{skill_md.FILE_NAME}"):
            yield Path(root, path).as_posix()
        elif kind is not Kind.FOLDER and (
            name in MARKERS
            or (name.lower() == "skill.md" and (not parent or _has_name(Path(root, path))))
        ):
            yield Path(root, parent).as_posix()


def _has_name(path: Path) -> bool:
    """Tells a misnamed SKILL.md from a page about skills."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb"(?ms)^\W*---.*^name:", file.read(4096)))


class _IgnoredPaths:
    """The untracked paths that git ignores. When git cannot tell, none are left out."""

    def __init__(self, *, asks_git: bool) -> None:
        self._asks_git = asks_git
        self._by_repository: dict[Path, set[str]] = {}

    def below(self, folder: str) -> set[str]:
        paths, prefix = self._around(folder)
        return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}

    def holds(self, folder: str) -> bool:
        paths, prefix = self._around(folder)
        return any(prefix[:end] in paths for end, mark in enumerate(prefix) if mark == "/")

    def _around(self, folder: str) -> tuple[set[str], str]:
        real = Path(os.path.realpath(folder))
        if not self._asks_git or not (top := repository_root(real)):
            return set(), ""
        if top not in self._by_repository:
            options = ("--others", "--ignored", "--exclude-standard", "--directory")
            try:
                listed = Repository(top).paths("ls-files", *options)
            except GitError:
                listed = []
            self._by_repository[top] = {path.rstrip("/") for path in listed}
        return self._by_repository[top], "".join(f"{part}/" for part in real.relative_to(top).parts)
