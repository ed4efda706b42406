"""The Gemini CLI's policy engine: the rule of the highest priority wins.

Paths and hosts are regular expressions over a call's arguments as JSON. A path can go through `..`
and a prompt can name many hosts, so those only ever ask or deny.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import tomli_w

from skillpact.companions.interop.targets import translation
from skillpact.companions.interop.targets.translation import Spelt, Translation, Translator
from skillpact.policy import spelling
from skillpact.policy.commands import command_line
from skillpact.policy.grants import Grant, Grants
from skillpact.policy.model import DECISIONS, STRICTNESS, Decision
from skillpact.policy.spelling import Anchor
from skillpact.skill.scopes import LOCAL, Effect
from skillpact.support.errors import UsageError
from skillpact.support.wording import show

FILE = "~/.gemini/policies/skillpact.toml"

_SHELL = ("run_shell_command",)
_TOOLS: Mapping[Effect, tuple[str, ...]] = {
    "read": ("read_file", "read_many_files", "grep_search", "glob", "list_directory"),
    "write": ("write_file", "replace"),
    "network": ("web_fetch",),
    "exec": _SHELL,
}
_MAX_PATTERN = 2000  # the engine drops a rule with a longer one
_MAX_TOOL_NAME = 63  # it shortens a longer one
_SAME_ARGUMENT = r"[^\x00]*"  # it puts a NUL around each
_NOT_PLANNING = ["default", "autoEdit", "yolo"]  # a user's rule would outrank plan mode's denies


class _Match(NamedTuple):
    tools: tuple[str, ...]
    key: str = ""
    value: str = ""


def translate(grants: Grants) -> Translation:
    for tool in grants.tools:
        if "_" in (tool.server or ""):
            raise UsageError(
                f"The Gemini CLI misreads a _ in a server's name. Rename {show(tool.server)}."
            )
    whole = {effect: [_Match(tools)] for effect, tools in _TOOLS.items()}
    whole["network"].append(_Match(("google_web_search",)))  # which is allowed by default
    translator = Translator(grants, whole)
    translator.add_entries(grants.entries, _spell)
    translator.add_commands(lambda words: [_Match(_SHELL, "commandPrefix", command_line(words))])
    translator.add_tools(
        _is_plain_tool, lambda server, tool: _Match((tool or "*",), "mcpName", server)
    )
    config = {"rule": [_rule(d, match) for d in reversed(DECISIONS) for match in translator.at(d)]}
    restricts_reads = bool(grants.of("read", "ask", "deny"))
    return translator.finish(
        {FILE: "\n".join(f"[[rule]]\n{tomli_w.dumps(rule)}" for rule in config["rule"])},
        config,
        f"A project's .gemini/policies is not read. Use {FILE}, or list the file in policyPaths.",
        "A search or a listing that starts above a path can still show it." * restricts_reads,
        translation.NO_SANDBOX if any(grants.policy.sandbox) else "",
        translation.PROGRAMS_ARE_FREE,
        translation.FIRST_WORD_ONLY,
    )


def _rule(decision: Decision, match: _Match) -> dict[str, Any]:
    return {
        "toolName": match.tools[0] if len(match.tools) == 1 else list(match.tools),
        **({match.key: match.value} if match.key else {}),
        "decision": "ask_user" if decision == "ask" else decision,
        "priority": 100 * (STRICTNESS[decision] + 1),
        **({} if decision == "deny" or match.tools == _TOOLS["read"] else {"modes": _NOT_PLANNING}),
    }


def _is_plain_tool(server: str, tool: str) -> bool:
    is_short = len(f"mcp_{server}_{tool}") <= _MAX_TOOL_NAME
    return is_short and bool(re.fullmatch(r"(?!mcp_|.*__)[A-Za-z0-9_.-]+", tool))


def _spell(grant: Grant) -> Spelt[_Match]:
    effect, entry = grant.effect, grant.entry
    if effect == "exec" and spelling.is_plain_program(entry):
        return Spelt([_Match(_SHELL, "commandPrefix", entry)])
    if grant.decision == "allow":
        return Spelt()
    if effect == "exec":
        key, patterns = "commandRegex", _program(entry)
    else:
        key, patterns = "argsPattern", _hosts(entry) if effect == "network" else _path(entry)
    if not patterns or any(len(pattern) > _MAX_PATTERN for pattern in patterns):
        return Spelt()
    return Spelt([_Match(_TOOLS[effect], key, pattern) for pattern in patterns], is_exact=False)


def _program(entry: str) -> list[str]:
    wider = spelling.wider_program(entry)
    return (
        [_regex(wider, _SAME_ARGUMENT if " " in entry else r"\S*") + r"(?![\w.-])"] if wider else []
    )


def _hosts(entry: str) -> list[str]:
    hosts = spelling.LOCAL_GLOBS if entry == LOCAL else spelling.wider_hosts(entry)

    def in_any_case(host: str) -> str:
        pattern = _regex(host.removeprefix("*."), "[0-9]+")
        return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", pattern)

    return [rf"(?<![\w-]){in_any_case(host)}(?![\w-])" for host in hosts]


def _path(entry: str) -> list[str]:
    """Its telling segments in order, with anything between, so no `.` or `..` gets around them."""
    anchor, rest, _ = spelling.wider_path(entry)
    segments = [each for each in rest.split("/") if each.strip("*?")]
    if anchor is Anchor.UNKNOWN or not segments:
        return []
    steps = (f'{_SAME_ARGUMENT}["/]{_regex(each, "[^/]*")}(?=["/])' for each in segments)
    return ['"(?:file_path|dir_path|include)":' + "".join(steps)]


def _regex(pattern: str, wildcard: str) -> str:
    return wildcard.join(map(re.escape, re.split(r"[*?]+", pattern)))
