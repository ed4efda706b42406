"""Holds the tools that an MCP server serves against the contract."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from skillpact.companions.authoring.draft_session import draft_session
from skillpact.environment.options import EnvironmentOptions
from skillpact.environment.secret_mask import SecretMask
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.skill.contract import Capability, Contract, properties_of
from skillpact.skill.loader import Skill
from skillpact.support import extras
from skillpact.support.wording import listing, show, suggest

SECONDS = 30


class Row(NamedTuple):
    """One tool as it is served, beside its capability."""

    tool: str
    capability: str
    inputs_missing: list[str]
    inputs_extra: list[str]
    annotations_served: bool
    annotations_contract: dict[str, bool]


class ToolComparison(NamedTuple):
    """How the served tools differ from the contract."""

    served: int
    rows: list[Row]
    problems: list[str]


def check_server(
    skill: Skill, contract: Contract, argv: Sequence[str], options: EnvironmentOptions
) -> ToolComparison:
    extras.require("mcp")
    from skillpact.companions.authoring.mcp_client import Unanswered, served_tools

    passed = {name: os.environ[name] for name in options.pass_env if name in os.environ}
    words = tuple(_as_in_sandbox(word, skill) for word in argv)
    with draft_session(skill, options) as (session, copy):
        environment = SkillEnvironment(session, copy, contract, commands=[words])
        workspace = environment.new_workspace(is_for_cases=True)
        command = environment.command(words, workspace, SECONDS * options.timeout_scale, passed)
        try:
            found = compare(
                contract, served_tools(environment, command._replace(cwd=environment.skill_dir))
            )
        except Unanswered as error:
            found = ToolComparison(0, [], [f"The server did not list its tools: {error}"])
    hidden: ToolComparison = SecretMask(passed.values()).hide_in(found)
    return hidden


def compare(contract: Contract, tools: Sequence[dict[str, Any]]) -> ToolComparison:
    served, hints = {tool["name"]: tool for tool in tools}, contract.hints_by_tool()
    rows, problems = list[Row](), list[str]()
    for capability in contract.capabilities:
        if (name := capability.mcp_tool) and name in served:
            rows.append(_row(capability, served[name], hints[name]))
            problems += _differences(rows[-1], served[name].get("annotations", {}))
        elif name:
            fix = suggest(name, served, "Serve it, or correct the entry.")
            problems.append(f"{show(name)}, of {show(capability.id)}, is not served. {fix}")
    declared = {row.tool for row in rows}
    problems += [
        f'{show(name)} is served, but no capability has it as its "mcp_tool".'
        for name in served
        if name not in declared
    ]
    if len(served) < len(tools):
        problems.append("The server lists one name twice.")
    return ToolComparison(len(served), rows, list(dict.fromkeys(problems)))


def _row(capability: Capability, tool: dict[str, Any], hints: dict[str, bool]) -> Row:
    schema, declared = tool["inputSchema"], properties_of(capability.inputs)
    extra = [name for name in properties_of(schema) if name not in declared]
    missing = capability.inputs_missing_from(schema)
    return Row(tool["name"], capability.id, missing, extra, bool(tool.get("annotations")), hints)


def _differences(row: Row, annotations: dict[str, Any]) -> Iterator[str]:
    if row.inputs_missing:
        yield f"{show(row.tool)} lacks the inputs {listing(map(show, row.inputs_missing))}."
    for hint, value in row.annotations_contract.items():
        if annotations.get(hint, value) != value:
            yield f"{show(row.tool)} serves {hint} as {show(not value)}, against the contract."


def _as_in_sandbox(word: str, skill: Skill) -> str:
    """The server starts in the skill's folder, which is all that it can see of the caller's."""
    if "/" in word and os.path.exists(word):
        relative = os.path.relpath(os.path.realpath(word), skill.folder)
        if relative in skill.files.entries:
            return f"$SKILL_DIR/{relative}"
    return word.replace("$WORKDIR", "$SKILL_DIR")
