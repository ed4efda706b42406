"""Checks of what the frontmatter says about running the skill, alone and against the contract."""

import os
from collections.abc import Iterator

from skillpact.skill.contract import Contract
from skillpact.skill.harness_fields import HarnessFields, read_harness_fields
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.wording import show


def check_harness_fields(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    fields = read_harness_fields(md)
    for problem in fields.problems:
        yield CodedProblem("X_FM_RUNNING", problem)
    if skill.contract and not skill.contract.schema_problems:
        for problem in _disagreements(md, fields, skill.contract):
            yield CodedProblem("X_DISAGREEMENT", problem)


def _disagreements(md: SkillMd, fields: HarnessFields, contract: Contract) -> Iterator[Problem]:
    may_run, requirements = contract.reach("exec"), contract.requirements
    known = {name for each in requirements.programs for name in (each.name, *each.alternatives)}
    place = md.place("requires" if "requires" in md.fields else "metadata")
    for name in fields.needs.programs:
        if name not in known and not may_run.allows(name):
            message = f"SKILL.md requires the program {show(name)}, but the contract does not."
            yield Problem(message, "Add it to requirements.binaries.", place)
    for name in fields.needs.variables:
        if all(name != variable.name for variable in requirements.variables):
            message = f"SKILL.md requires the variable {show(name)}, but the contract does not."
            yield Problem(message, "Add it to requirements.env.", place)
    for name in dict.fromkeys(words[0] for words in fields.allowed_commands or ()):
        if "/" not in name and not may_run.allows(os.path.basename(name)):
            message = f"`allowed-commands` has {show(name)}, which the contract may not run."
            yield Problem(message, "Add it to permissions.exec.scope.", md.place("agenshield"))
