"""Which tools a skill has and what they are called, for the runtime and the exports alike."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillpact.skill.contract import Capability, Contract
from skillpact.skill.contract_writer import (
    NO_VERSION,
    as_contract,
    blank_contract,
    declare,
    valid_name,
)
from skillpact.skill.harness_fields import HarnessFields
from skillpact.skill.loader import Skill
from skillpact.skill.manifest import Manifest, ManifestTool
from skillpact.skill.scopes import PATH_EFFECTS

DISPATCHERS = {"bash": ("bash", "-c"), "node": ("node", "-e"), "python": ("python3", "-c")}

_MAX_NAME = 64


class ServedTool(NamedTuple):
    """A tool of a manifest, a capability's command, or else the frontmatter's dispatch."""

    name: str
    capability: Capability | None  # None: all that the skill declares
    manifest: ManifestTool | None = None
    is_dispatch: bool = False


def served_tools(skill: Skill, contract: Contract, fields: HarnessFields) -> Iterator[ServedTool]:
    """The tools that `skillpact mcp` serves. `contract` is the skill's own or its implied one."""
    name, in_manifest = contract.name or "", set()
    for each in skill.manifest.tools if isinstance(skill.manifest, Manifest) else ():
        if capability := each.capability_in(contract):
            in_manifest.add(capability.id)
            yield ServedTool(each.name, capability, each)
    for capability in contract.capabilities:
        if capability.cli and capability.id not in in_manifest:
            yield ServedTool(_portable(f"{name}_{capability.id}"), capability)
    if fields.dispatch in DISPATCHERS:
        implied = None if skill.has_contract_file else contract.capabilities[-1]
        yield ServedTool(_portable(name), implied, is_dispatch=True)


def implied_contract(skill: Skill, fields: HarnessFields) -> Contract:
    """What the manifest and the frontmatter of a skill without a contract amount to."""
    manifest = skill.manifest if isinstance(skill.manifest, Manifest) else None
    data = blank_contract(
        valid_name(manifest.name if manifest else skill.name) or "skill", NO_VERSION
    )

    def add(capability: dict[str, Any]) -> dict[str, Any]:
        added = {
            "id": f"tool{len(data['capabilities'])}",
            "summary": "",
            "effects": [],
            **capability,
        }
        data["capabilities"].append(added)
        return added

    for tool in manifest.tools if manifest else ():
        capability = add({"entry": {"mcp_tool": tool.name}, **tool.declared_shape})
        declare(data, capability, "exec", tool.cli[:1])
        for effect in tool.effects:
            declare(data, capability, effect, ["$WORKDIR/**"] if effect in PATH_EFFECTS else None)
    if fields.dispatch in DISPATCHERS or not data["capabilities"]:
        programs = [words[0] for words in fields.allowed_commands or ()]
        declare(data, add({}), "exec", None if fields.allowed_commands is None else programs)
    return as_contract(data, skill.path)


def _portable(name: str) -> str:
    """As every host accepts it."""
    return re.sub(r"[^a-z0-9_]", "_", name)[:_MAX_NAME]
