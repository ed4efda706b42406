"""Drafts a contract from the list of tools that a skill's own command prints."""

import re
import shlex
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from skillpact.authoring import outline
from skillpact.authoring.draft import Draft
from skillpact.authoring.trial import on_bench
from skillpact.conformance import printed_json
from skillpact.conformance.options import TestOptions
from skillpact.conformance.stage import Stage
from skillpact.errors import Refusal
from skillpact.skill.contract import IDEMPOTENCY_MODES
from skillpact.skill.contract_writer import as_contract, is_version
from skillpact.skill.loader import Skill
from skillpact.skill.user_schema import schema_fault
from skillpact.wording import show

_SECONDS = 60
_SOURCE = "the skill's own list"


def draft_from_native(skill: Skill, argv: Sequence[str], options: TestOptions) -> dict[str, Any]:
    draft = Draft(skill)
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


def _ask(skill: Skill, draft: Draft, cli: list[str], options: TestOptions) -> Any:
    with on_bench(skill, options._replace(audit="off")) as (bench, copy):
        contract = as_contract(draft.data, skill.contract_path)
        stage = Stage(bench, copy, contract, commands=[tuple(cli)])
        command = stage.command(tuple(cli), stage.new_workspace(is_for_cases=False), _SECONDS)
        with closing(stage.launch(command._replace(cwd=stage.skill_dir))) as outcome:
            if outcome.exit_code != 0:
                why = outcome.failure or f"exit code {outcome.exit_code}"
                said = outcome.stderr.tail(300).strip()
                raise Refusal(f"`{shlex.join(cli)}` failed in the sandbox ({why}). {said}".strip())
            try:
                return printed_json.parse(outcome.stdout, "strict")
            except printed_json.NotJson as error:
                raise Refusal(f"`{shlex.join(cli)}` did not print JSON: {error}.") from None


def _add_tool(draft: Draft, tool: dict[str, Any]) -> None:
    name = _member(tool, "name", str) or _member(tool, "id", str).rpartition("/")[2]
    if not name:
        raise Refusal(f'The tool {show(tool, 80)} has no "name". Give it one.')
    script = draft.code.scripts.get(_member(tool, "executable", str))
    entry = {
        "cli": [*script.cli] if script else [],
        "mcp_tool": outline.unmarked(_member(_member(tool, "mcp", dict), "tool", str)),
    }
    entry = {key: value for key, value in entry.items() if value} or {"doc": "SKILL.md"}
    summary = _member(tool, "description", str) or f"Runs {name}."
    capability = outline.add_capability(draft.data, ("tool", name), summary, entry)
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
        shape["role"] = outline.unmarked(role)
    if tool.get("supports_dry_run") is True:
        shape["dry_run"] = {"supported": True}
    if tool.get("idempotency_hint") in IDEMPOTENCY_MODES:
        shape["idempotent"] = tool["idempotency_hint"] != "none"
    return shape


def _member(value: Any, key: str, kind: type) -> Any:
    """An empty value of the kind, where there is none that fits."""
    member = value.get(key) if isinstance(value, dict) else None
    return member if isinstance(member, kind) else kind()
