"""Drafts a contract from the list of tools that a skill's own command prints."""

import re
import shlex
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from skillpact.companions.authoring import skeleton
from skillpact.companions.authoring.draft import ContractDraft
from skillpact.companions.authoring.draft_session import draft_session
from skillpact.environment.options import EnvironmentOptions
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.skill.contract import IDEMPOTENCY_MODES
from skillpact.skill.contract_writer import as_contract, is_version
from skillpact.skill.loader import Skill
from skillpact.skill.user_schema import schema_fault
from skillpact.support.errors import Refusal
from skillpact.support.wording import show
from skillpact.testing import printed_json

_SECONDS = 60
_SOURCE = "the skill's own list"


def draft_from_native(
    skill: Skill, argv: Sequence[str], options: EnvironmentOptions
) -> dict[str, Any]:
    draft = ContractDraft(skill)
    cli = [f"$SKILL_DIR/{word}" if word in draft.code.scripts else word for word in argv]
    listed = _ask(skill, draft, cli, options)
    tools = _member(listed, "tools", list)
    if not tools or not all(isinstance(tool, dict) for tool in tools):
        raise Refusal(
            f'`{shlex.join(argv)}` printed no "tools": a list of objects, each with a "name". '
            "Correct it, or leave out `--from-native` to draft from the code."
        )
    if is_version(version := _member(listed, "skill", dict).get("version")):
        draft.data["skill"]["version"] = version
    draft.data["skill"]["native_contract"] = {"cli": cli}
    for tool in tools:
        _add_tool(draft, tool)
    return draft.finish("native")


def _ask(skill: Skill, draft: ContractDraft, cli: list[str], options: EnvironmentOptions) -> Any:
    with draft_session(skill, options) as (session, copy):
        contract = as_contract(draft.data, skill.contract_path)
        environment = SkillEnvironment(session, copy, contract, commands=[tuple(cli)])
        command = environment.command(
            tuple(cli), environment.new_workspace(is_for_cases=False), _SECONDS
        )
        with closing(environment.launch(command._replace(cwd=environment.skill_dir))) as outcome:
            if outcome.exit_code != 0:
                why = outcome.failure or f"exit code {outcome.exit_code}"
                said = outcome.stderr.tail(300).strip()
                raise Refusal(f"`{shlex.join(cli)}` failed in the sandbox ({why}). {said}".strip())
            try:
                return printed_json.parse(outcome.stdout, "strict")
            except printed_json.NotJson as error:
                raise Refusal(f"`{shlex.join(cli)}` did not print JSON: {error}.") from None


def _add_tool(draft: ContractDraft, tool: dict[str, Any]) -> None:
    name = _member(tool, "name", str) or _member(tool, "id", str).rpartition("/")[2]
    if not name:
        raise Refusal(f'The tool {show(tool, 80)} has no "name". Give it one.')
    script = draft.code.scripts.get(_member(tool, "executable", str))
    entry = {
        "cli": [*script.cli] if script else [],
        "mcp_tool": skeleton.unmarked(_member(_member(tool, "mcp", dict), "tool", str)),
    }
    entry = {key: value for key, value in entry.items() if value} or {"doc": "SKILL.md"}
    summary = _member(tool, "description", str) or f"Runs {name}."
    capability = skeleton.add_capability(draft.data, ("tool", name), summary, entry)
    if script:
        draft.learn_from(capability, script)
        draft.add_help_case(capability, script)
    if tool.get("produces_artifact") is True:
        draft.guess(capability, "write", ["$OUTPUT"], _SOURCE)
    if tool.get("mutates_input") is True:
        draft.guess(capability, "write", ["$INPUT"], _SOURCE)
        capability["destructive"] = True
    needs = map(str, _member(_member(tool, "capabilities", dict), "required", list))
    for program in (need for need in needs if re.fullmatch(r"[\w.+-]+", need)):
        draft.guess(capability, "exec", [program], _SOURCE)
    capability |= _shape(tool)


def _shape(tool: dict[str, Any]) -> dict[str, Any]:
    shape: dict[str, Any] = {}
    for ours, theirs in (("inputs", "input_schema"), ("outputs", "output_schema")):
        if (schema := _member(tool, theirs, dict)) and not schema_fault(schema):
            shape[ours] = schema
    if role := _member(tool, "role", str):
        shape["role"] = skeleton.unmarked(role)
    if tool.get("supports_dry_run") is True:
        shape["dry_run"] = {"supported": True}
    if tool.get("idempotency_hint") in IDEMPOTENCY_MODES:
        shape["idempotent"] = tool["idempotency_hint"] != "none"
    return shape


def _member(value: Any, key: str, kind: type) -> Any:
    """An empty value of the kind, where there is none that fits."""
    member = value.get(key) if isinstance(value, dict) else None
    return member if isinstance(member, kind) else kind()
