"""Finds the other skills that a skill requires."""

import os
import re
from collections.abc import Iterator

from skillpact.conformance.options import TestOptions
from skillpact.skill.contract import Contract, Dependency
from skillpact.skill.loader import Skill, load_skill
from skillpact.skill.skill_md import SkillMd


def locate(dependency: Dependency, skill: Skill, options: TestOptions) -> Skill | None:
    """A folder counts only if its SKILL.md has the name, so a contract cannot pick any other."""
    if not re.fullmatch(r"[\w-][\w.-]{0,63}", dependency.name, re.ASCII):
        return None
    for folder in _candidates(dependency, skill, options):
        found = load_skill(folder)
        if isinstance(found.skill_md, SkillMd) and found.name == dependency.name:
            return found
    return None


def version_of(skill: Skill) -> str | None:
    if isinstance(skill.contract, Contract):
        return skill.contract.skill_version
    metadata = skill.skill_md.get("metadata") if isinstance(skill.skill_md, SkillMd) else None
    version = metadata.get("version") if isinstance(metadata, dict) else None
    return None if version is None else str(version)


def _candidates(dependency: Dependency, skill: Skill, options: TestOptions) -> Iterator[str]:
    variable = dependency.variable
    if variable and variable in options.pass_env and os.environ.get(variable):
        yield os.environ[variable]
    for root in (*options.skills_path, str(skill.folder.parent)):
        yield os.path.join(root, dependency.name)
    if dependency.name in options.known_skills:
        yield options.known_skills[dependency.name]
