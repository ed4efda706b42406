"""Finds the skill that a command belongs to, and the capability that declares it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skillpact.analysis.shell import Word, launchers
from skillpact.companions.runtime.errors import invalid
from skillpact.companions.runtime.registry import Registry, discover
from skillpact.companions.runtime.shell_route.mentions import script_names, skill_holding
from skillpact.companions.runtime.tools import Tool, shell_tool
from skillpact.policy.model import Policy
from skillpact.skill.folder_names import from_skill_folder
from skillpact.skill.harness_fields import HarnessFields, read_harness_fields
from skillpact.skill.loader import load_skill
from skillpact.skill.skill_md import SkillMd
from skillpact.support import host
from skillpact.support.wording import listing, show


class SkillCommand(NamedTuple):
    """A command that runs a file of a skill."""

    folder: str
    script: str  # its path in the skill
    entry: tuple[str, ...]  # the words up to the script, spelt as in a contract
    arguments: tuple[str, ...]


def find_skill_command(words: Sequence[str], cwd: str, root: str | None) -> SkillCommand | None:
    """None for a command that is no skill's. Raises SkillError if it may be that of several."""
    if not (rest := launchers.launched([Word(word) for word in words])):
        return None
    before, named = tuple(words[: -len(rest)]), rest[0].text
    arguments = tuple(word.text for word in rest[1:])
    is_module = before[-1:] == ("-m",)
    names = script_names(before, named)
    if not before and "/" not in named:  # the shell would look on PATH
        return None
    files = [os.path.join(cwd, name) for name in names]
    file = next(filter(os.path.exists, files), None) or _in_installed_skills(names[0], cwd, root)
    if not file or not (folder := skill_holding(real := os.path.realpath(file))):
        return None
    script = os.path.relpath(real, folder)
    if not is_module:
        return SkillCommand(folder, script, (*before, f"$SKILL_DIR/{script}"), arguments)
    packages = os.path.normpath(
        os.path.join(script, *[".."] * (named.count(".") + 1 + script.endswith("/__main__.py")))
    )
    variables = ("env", "PYTHONSAFEPATH=1", f"PYTHONPATH=$SKILL_DIR/{packages}")
    return SkillCommand(folder, script, (*variables, *before, named), arguments)


def registry_for(command: SkillCommand, policy: Policy | None) -> Registry:
    """One whose first tool is the command. Raises SkillError if its skill declares nothing."""
    skill = load_skill(command.folder)
    own = Registry([skill])
    if problems := [*own.errors, *own.warnings]:
        raise invalid(problems[0].located)
    tool = _declaring(own.tools, command)
    if not tool and not skill.contract:
        fix = f"Run `skillpact init {command.folder}`."
        raise invalid(f"The skill {show(skill.name)} has no contract to be confined to. {fix}")
    md = skill.skill_md
    fields = read_harness_fields(md) if isinstance(md, SkillMd) else HarnessFields()
    contract = tool.contract if tool else skill.contract
    assert contract
    typed = shell_tool(skill, contract, fields, command.entry)
    if tool:
        typed = typed._replace(name=tool.name, alias=tool.alias, capability=tool.capability)
    # What skills can do together matters only to a policy that says so.
    beside = discover(skill.folder.parent) if policy and policy.compositions else ()
    others = [load_skill(str(each)) for each in beside if each.resolve() != skill.folder]
    return Registry([skill, *others], typed)


def _declaring(tools: Sequence[Tool], command: SkillCommand) -> Tool | None:
    """The tool with the same script, and the most of the same words after it."""
    script, fitting = f"$SKILL_DIR/{command.script}", []
    for tool in (each for each in tools if script in each.argv):
        fixed = [word for word in tool.argv[tool.argv.index(script) + 1 :] if "$" not in word]
        remaining = iter(command.arguments)
        if all(word in remaining for word in fixed):
            fitting.append((len(fixed), tool))
    most = max((count for count, _ in fitting), default=0)
    best = [tool for count, tool in fitting if count == most]
    return best[0] if len(best) == 1 else None


def _in_installed_skills(named: str, cwd: str, root: str | None) -> str | None:
    """Instructions name a script from their skill's folder, wherever the agent is."""
    if os.path.isabs(relative := from_skill_folder(named)):
        return None
    usual = [Path(cwd), host.repository_root(Path(cwd)) or Path(cwd), host.home()]
    for top in [Path(root)] if root else usual:
        files = [folder / relative for folder in discover(top) if (folder / relative).is_file()]
        if len(files) > 1:
            raise invalid(f"{show(named)} may be {listing(map(str, files), 'or')}. Name one.")
        if files:
            return str(files[0])
    return None
