"""A skill's tools, from its manifest, its contract's commands and its frontmatter alike."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from skillpact.skill.contract import Argv, Capability, Contract, Schema, mcp_hints
from skillpact.skill.harness_fields import HarnessFields
from skillpact.skill.loader import Skill
from skillpact.skill.manifest import EFFECT_OF, ManifestTool, ToolLimits
from skillpact.skill.scopes import EFFECTS, Effect, Reach
from skillpact.skill.served_tools import DISPATCHERS, implied_contract, served_tools
from skillpact.skill.skill_md import SkillMd

CAPABILITY_OF: Mapping[Effect, str] = {e: e for e in EFFECTS} | {e: n for n, e in EFFECT_OF.items()}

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
    kind: Literal["manifest", "command", "dispatch", "shell"]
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
        own = (*own, *self.capability.cli[:1]) if self.capability and self.kind == "shell" else own
        return may_run.is_unlimited or not set(own).issuperset(may_run.entries)

    @property
    def expected_exit_codes(self) -> set[int]:
        """Those that its cases expect, such as a linter's. A manifest's protocol has only 0."""
        own = (
            case
            for case in self.contract.cases
            if (self.capability and case.capability == self.capability.id)
            or case.run[: len(self.argv)] == self.argv
        )
        return {0} if self.manifest else {0, *(case.expect.exit_code for case in own)}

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
    contract = skill.contract or implied_contract(skill, fields)
    skill_name = contract.name or ""
    for name, capability, listed, is_dispatch in served_tools(skill, contract, fields):
        common: dict[str, Any] = {
            "name": name,
            "skill": skill,
            "fields": fields,
            "contract": contract,
            "capability": capability,
        }
        if listed:
            yield Tool(
                alias=name,
                kind="manifest",
                title=listed.title,
                description=listed.description,
                argv=listed.cli,
                input_schema=listed.input_schema,
                limits=listed.limits,
                manifest=listed,
                **common,
            )
        elif capability and not is_dispatch:
            yield Tool(
                alias=capability.id,
                kind="command",
                title=f"{skill_name}: {capability.id}",
                description=capability.summary,
                argv=capability.cli,
                input_schema=_schema(args={**_WORDS, "description": "Its command-line arguments."}),
                limits=_COMMAND_LIMITS,
                **common,
            )
        else:
            argv = DISPATCHERS[fields.dispatch or ""]
            text = {"type": "string", "description": f"What {argv[0]} is to run."}
            md = skill.skill_md
            yield Tool(
                alias=skill_name,
                kind="dispatch",
                title=skill_name,
                description=str(md.get("description") or "") if isinstance(md, SkillMd) else "",
                argv=argv,
                input_schema=_schema(command=text, args=_WORDS),
                limits=_COMMAND_LIMITS,
                **common,
            )


def shell_tool(skill: Skill, contract: Contract, fields: HarnessFields, argv: Argv) -> Tool:
    """A command of the skill that no capability has, and so gets all that the skill declares."""
    name = contract.name or skill.name
    schema, limits = _schema(args=_WORDS), _COMMAND_LIMITS
    return Tool(name, name, "shell", name, "", skill, fields, contract, None, argv, schema, limits)


def _schema(**properties: Any) -> Schema:
    return {
        "type": "object",
        "properties": properties | _COMMON_INPUTS,
        "additionalProperties": False,
    }
