"""A contract as frozen values. Each knows the pointer (`at`) to its place in the file."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from skillpact.skill.schema import SchemaProblem
from skillpact.skill.scopes import Effect, Reach
from skillpact.skill.source import Place, Problem
from skillpact.skill.strict_json import JsonDocument, Pointer

FILE_NAME = "skill.contract.json"
VERSIONS = ("0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7", "0.8")
IDEMPOTENCY_MODES = ("bit_exact", "content_equivalent", "none")
ROLES = ("author", "reviewer", "scanner")

Argv = tuple[str, ...]
Schema = dict[str, Any]


def properties_of(schema: Schema | None) -> Schema:
    properties = (schema or {}).get("properties")
    return properties if isinstance(properties, dict) else {}


def mcp_hints(
    effects: Iterable[Effect], *, is_destructive: bool, is_idempotent: bool
) -> dict[str, bool]:
    return {
        "readOnlyHint": set(effects).isdisjoint(("write", "send", "spend")),
        "destructiveHint": is_destructive,
        "idempotentHint": is_idempotent,
        "openWorldHint": not set(effects).isdisjoint(("network", "send", "spend")),
    }


class Permission(NamedTuple):
    """What the whole skill declares for one effect."""

    at: Pointer
    level: Literal["none", "scoped", "any"] | None  # None where the contract breaks the schema
    scope: tuple[str, ...]
    why: str
    confirm: str | None


class ConditionalEffect(NamedTuple):
    """An effect that a capability has only under a condition."""

    at: Pointer
    effect: Effect
    scope: tuple[str, ...]


class Progress(NamedTuple):
    """How a capability reports its progress."""

    stream: Literal["stdout", "stderr"]
    steps: tuple[str, ...]


class Runtime(NamedTuple):
    """`x.runtime`. A capability's has what it inherits from the root folded in."""

    progress: Progress | None
    error_classes: Mapping[str, str]
    code_path: str
    idempotency: str | None


class Capability(NamedTuple):
    """One thing that a skill can do, and its effects."""

    at: Pointer
    id: str
    effects: tuple[Effect, ...]
    effect_scopes: Mapping[Effect, tuple[str, ...]]
    conditional_effects: tuple[ConditionalEffect, ...]
    cli: Argv
    mcp_tool: str | None
    doc: str | None
    is_destructive: bool
    is_idempotent: bool | None
    inputs: Schema | None
    outputs: Schema | None
    requires: tuple[str, ...]
    requires_features: tuple[str, ...]
    optional_features: tuple[str, ...]
    runtime: Runtime
    summary: str
    mcp_annotations: Mapping[str, Any]

    @property
    def possible_effects(self) -> set[Effect]:
        return {*self.effects, *(conditional.effect for conditional in self.conditional_effects)}

    @property
    def mcp_hints(self) -> dict[str, bool]:
        """What the declaration implies, unless `mcp_annotations` says otherwise."""
        derived = mcp_hints(
            self.possible_effects,
            is_destructive=self.is_destructive,
            is_idempotent=bool(self.is_idempotent),
        )
        return {hint: self.mcp_annotations.get(hint, value) for hint, value in derived.items()}

    def inputs_missing_from(self, served: Schema) -> list[str]:
        """The declared inputs that a tool's schema lacks, those for the command line aside."""
        return [
            name
            for name, member in properties_of(self.inputs).items()
            if name not in properties_of(served)
            and not (isinstance(member, dict) and member.get("x-cli-only"))
        ]


class RequiredProgram(NamedTuple):
    """A program that a skill needs."""

    at: Pointer
    name: str
    version: str | None
    check: Argv
    version_regex: str | None
    alternatives: tuple[str, ...]
    features_check: Mapping[str, Argv]
    is_optional: bool


class Package(NamedTuple):
    """A package that a skill needs."""

    at: Pointer
    ecosystem: str
    name: str
    version: str | None
    module: str | None
    is_optional: bool


class Dependency(NamedTuple):
    """Another skill that this one needs."""

    at: Pointer
    name: str
    version: str | None
    variable: str | None
    is_optional: bool


class Variable(NamedTuple):
    """An environment variable that a skill uses."""

    at: Pointer
    name: str
    is_required: bool
    is_secret: bool


class Requirements(NamedTuple):
    """All that a skill needs of its environment."""

    programs: tuple[RequiredProgram, ...]  # binaries, then runtimes
    packages: tuple[Package, ...]
    skills: tuple[Dependency, ...]
    variables: tuple[Variable, ...]


class JsonCheck(NamedTuple):
    """An expectation of one value in a case's JSON output."""

    at: Pointer
    path: str
    exists: bool
    equals: tuple[Any] | None  # wrapped, since null is a value that can be expected
    minimum: float | None
    maximum: float | None


class FileCheck(NamedTuple):
    """An expectation of one file after a case."""

    at: Pointer
    path: str
    exists: bool
    min_bytes: int


class Expect(NamedTuple):
    """All that a case must produce."""

    at: Pointer
    exit_code: int
    stdout_contains: str
    stderr_contains: str
    json_mode: Literal["strict", "last"]
    validate_outputs: bool
    json_schema: Schema | None
    json_checks: tuple[JsonCheck, ...]
    files: tuple[FileCheck, ...]
    no_writes_outside: tuple[str, ...] | None


class Case(NamedTuple):
    """One declared test."""

    at: Pointer
    id: str
    capability: str | None
    run: Argv
    expect: Expect
    timeout: float
    uses_network: bool
    env: Mapping[str, str]
    skip_unless_env: tuple[str, ...]
    tags: tuple[str, ...]


class Signature(NamedTuple):
    """One signature, as the contract holds it."""

    at: Pointer
    type: str
    role: str
    fields: Mapping[str, Any]


class Integrity(NamedTuple):
    """The hashes of a skill's files, and the signatures."""

    files: Mapping[str, str | None]  # None where the digest breaks the schema
    exclude: tuple[str, ...]
    signatures: tuple[Signature, ...]


class Contract(NamedTuple):
    """A contract. With `schema_problems` it holds the parts that fit, so those can be checked."""

    document: JsonDocument
    schema_problems: tuple[SchemaProblem, ...]
    runtime_problems: tuple[SchemaProblem, ...]
    version: str
    kind: Literal["tool", "instructions"]
    name: str | None
    skill_version: str | None
    permissions: Mapping[Effect, Permission]
    capabilities: tuple[Capability, ...]
    requirements: Requirements
    setup: tuple[Argv, ...]
    cases: tuple[Case, ...]
    integrity: Integrity | None
    runtime: Runtime

    @property
    def scopes(self) -> list[tuple[str, ...]]:
        """Those of the permissions, and those with which capabilities narrow them."""
        scopes = [permission.scope for permission in self.permissions.values()]
        for capability in self.capabilities:
            scopes += capability.effect_scopes.values()
            scopes += [each.scope for each in capability.conditional_effects]
        return scopes

    def place(self, *pointer: str | int) -> Place:
        return self.document.place(pointer)

    def key_place(self, *pointer: str | int) -> Place:
        return self.document.place(pointer, of_key=True)

    def problem(self, pointer: Pointer, message: str, fix: str) -> Problem:
        return Problem(message, fix, self.document.place(pointer))

    def is_sound(self, *pointer: str | int) -> bool:
        """Whether the values at `pointer` fit the schema. A step of "*" stands for any step."""
        return not any(
            all(step in ("*", other) for step, other in zip(pointer, v.damaged, strict=False))
            for v in self.schema_problems
        )

    def is_at_least(self, version: str) -> bool:
        return VERSIONS.index(self.version) >= VERSIONS.index(version)

    def capability_of(self, case: Case) -> Capability | None:
        return next((each for each in self.capabilities if each.id == case.capability), None)

    def hints_by_tool(self) -> dict[str, dict[str, bool]]:
        """A tool that several capabilities share gets the most wary of their hints."""
        tools: dict[str, dict[str, bool]] = {}
        for capability in self.capabilities:
            hints = tools.setdefault(capability.mcp_tool or capability.id, capability.mcp_hints)
            for hint, value in capability.mcp_hints.items():
                wary = min if hint in ("readOnlyHint", "idempotentHint") else max
                hints[hint] = wary(hints[hint], value)
        return tools

    def reach(self, effect: Effect, capability: Capability | None = None) -> Reach:
        """What a capability, or else the whole skill, declares for one effect."""
        permission = self.permissions[effect]
        is_listed = capability is None or effect in capability.possible_effects
        if permission.level in ("none", None) or not is_listed:
            return Reach(effect)
        if capability is None or effect not in capability.effect_scopes:
            return Reach(effect, permission.scope, is_unlimited=permission.level == "any")
        conditionals = (c for c in capability.conditional_effects if c.effect == effect)
        sometimes = (entry for conditional in conditionals for entry in conditional.scope)
        return Reach(effect, (*capability.effect_scopes[effect], *sometimes))
