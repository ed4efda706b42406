"""A HushSpec document. A block that is absent allows everything, so each is always there."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from skillpact.companions.interop.targets.translation import (
    BINDS_ALL,
    LEFT_OUT,
    NO_SANDBOX,
    OPPOSED,
    Translation,
    inexact,
)
from skillpact.policy import spelling
from skillpact.policy.commands import command_line
from skillpact.policy.grants import Grant, Grants, RestrictingGrants
from skillpact.policy.losses import Losses
from skillpact.policy.model import DECISIONS
from skillpact.policy.spelling import Anchor
from skillpact.skill.scopes import LOCAL, PATH_EFFECTS, Effect
from skillpact.support.yaml_writer import as_yaml

_BEFORE_A_PROGRAM, _AFTER_A_PROGRAM = r"""(^|[\s;&|(`/"'\\])""", r"""($|[\s;&|)<>`"'])"""


def translate(grants: Grants, name: str, folders: Mapping[str, str]) -> Translation:
    """Writes the grants as HushSpec. `folders` gives path variables, and `~`, their values."""
    losses = Losses(grants.lossy)
    tools = {d: [t.name for t, each in grants.tools.items() if each == d] for d in DECISIONS}
    forbidden: set[str] = set()
    paths = {e: sorted(set(_paths(grants, e, folders, forbidden, losses))) for e in PATH_EFFECTS}
    rules: dict[str, dict[str, Any]] = {
        "tool_access": {
            "allow": tools["allow"],
            "require_confirmation": tools["ask"],
            "block": tools["deny"],
            "default": "block",
        },
        "egress": _egress(grants, losses),
        "path_allowlist": {str(effect): patterns for effect, patterns in paths.items()},
        **({"forbidden_paths": {"patterns": sorted(forbidden)}} if forbidden else {}),
        "shell_commands": {"forbidden_patterns": _forbidden_commands(grants, losses)},
    }
    for grant in grants.entries:
        if grant.decision == "ask" and grant.effect not in ("spend", "send"):
            losses.of_entry(grant, "blocked, since HushSpec asks only about tools")
    losses.add(NO_SANDBOX * any(grants.policy.sandbox))
    document = {
        "hushspec": "1.0.0",
        "name": name,
        "description": f"What a SkillPact policy lets {name} do.",
        "rules": {key: {"enabled": True, **block} for key, block in rules.items()},
    }
    text = as_yaml(document)
    return Translation({"hushspec.yaml": text}, losses.lines)


def _unopposed(
    allows: list[Grant], restrictions: RestrictingGrants, losses: Losses
) -> Iterator[Grant]:
    for grant in allows:
        if any(restrictions.opposing(grant.entry)):
            losses.of_entry(grant, OPPOSED)
        else:
            yield grant


def _egress(grants: Grants, losses: Losses) -> dict[str, Any]:
    allows = grants.of("network", "allow")
    restrictions = RestrictingGrants("network", grants.of("network", "ask", "deny"))
    hosts: set[str] = set()
    for grant in _unopposed(allows, restrictions, losses):
        if grant.is_unlimited:
            return {"allow": [], "default": "allow"}
        spelt = spelling.allowed_hosts(grant.entry)
        if not spelt or grant.entry == LOCAL:
            losses.of_entry(grant, inexact(grant) if spelt else LEFT_OUT)
        hosts.update(host.replace("*.", "**.") for host in spelt)  # its * is one label
    return {"allow": sorted(hosts), "default": "block"}


def _paths(
    grants: Grants, effect: Effect, folders: Mapping[str, str], forbidden: set[str], losses: Losses
) -> Iterator[str]:
    """The allowed patterns. Restricted paths among them are added to `forbidden`."""

    def bound(grant: Grant) -> Grant:
        first, slash, rest = grant.entry.partition("/")
        anchor = spelling.locate(grant.entry).anchor
        is_relative = first != "$WORKDIR" and anchor is Anchor.PROJECT
        if is_relative or (anchor is Anchor.ANYWHERE and slash and grant.decision == "allow"):
            first, slash, rest = "$WORKDIR", "/", grant.entry
        folder = folders.get("~" if anchor is Anchor.HOME else first)
        return (
            grant if folder is None else grant._replace(entry=f"{folder.rstrip('/')}{slash}{rest}")
        )

    allows, named, unnamed = list(map(bound, grants.of(effect, "allow"))), {}, []
    for grant in grants.of(effect, "ask", "deny"):
        anchor = spelling.wider_path(bound(grant).entry).anchor
        if spelling.has_a_name(grant.entry) and anchor is not Anchor.UNKNOWN:
            named[bound(grant)] = grant
        else:
            unnamed.append(bound(grant))
    restrictions = RestrictingGrants(effect, named)
    for restriction in dict.fromkeys(
        r for each in allows for r in restrictions.opposing(each.entry)
    ):
        anchor, rest, _ = spelling.wider_path(restriction.entry)
        path = (f"/{rest}" if anchor is Anchor.ROOT else rest).removesuffix("/**")
        forbidden |= {path, f"{path}/**"}
        losses.of_entry(named[restriction], "forbidden for reading and writing alike")
    for grant in _unopposed(allows, RestrictingGrants(effect, unnamed), losses):
        if grant.is_unlimited:
            yield "**"
        elif not grant.entry.startswith("/") or "$" in grant.entry:
            losses.of_entry(
                grant, "left out for want of `--bind`" if "$" in grant.entry else LEFT_OUT
            )
        else:  # its ** spans folders inside a segment too, and leaves out the folder itself
            segments = (s if s == "**" else re.sub(r"\*+", "*", s) for s in grant.entry.split("/"))
            yield (pattern := "/".join(segments))
            if folder := re.fullmatch(r"([^*?]+)/\*\*", pattern):
                yield folder[1]


def _forbidden_commands(grants: Grants, losses: Losses) -> list[str]:
    allows = grants.of("exec", "allow")
    if not allows and "allow" not in grants.commands.values():
        return [".*"]
    restricted = (command for command, each in grants.commands.items() if each != "allow")
    patterns = {_as_regex(command_line(command)) for command in restricted}
    for grant in grants.of("exec", "ask", "deny"):
        if wider := spelling.wider_program(grant.entry):
            patterns.add(_as_regex(wider))
        elif grant.is_declared or grant.is_unlimited:
            losses.of_entry(grant, BINDS_ALL)
            return [".*"]
        else:
            losses.of_entry(grant, LEFT_OUT)
    if not any(grant.is_unlimited for grant in allows):
        losses.add("Programs can only be forbidden, so any that is not named may run.")
    return sorted(patterns)


def _as_regex(command: str) -> str:
    pieces = (re.sub(r"[.+]", r"\\\g<0>", piece) for piece in command.split("*"))
    return _BEFORE_A_PROGRAM + ".*".join(pieces) + _AFTER_A_PROGRAM
