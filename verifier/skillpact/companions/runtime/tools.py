"""A skill's tools, from its manifest, its contract's commands and its frontmatter alike."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from skillpact.skill.contract import Argv, Capability, Contract, Schema, mcp_hints
from skillpact.skill.contract_writer import (
    NO_VERSION,
    as_contract,
    blank_contract,
    declare,
    valid_name,
)
from skillpact.skill.harness_fields import HarnessFields
from skillpact.skill.loader import Skill
from skillpact.skill.manifest import EFFECT_OF, Manifest, ManifestTool, ToolLimits
from skillpact.skill.scopes import EFFECTS, PATH_EFFECTS, Effect, Reach
from skillpact.skill.skill_md import SkillMd

CAPABILITY_OF: Mapping[Effect, str] = {e: e for e in EFFECTS} | {e: n for n, e in EFFECT_OF.items()}
DISPATCHERS = {"bash": ("bash", "-c"), "node": ("node", "-e"), "python": ("python3", "-c")}

_MAX_NAME = 64
_COMMAND_LIMITS = ToolLimits(seconds=600, output_bytes=16 * 2**20)
_WORDS = {"type": "array", "items": {"type": "string"}}
_COMMON_INPUTS = {
    "stdin": {"type": "string"},
    "input": {**_WORDS, "description": "Files or folders to read, in the working folder."},
    "output": {**_WORDS, "description": "Files or folders to write, in the working folder."},
}


class Tool(NamedTuple):
    """One tool that an agent can call."""

    name: str
    alias: str  # a shorter name, for where it is unique
    kind: Literal["manifest", "command", "dispatch"]
    title: str
    description: str
    skill: Skill
    fields: HarnessFields
    contract: Contract  # the skill's own, or else what its manifest and frontmatter amount to
    capability: Capability | None  # None: all that the skill declares
    argv: Argv
    input_schema: Schema
    limits: ToolLimits
    manifest: ManifestTool | None = None

    @property
    def skill_name(self) -> str:
        return self.contract.name or self.skill.name

    @property
    def engine(self) -> str:
        if self.manifest:
            return self.manifest.engine
        is_for_variables = self.argv[0] == "env" and len(self.argv) > 1
        return next((word for word in self.argv[is_for_variables:] if "=" not in word), "env")

    @property
    def output_schema(self) -> Schema | None:
        return self.manifest.output_schema if self.manifest else None

    def reach(self, effect: Effect) -> Reach:
        """Where a manifest and a contract both speak, only what both declare."""
        if (
            self.manifest
            and effect in ("read", "write", "network")
            and effect not in self.manifest.effects
        ):
            return Reach(effect)
        reach, capability = self.contract.reach(effect, self.capability), self.capability
        if capability and effect not in capability.effects and not reach.is_empty:
            # A policy decides a conditional effect on its own scope, so that is all it gets.
            scopes = [
                each.scope for each in capability.conditional_effects if each.effect == effect
            ]
            if all(scopes):
                return Reach(effect, tuple(entry for scope in scopes for entry in scope))
        return reach

    @property
    def effects(self) -> list[Effect]:
        return [
            e
            for e in EFFECTS
            if (self._starts_others if e == "exec" else not self.reach(e).is_empty)
        ]

    @property
    def _starts_others(self) -> bool:
        """Other programs than its own interpreter."""
        if self.kind == "dispatch" or (self.manifest and "exec" in self.manifest.effects):
            return True
        may_run, own = (
            self.reach("exec"),
            self.manifest.own_programs if self.manifest else self.argv,
        )
        return may_run.is_unlimited or not set(own).issuperset(may_run.entries)

    @property
    def capabilities(self) -> list[str]:
        return [CAPABILITY_OF[effect] for effect in self.effects]

    @property
    def annotations(self) -> dict[str, bool]:
        """A manifest's own, unless a contract knows better."""
        if self.manifest and self.manifest.annotations and not self.skill.has_contract_file:
            return dict(self.manifest.annotations)
        if self.capability:
            return self.capability.mcp_hints
        return mcp_hints(self.effects, is_destructive="write" in self.effects, is_idempotent=False)


def tools_of(skill: Skill, fields: HarnessFields) -> Iterator[Tool]:
    """The skill's contract, if it has one, must fit the schema."""
    listed = skill.manifest.tools if isinstance(skill.manifest, Manifest) else ()
    contract = skill.contract or _implied(skill, fields)
    name, served = contract.name or "", set()
    common: dict[str, Any] = {"skill": skill, "fields": fields, "contract": contract}
    for each in listed:
        if capability := each.capability_in(contract):
            served.add(capability.id)
            yield Tool(
                name=each.name,
                alias=each.name,
                kind="manifest",
                title=each.title,
                description=each.description,
                capability=capability,
                argv=each.cli,
                input_schema=each.input_schema,
                limits=each.limits,
                manifest=each,
                **common,
            )
    for capability in contract.capabilities:
        if capability.cli and capability.id not in served:
            yield Tool(
                name=_portable(f"{name}_{capability.id}"),
                alias=capability.id,
                kind="command",
                title=f"{name}: {capability.id}",
                description=capability.summary,
                capability=capability,
                argv=capability.cli,
                input_schema=_schema(args={**_WORDS, "description": "Its command-line arguments."}),
                limits=_COMMAND_LIMITS,
                **common,
            )
    if argv := DISPATCHERS.get(fields.dispatch or ""):
        text = {"type": "string", "description": f"What {argv[0]} is to run."}
        description = (
            skill.skill_md.get("description") if isinstance(skill.skill_md, SkillMd) else ""
        )
        yield Tool(
            name=_portable(name),
            alias=name,
            kind="dispatch",
            title=name,
            description=str(description or ""),
            capability=contract.capabilities[-1] if not skill.has_contract_file else None,
            argv=argv,
            input_schema=_schema(command=text, args=_WORDS),
            limits=_COMMAND_LIMITS,
            **common,
        )


def _implied(skill: Skill, fields: HarnessFields) -> Contract:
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


def _schema(**properties: Any) -> Schema:
    return {
        "type": "object",
        "properties": properties | _COMMON_INPUTS,
        "additionalProperties": False,
    }


def _portable(name: str) -> str:
    """As every host accepts it."""
    return re.sub(r"[^a-z0-9_]", "_", name)[:_MAX_NAME]
