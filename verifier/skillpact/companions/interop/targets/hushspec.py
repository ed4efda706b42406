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
from skillpact.policy.grants import Grant, Grants, opposes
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
    paths = {
        effect: sorted(set(_paths(grants, effect, folders, losses))) for effect in PATH_EFFECTS
    }
    rules: dict[str, dict[str, Any]] = {
        "tool_access": {
            "allow": tools["allow"],
            "require_confirmation": tools["ask"],
            "block": tools["deny"],
            "default": "block",
        },
        "egress": _egress(grants, losses),
        "path_allowlist": {str(effect): patterns for effect, patterns in paths.items()},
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


def _unopposed(allows: list[Grant], restrictions: list[Grant], losses: Losses) -> Iterator[Grant]:
    for grant in allows:
        if any(opposes(each, grant.entry) for each in restrictions):
            losses.of_entry(grant, OPPOSED)
        else:
            yield grant


def _egress(grants: Grants, losses: Losses) -> dict[str, Any]:
    allows, restrictions = grants.of("network", "allow"), grants.of("network", "ask", "deny")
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
    grants: Grants, effect: Effect, folders: Mapping[str, str], losses: Losses
) -> Iterator[str]:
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

    restrictions = grants.of(effect, "ask", "deny")
    allows = list(map(bound, grants.of(effect, "allow")))
    for grant in _unopposed(allows, list(map(bound, restrictions)), losses):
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
    patterns = set()
    for grant in grants.of("exec", "ask", "deny") if allows else ():
        if wider := spelling.wider_program(grant.entry):
            pieces = (re.sub(r"[.+]", r"\\\g<0>", piece) for piece in wider.split("*"))
            patterns.add(_BEFORE_A_PROGRAM + ".*".join(pieces) + _AFTER_A_PROGRAM)
        elif grant.is_declared or grant.is_unlimited:
            losses.of_entry(grant, BINDS_ALL)
            return [".*"]
        else:
            losses.of_entry(grant, LEFT_OUT)
    if allows and not any(grant.is_unlimited for grant in allows):
        losses.add("Programs can only be forbidden, so any that is not named may run.")
    return sorted(patterns) if allows else [".*"]
