"""Where a checkout keeps the parts of its repository that are not in its `.git` folder."""

import os
import re
from contextlib import suppress


def linked_repository(checkout: str) -> str | None:
    """The repository of a worktree or a submodule.

    Any file can name a folder, so it counts only if that folder names the checkout in turn.
    """
    if not (folder := _named_in(checkout, ".git", r"gitdir: (.+)")):
        return None
    if _named_in(folder, "gitdir", r"(.+)") == f"{checkout}/.git":
        return _named_in(folder, "commondir", r"(.+)")
    return folder if _named_in(folder, "config", r"\s*worktree = (.+)") == checkout else None


def hooks_folder(checkout: str) -> str | None:
    """That of `core.hooksPath`."""
    config = os.path.join(linked_repository(checkout) or ".git", "config")
    return _named_in(checkout, config, r"(?i:\s*hookspath) = (.+)")


def _named_in(folder: str, name: str, line: str) -> str | None:
    if os.path.isfile(path := os.path.join(folder, name)):
        with suppress(OSError, ValueError), open(path, "rb") as file:
            if found := re.search(f"(?m)^{line}$", os.fsdecode(file.read(2**20))):
                return os.path.realpath(os.path.join(folder, found[1].strip()))
    return None
