"""Rego that decides calls of MCP tools: by itself, and in the forms of APS and ACS."""

import json
import re

from skillpact.companions.interop.targets.translation import Translation
from skillpact.policy.grants import Grants
from skillpact.policy.losses import Losses
from skillpact.policy.model import DECISIONS
from skillpact.support.yaml_writer import as_yaml

_KEYWORDS = "as contains default else every false if import in not null package some true with"

_PLAIN = """
default decision := "deny"

decision := "allow" if input.tool_name in allow_tools

decision := "ask" if input.tool_name in ask_tools
"""
_APS = """
default decision := "deny"

decision := "allow" if input.tool_name in allow_tools

reason := "The policy wants a person to approve this tool." if {
	input.tool_name in ask_tools
} else := "The policy does not allow this tool." if {
	decision == "deny"
}
"""
_ACS = """
default verdict := {"decision": "deny", "reason": "skillpact_deny"}

verdict := {"decision": "allow"} if input.tool.name in allow_tools

verdict := {"decision": "escalate", "reason": "skillpact_ask"} if input.tool.name in ask_tools
"""


def plain(grants: Grants, name: str) -> Translation:
    return Translation({"skillpact.rego": _module(_package(name), grants, _PLAIN)}, _lossy(grants))


def aps(grants: Grants, name: str) -> Translation:
    losses = Losses(_lossy(grants))
    for tool, decision in grants.tools.items():
        if decision == "ask":
            losses.of_tool(tool.name, decision, "denied, since APS cannot ask")
    files = {"tool_call.rego": _module("aps.tool_call", grants, _APS)}
    return Translation(files, losses.lines)


def acs(grants: Grants, name: str) -> Translation:
    package = _package(name)
    manifest = {
        "agent_control_specification_version": "0.3.1-beta",
        "policies": {
            "skillpact": {"type": "rego", "bundle": "./policy", "query": f"data.{package}.verdict"}
        },
        "intervention_points": {
            "pre_tool_call": {
                "policy_target": "$.tool_call.args",
                "policy_target_kind": "tool_args",
                "tool_name_from": "$.tool_call.name",
                "policy": {"id": "skillpact"},
            }
        },
        "tools": {tool.name: {} for tool in grants.tools},
    }
    files = {
        "policy/skillpact.rego": _module(package, grants, _ACS),
        "manifest.yaml": as_yaml(manifest),
    }
    return Translation(files, _lossy(grants))


def _package(name: str) -> str:
    word = re.sub(r"[^a-z0-9_]", "_", name)
    return f"skillpact.{'_' * (word[0].isdigit() or word in _KEYWORDS.split())}{word}"


def _module(package: str, grants: Grants, rules: str) -> str:
    lists = "".join(
        f"\n{decision}_tools := "
        f"{json.dumps([tool.name for tool, each in grants.tools.items() if each == decision])}\n"
        for decision in DECISIONS
    )
    return f"package {package}\n\nimport rego.v1\n{lists}{rules}"


def _lossy(grants: Grants) -> tuple[str, ...]:
    scope = (
        "Only calls of the MCP tools are decided, and any other tool is denied. No path, host, "
        "program or sandbox is."
    )
    return (*grants.lossy, scope)
