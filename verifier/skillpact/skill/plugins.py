"""Finds plugins: folders that bring hooks, MCP servers and commands beside their skills."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skillpact.skill.discovery import expand, is_archive, is_excluded
from skillpact.support.host import home, repository_root

MANIFEST_FOLDERS = (".claude-plugin", ".codex-plugin", ".cursor-plugin")
_MARKS = (*MANIFEST_FOLDERS, "hooks/hooks.json")
_MAX_DEPTH = 4  # of a plugin below a named folder, and of a skill below its plugin


def is_plugin(folder: str | Path) -> bool:
    return any(os.path.exists(f"{folder}/{mark}") for mark in _MARKS)


def plugin_root(folder: Path) -> Path | None:
    """The nearest plugin that holds `folder`, which must be absolute."""
    return next((each for each in upwards(folder) if is_plugin(each)), None)


def find_plugins(
    patterns: Sequence[str], exclude: Sequence[str], skills: Iterable[str]
) -> list[str]:
    """Those that hold one of the skills, and those below the folders that the user names."""
    own = {os.path.realpath(folder): folder for folder in skills}
    above = {each for folder in {Path(real).parent for real in own} for each in upwards(folder)}
    named = (path for pattern in patterns if not is_archive(pattern) for path in expand(pattern))
    below = (each for path in named for each in _downwards(os.path.realpath(path), own, _MAX_DEPTH))
    is_absolute = any(map(os.path.isabs, patterns))
    folders = {*map(str, above), *below, *own}
    found = (each if is_absolute else os.path.relpath(each) for each in filter(is_plugin, folders))
    return sorted(Path(each).as_posix() for each in found if not is_excluded(each, exclude))


def upwards(folder: Path) -> Iterator[Path]:
    """The folder, and those above it that may be its plugin or its marketplace."""
    top = repository_root(folder)
    for each in (folder, *folder.parents)[: None if top else _MAX_DEPTH]:
        if each != home() and each != each.parent:
            yield each
        if each == top:
            return


def _downwards(folder: str, skills: Iterable[str], depth: int) -> Iterator[str]:
    yield folder
    if depth and folder not in skills and os.path.isdir(folder):
        with os.scandir(folder) as entries:
            inner = [e for e in entries if e.is_dir(follow_symlinks=False)]
        for each in inner:
            if each.name not in (".git", "node_modules", ".venv", *MANIFEST_FOLDERS):
                yield from _downwards(each.path, skills, depth - 1)
