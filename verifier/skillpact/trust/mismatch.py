"""How a listed file differs from its hash, and the innocent reasons for that."""

import hashlib
import os
from typing import NamedTuple

from skillpact.skill import skill_md
from skillpact.skill.files import Kind
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.support.hashing import digest
from skillpact.support.wording import listing, show
from skillpact.trust.gh_install import added_by_gh, was_installed_from
from skillpact.trust.installed_copies import INSTALL_UNCHANGED, installer_that_drops, is_tracked

_LARGEST_TEXT_FILE = 16 * 2**20


class Mismatch(NamedTuple):
    """Why a file does not have its listed hash."""

    cause: str  # follows the file's name in a sentence
    fix: str = ""  # empty: somebody changed it, and the fix depends on who is asking
    is_harmless: bool = False


def find_mismatch(skill: Skill, path: str, expected: str | None) -> Mismatch | None:
    """`expected` is None for a hash that cannot be read."""
    if skill.files.entries.get(path) is not Kind.FILE:
        missing = "is listed, but the skill has no such file"
        if (installer := installer_that_drops(path)) and not is_tracked(skill):
            return Mismatch(f"{missing}: {installer} drops it", INSTALL_UNCHANGED)
        return Mismatch(missing)
    file = skill.files.locate(path)
    if expected is None or digest(file) == expected:
        return None
    by_gh = _changed_by_gh(skill, expected) if path == skill_md.FILE_NAME else None
    return by_gh or _changed_by_git(file, expected) or Mismatch("has changed since it was hashed")


def _changed_by_gh(skill: Skill, expected: str) -> Mismatch | None:
    md = skill.skill_md
    if not isinstance(md, SkillMd) or not (added := added_by_gh(md)):
        return None
    cause = "was rewritten by `gh skill install`"
    if not was_installed_from(md, expected, skill.contract):
        return Mismatch(f"{cause}, and undoing that does not give the hash", INSTALL_UNCHANGED)
    keys = listing(f"{key}: {show(value, 260)}" for key, value in added.items())
    return Mismatch(f"{cause}, which added {keys}. It is otherwise as hashed", is_harmless=True)


def _changed_by_git(path: str, expected: str) -> Mismatch | None:
    if os.path.getsize(path) > _LARGEST_TEXT_FILE:
        return None
    with open(path, "rb") as file:
        content = file.read()
    if content.startswith(b"version https://git-lfs.github.com/spec/"):
        return Mismatch(
            "is a Git LFS pointer, not the file that was hashed",
            "Run `git lfs pull`, or give actions/checkout `lfs: true`.",
        )
    with_lf = content.replace(b"\r\n", b"\n")
    for hashed_with, variant in (("LF", with_lf), ("CRLF", with_lf.replace(b"\n", b"\r\n"))):
        if hashlib.sha256(variant).hexdigest() == expected:
            return Mismatch(
                f"differs only in its line endings: it was hashed with {hashed_with}",
                "Restore them, and put `* -text` in .gitattributes so that git leaves them alone.",
            )
    return None
