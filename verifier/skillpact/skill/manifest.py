"""skill-runtime.json: the tools that a skill offers, each with JSON in and JSON out."""

import posixpath
from collections.abc import Mapping
from typing import Any, NamedTuple

from skillpact.skill import schema
from skillpact.skill.contract import Argv, Capability, Contract, Schema
from skillpact.skill.scopes import Effect
from skillpact.skill.source import Problem, Unreadable
from skillpact.skill.strict_json import JsonDocument, Pointer
from skillpact.support.wording import show

EFFECT_OF: Mapping[str, Effect] = {
    "filesystem-read": "read",
    "filesystem-write": "write",
    "network": "network",
    "process": "exec",
}


class Engine(NamedTuple):
    """How one kind of script is started."""

    extensions: tuple[str, ...]
    command: Argv  # the entry point and its arguments follow

    @property
    def program(self) -> str:
        return self.command[0]


ENGINES = {
    "node": Engine((".js", ".mjs", ".cjs"), ("node",)),
    "python": Engine((".py",), ("python3", "-I", "-u", "-X", "utf8")),
    "python-uv": Engine((".py",), ("uv", "run", "--offline", "--quiet", "--script")),
    "wasmtime": Engine((".wasm",), ("wasmtime", "run")),
}


class ToolLimits(NamedTuple):
    """The most time, input and output that a tool may have."""

    seconds: float = 60
    input_bytes: int = 2**20
    output_bytes: int = 2**20


class ManifestTool(NamedTuple):
    """One tool, as the manifest declares it."""

    at: Pointer
    name: str
    title: str
    description: str
    input_schema: Schema
    output_schema: Schema | None
    engine: str
    path: str  # of the entry point, within the skill
    args: Argv
    effects: tuple[Effect, ...]
    annotations: Mapping[str, bool]
    limits: ToolLimits

    @property
    def script(self) -> str:
        return f"$SKILL_DIR/{self.path}"

    @property
    def cli(self) -> Argv:
        return (*ENGINES[self.engine].command, self.script, *self.args)

    @property
    def own_programs(self) -> Argv:
        """Those that run the tool, and so are no process of the tool's."""
        return ("uv", "python3") if self.engine == "python-uv" else self.cli[:1]

    @property
    def declared_shape(self) -> dict[str, Any]:
        """Its schemas and hints, as a capability states them."""
        shape = {
            "destructive": self.annotations.get("destructiveHint"),
            "idempotent": self.annotations.get("idempotentHint"),
            "inputs": self.input_schema,
            "outputs": self.output_schema,
        }
        return {key: value for key, value in shape.items() if value}

    def capability_in(self, contract: Contract) -> Capability | None:
        """The one that names this tool, or else the only one that runs its entry point."""
        named = [each for each in contract.capabilities if each.mcp_tool == self.name]
        found = named or [
            each
            for each in contract.capabilities
            if not each.mcp_tool and each.cli[-1 - len(self.args) :] == (self.script, *self.args)
        ]
        return found[0] if len(found) == 1 else None


class Manifest(NamedTuple):
    """A parsed manifest. With `problems` it has no tools: a runtime would not load it."""

    document: JsonDocument
    problems: tuple[Problem, ...]
    name: str = ""
    tools: tuple[ManifestTool, ...] = ()

    def problem(self, pointer: Pointer, message: str, fix: str) -> Problem:
        return Problem(message, fix, self.document.place(pointer))

    def unmatched(self, tool: ManifestTool) -> Problem:
        message = f"No single capability is the tool {show(tool.name)}, so it will not run."
        fix = f'Give one capability the entry {{"mcp_tool": "{tool.name}"}}.'
        return self.problem((*tool.at, "name"), message, fix)


def read_manifest(document: JsonDocument) -> Manifest:
    """Builds the manifest. Raises Unreadable for a document that is nothing like one."""
    if not isinstance(document.data, dict):
        message, fix = "A manifest must be a JSON object.", "Start the file with {."
        raise Unreadable(message, fix, document.place(()))
    if problems := schema.problems("runtime-manifest", document):
        return Manifest(document, tuple(problems))
    tools = (_tool(("tools", index), tool) for index, tool in enumerate(document.data["tools"]))
    return Manifest(document, (), document.data["name"], tuple(tools))


def _tool(at: Pointer, tool: dict[str, Any]) -> ManifestTool:
    entry, limits, usual = tool["entrypoint"], tool.get("limits", {}), ToolLimits()
    return ManifestTool(
        at=at,
        name=tool["name"],
        title=tool["title"],
        description=tool["description"],
        input_schema=tool["inputSchema"],
        output_schema=tool.get("outputSchema"),
        engine=entry["engine"],
        path=posixpath.normpath(entry["path"]),
        args=tuple(entry.get("args", ())),
        effects=tuple(EFFECT_OF[name] for name in tool.get("capabilities", ())),
        annotations=tool.get("annotations", {}),
        limits=ToolLimits(
            limits.get("timeoutMs", usual.seconds * 1000) / 1000,
            int(limits.get("maxInputBytes", usual.input_bytes)),
            int(limits.get("maxOutputBytes", usual.output_bytes)),
        ),
    )
