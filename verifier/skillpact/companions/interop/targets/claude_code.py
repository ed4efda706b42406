"""Claude Code's settings. It tries the deny list first, then ask, then allow."""

import json
import re
from collections.abc import Mapping
from typing import Any

from skillpact.companions.interop.targets import translation
from skillpact.companions.interop.targets.translation import Spelt, Translation, Translator
from skillpact.policy import spelling
from skillpact.policy.commands import command_line
from skillpact.policy.grants import Grant, Grants
from skillpact.policy.model import DECISIONS
from skillpact.policy.spelling import Anchor
from skillpact.skill.scopes import LOCAL, Effect

_TOOLS: Mapping[Effect, str] = {
    "read": "Read",
    "write": "Edit",
    "network": "WebFetch",
    "exec": "Bash",
}
# A bare name binds only the tool of that name: not Write, and not `cat`. A path binds them all.
_WHOLE: Mapping[Effect, list[str]] = {
    "read": ["Read", "Read(//**)"],
    "write": ["Edit", "Edit(//**)"],
    "network": ["WebFetch", "WebSearch"],
    "exec": ["Bash"],
}
_STARTS = {Anchor.PROJECT: "./", Anchor.HOME: "~/", Anchor.ROOT: "//", Anchor.ANYWHERE: "//"}
# Left to their defaults, these would run any command unasked, or outside the sandbox.
_SANDBOX = {
    "enabled": True,
    "autoAllowBashIfSandboxed": False,
    "allowUnsandboxedCommands": False,
    "failIfUnavailable": True,
}


def translate(grants: Grants) -> Translation:
    translator = Translator(grants, _WHOLE)
    translator.add_entries(grants.entries, _spell)
    translator.add_commands(lambda command: [f"Bash({command_line(command)} *)"])
    translator.add_tools(
        lambda server, tool: bool(re.fullmatch(r"[A-Za-z0-9_-]+", tool)) and "__" not in tool,
        lambda server, tool: f"mcp__{server}__{tool}" if tool else f"mcp__{server}",
    )
    config: dict[str, Any] = {"permissions": {d: sorted(translator.at(d)) for d in DECISIONS}}
    filesystem, network, _ = grants.policy.sandbox
    confinement = translation.PROGRAMS_ARE_FREE
    if filesystem not in (None, "any") or network not in (None, "on"):
        offline = {"network": {"deniedDomains": ["*"]}} if network == "off" else {}
        config["sandbox"] = _SANDBOX | offline
        confinement = (
            "A program in the sandbox may write the whole project, and reaches only the hosts "
            "that a skill is allowed, whatever else the policy's allowlist names."
        )
    files = {".claude/settings.json": json.dumps(config, indent=2) + "\n"}
    asks = "An ask about a read does not bind commands such as `cat`." * bool(
        grants.of("read", "ask")
    )
    return translator.finish(files, config, asks, confinement, translation.FIRST_WORD_ONLY)


def _spell(grant: Grant) -> Spelt[str]:
    spell = {"exec": _program, "network": _hosts}.get(grant.effect, _path)
    specifiers, is_exact = spell(grant.entry, grant.decision == "allow")
    return Spelt([f"{_TOOLS[grant.effect]}({each})" for each in specifiers], is_exact)


def _program(entry: str, is_allow: bool) -> Spelt[str]:
    if spelling.is_plain_program(entry):
        return Spelt([f"{entry} *"])
    if is_allow or not (wider := spelling.wider_program(entry)):
        return Spelt()
    return Spelt([wider] if wider.endswith("*") else [wider, f"{wider} *"], is_exact=False)


def _hosts(entry: str, is_allow: bool) -> Spelt[str]:
    if is_allow:
        hosts = spelling.allowed_hosts(entry)
    else:
        hosts = spelling.LOCAL_GLOBS if entry == LOCAL else spelling.wider_hosts(entry)
    return Spelt([f"domain:{host}" for host in hosts], bool(spelling.exact_hosts(entry)))


def _path(entry: str, is_allow: bool) -> Spelt[str]:
    anchor, rest, is_exact = spelling.locate(entry) if is_allow else spelling.wider_path(entry)
    if anchor is Anchor.UNKNOWN:
        return Spelt()
    if not is_allow:
        # Its sandbox hides the matches of a glob in the project, but seeks none from the root.
        anchors = (Anchor.PROJECT, anchor) if anchor is Anchor.ANYWHERE else (anchor,)
        return Spelt([_STARTS[each] + (rest or "**") for each in anchors], is_exact and bool(rest))
    # These are gitignore patterns, in which what matches a folder matches all that is in it.
    if not is_exact or not re.search(r"(^|/)\*\*$|\.\w+$", rest):
        return Spelt()
    return Spelt([_STARTS[Anchor.PROJECT if anchor is Anchor.ANYWHERE else anchor] + rest])
