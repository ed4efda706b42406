"""Finds the other skills that a skill requires."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skillpact.environment.options import EnvironmentOptions
from skillpact.skill.contract import Dependency
from skillpact.skill.loader import Skill, load_skill
from skillpact.skill.skill_md import SkillMd
from skillpact.support import host


def locate(dependency: Dependency, skill: Skill, options: EnvironmentOptions) -> Skill | None:
    """A folder counts only if its SKILL.md has the name, so a contract cannot pick any other."""
    if not re.fullmatch(r"[\w-][\w.-]{0,63}", dependency.name, re.ASCII):
        return None
    for folder in _candidates(dependency, skill, options):
        found = load_skill(folder)
        if isinstance(found.skill_md, SkillMd) and found.name == dependency.name:
            return found
    return None


def version_of(skill: Skill) -> str | None:
    if skill.contract:
        return skill.contract.skill_version
    metadata = skill.skill_md.get("metadata") if isinstance(skill.skill_md, SkillMd) else None
    version = metadata.get("version") if isinstance(metadata, dict) else None
    return None if version is None else str(version)


def _candidates(dependency: Dependency, skill: Skill, options: EnvironmentOptions) -> Iterator[str]:
    """A pull request can add a link, so none may lead out of its checkout."""
    variable = dependency.variable
    if variable and variable in options.pass_env and os.environ.get(variable):
        yield os.environ[variable]
    own = host.repository_root(skill.folder) or skill.folder.parent
    checkouts = [own, *filter(None, [host.workspace()])]
    named = [Path(root).resolve() / dependency.name for root in options.skills_path]
    in_this_run = options.known_skills.get(dependency.name)
    found = [Path(in_this_run).parent.resolve() / Path(in_this_run).name] if in_this_run else []
    for folder in (*named, skill.folder.parent / dependency.name, *found):
        is_callers_own = folder in named + found and not any(map(folder.is_relative_to, checkouts))
        if is_callers_own or any(map(Path(os.path.realpath(folder)).is_relative_to, checkouts)):
            yield str(folder)
