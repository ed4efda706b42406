"""The Cursor CLI's permissions. It has no ask: what neither list names is asked about."""

import json
import re
from collections.abc import Mapping

from skillpact.companions.interop.targets import translation
from skillpact.companions.interop.targets.translation import Spelt, Translation, Translator
from skillpact.policy import spelling
from skillpact.policy.commands import command_line
from skillpact.policy.grants import Grant, Grants, RestrictingGrants
from skillpact.policy.spelling import Anchor
from skillpact.skill.contract import Argv
from skillpact.skill.scopes import EFFECTS, Effect

_TOOLS: Mapping[Effect, str] = {
    "read": "Read",
    "write": "Write",
    "network": "WebFetch",
    "exec": "Shell",
}
_WHOLE: Mapping[Effect, list[str]] = {
    "read": ["Read(**)", "Read(/**)"],
    "write": ["Write(**)", "Write(/**)"],
    "network": ["WebFetch(*)"],
    "exec": ["Shell(*)"],
}
_UNASKED = "only left out, so an allow in another file overrides it"


def translate(grants: Grants) -> Translation:
    translator = Translator(grants, _WHOLE)
    asks = {effect: RestrictingGrants(effect, grants.of(effect, "ask")) for effect in EFFECTS}
    written = []
    for grant in grants.entries:
        if grant.decision == "allow" and any(asks[grant.effect].opposing(grant.entry)):
            translator.losses.of_entry(grant, translation.OPPOSED)
        elif grant.decision == "ask":
            translator.losses.of_entry(grant, _UNASKED)
        else:
            written.append(grant)
    translator.add_entries(written, _spell)
    translator.add_commands(_command)
    translator.add_tools(
        lambda server, tool: bool(re.fullmatch(r"[A-Za-z0-9_.-]+", tool)),
        lambda server, tool: f"Mcp({server}:{tool or '*'})",
    )
    config = {
        "permissions": {
            "allow": sorted(translator.at("allow")),
            "deny": sorted(translator.at("deny")),
        }
    }
    for command, decision in grants.commands.items():
        if decision == "ask":
            translator.losses.of_command(command_line(command), decision, _UNASKED)
    for tool, decision in grants.tools.items():
        if tool.server and decision == "ask":
            translator.losses.of_tool(tool.name, decision, _UNASKED)
    return translator.finish(
        {".cursor/cli.json": json.dumps(config, indent=2) + "\n"},
        config,
        translation.NO_SANDBOX if any(grants.policy.sandbox) else "",
        translation.PROGRAMS_ARE_FREE,
        translation.FIRST_WORD_ONLY,
    )


def _spell(grant: Grant) -> Spelt[str]:
    spell = {"exec": _program, "network": _hosts}.get(grant.effect, _path)
    specifiers, is_exact = spell(grant.entry, grant.decision == "allow")
    return Spelt([f"{_TOOLS[grant.effect]}({each})" for each in specifiers], is_exact)


def _command(command: Argv) -> list[str]:
    program, arguments = command_line(command[:1]), command_line(command[1:])
    if not arguments:
        return [f"Shell({program})"]
    return [f"Shell({program}:{arguments})", f"Shell({program}:{arguments} *)"]


def _program(entry: str, is_allow: bool) -> Spelt[str]:
    if spelling.is_plain_program(entry):
        return Spelt([entry])
    wider = None if is_allow else spelling.wider_program(entry)
    return Spelt([wider], is_exact=False) if wider else Spelt()


def _hosts(entry: str, is_allow: bool) -> Spelt[str]:
    hosts = spelling.allowed_hosts(entry) if is_allow else spelling.wider_hosts(entry)
    return Spelt(hosts, bool(spelling.exact_hosts(entry)))


def _path(entry: str, is_allow: bool) -> Spelt[str]:
    anchor, rest, is_exact = spelling.locate(entry) if is_allow else spelling.wider_path(entry)
    if is_allow:
        starts = {Anchor.PROJECT: "", Anchor.ANYWHERE: "", Anchor.ROOT: "/"}
        return Spelt([starts[anchor] + rest]) if anchor in starts and is_exact and rest else Spelt()
    if anchor is Anchor.PROJECT:
        return Spelt([rest or "**"], is_exact and bool(rest))
    if anchor is Anchor.ROOT:
        return Spelt([f"/{rest}"], is_exact)
    if anchor is Anchor.ANYWHERE:
        return Spelt([rest, f"/{rest}"], is_exact)
    if anchor is Anchor.HOME and rest.strip("*/"):  # no `~` is documented
        return Spelt([f"**/{rest}", f"/**/{rest}"], is_exact=False)
    return Spelt()
