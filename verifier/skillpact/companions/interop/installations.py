"""How an agent gets at a skill on this machine: by which paths, and through which tools."""

import os
from pathlib import Path

from skillpact.policy.decision import SkillDecision, barred, barrier, decide
from skillpact.policy.joining import Installation
from skillpact.policy.model import Policy
from skillpact.skill.harness_fields import HarnessFields, read_harness_fields
from skillpact.skill.loader import Skill
from skillpact.skill.served_tools import implied_contract, served_tools
from skillpact.skill.skill_md import SkillMd
from skillpact.support import host


def installation_of(
    skill: Skill, decided: SkillDecision, project: Path | None, server: str | None = None
) -> Installation:
    """A path relative to `project` is among the skill's folders, if it lies there."""
    folder, home = Path(os.path.abspath(skill.path)), host.home()
    folders = [folder.as_posix(), skill.folder.as_posix()]  # the second has its links resolved
    if project and folder.is_relative_to(top := os.path.abspath(project)):
        folders.append(folder.relative_to(top).as_posix())
    elif folder.is_relative_to(home) and " " not in str(folder):  # no shell expands a quoted ~
        folders.append(f"~/{folder.relative_to(home).as_posix()}")
    served = served_tools(skill, decided.contract, _fields(skill)) if decided.contract else ()
    return Installation(list(dict.fromkeys(folders)), server, list(served))


def decide_without_contract(skill: Skill, policy: Policy) -> SkillDecision | None:
    """The decision of `skillpact mcp` on tools that only a manifest or the frontmatter gives."""
    if skill.has_contract_file or skill.is_contract_named:
        return None
    fields = _fields(skill)
    contract = implied_contract(skill, fields)
    if fields.problems or not any(served_tools(skill, contract, fields)):
        return None
    if threshold := barrier(policy, contract.name or "", None, is_trusted=False):
        return barred(skill.name, contract, threshold, is_trusted=False)
    return decide(contract, policy)


def _fields(skill: Skill) -> HarnessFields:
    md = skill.skill_md
    return read_harness_fields(md) if isinstance(md, SkillMd) else HarnessFields()
