"""What installers do to a signed skill, and what to tell its author and its consumer."""

import os
import re
from collections.abc import Iterable, Iterator

from skillpact.skill import skill_md
from skillpact.skill.files import Kind
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.support.errors import Refusal
from skillpact.support.host import repository_root
from skillpact.support.wording import listing, show
from skillpact.trust.gh_install import added_by_gh
from skillpact.trust.private_files import outside_git

INSTALL_AGAIN = "Install it again from its author, and never sign it yourself."
INSTALL_UNCHANGED = "Install it from its author's archive or by git, and never sign it yourself."

_DROPS = {
    "`npx skills add`": re.compile(r"(^|/)(metadata\.json$|__pypackages__/)"),
    "Anthropic's `.skill` packager": re.compile(r"^evals/|(^|/)node_modules/"),
}
_HARNESS_FOLDER = re.compile(r"/\.[\w-]+/(\w+/)?(skills|plugins)/")


def installer_that_drops(path: str) -> str | None:
    return next((name for name, pattern in _DROPS.items() if pattern.search(path)), None)


def dropped_file_warnings(skill: Skill) -> Iterator[str]:
    """For an author who is signing files that some consumers will not get."""
    integrity = skill.contract and skill.contract.integrity
    listed = integrity.files if integrity else {}
    for installer, pattern in _DROPS.items():
        if dropped := [show(path) for path in listed if pattern.search(path)]:
            yield (
                f"{skill.name}: {installer} drops {listing(dropped, limit=3)}, so its copies will "
                "not verify. Move or rename such files, or add them to integrity.exclude."
            )


def is_installed_copy(skill: Skill) -> bool:
    """Whether the caller is the skill's consumer, and not one of those who work on it."""
    if skill.is_installed or skill.is_archived or is_rewritten_by_gh(skill):
        return True
    return bool(_HARNESS_FOLDER.search(skill.folder.as_posix())) and not is_tracked(skill)


def is_rewritten_by_gh(skill: Skill) -> bool:
    return isinstance(skill.skill_md, SkillMd) and bool(added_by_gh(skill.skill_md))


def is_tracked(skill: Skill) -> bool:
    try:
        return bool(repository_root(skill.folder)) and skill_md.FILE_NAME not in outside_git(skill)
    except Refusal:
        return False


def lost_execute_bits(skill: Skill, paths: Iterable[str]) -> list[str]:
    """The scripts of a copy by gh that cannot be started. No hash covers a file's mode."""
    if not is_rewritten_by_gh(skill):
        return []

    def is_script(file: str) -> bool:
        with open(file, "rb") as content:
            return content.read(2) == b"#!"

    files = {p: skill.files.locate(p) for p in paths if skill.files.entries.get(p) is Kind.FILE}
    return [p for p, file in files.items() if not os.access(file, os.X_OK) and is_script(file)]
