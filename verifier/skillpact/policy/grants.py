"""The decisions as a whole agent has to keep them: for each entry, command and MCP tool.

Every target translates this and nothing else, so none of them decides anything.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from skillpact.policy.matching import Entries, covers, everything, is_everything, may_meet
from skillpact.policy.model import STRICTNESS, Decision, Policy, strictest
from skillpact.policy.spelling import Anchor, locate
from skillpact.skill.contract import Argv
from skillpact.skill.scopes import PATH_EFFECTS, Effect


class Grant(NamedTuple):
    """The decision on one entry, for the whole agent."""

    effect: Effect
    entry: str
    decision: Decision
    is_declared: bool = True  # by a skill; otherwise it is a pattern of the policy's own

    @property
    def is_unlimited(self) -> bool:
        return is_everything(self.effect, self.entry)


class ToolGrant(NamedTuple):
    """An MCP tool that is decided on."""

    server: str | None
    name: str


class Grants(NamedTuple):
    """The decisions on all entries, commands and tools."""

    entries: tuple[Grant, ...]
    commands: Mapping[Argv, Decision]  # each stands for itself with any arguments
    tools: Mapping[ToolGrant, Decision]
    policy: Policy
    lossy: tuple[str, ...]  # what no target can express

    def of(self, effect: Effect, *decisions: Decision) -> list[Grant]:
        return [g for g in self.entries if g.effect == effect and g.decision in decisions]


class RestrictingGrants:
    """The asks and denies of one effect."""

    def __init__(self, effect: Effect, grants: Iterable[Grant]) -> None:
        self._grants = list(grants)
        anywhere = everything(effect)
        self._entries = Entries(
            effect, (anywhere if _is_anywhere(g) else g.entry for g in self._grants)
        )

    def opposing(self, entry: str) -> Iterator[Grant]:
        """Those that an allow of `entry` could undo."""
        for grant in map(self._grants.__getitem__, self._entries.near(entry)):
            if _is_anywhere(grant) or may_meet(grant.effect, grant.entry, entry):
                yield grant


def _is_anywhere(grant: Grant) -> bool:
    """A variable that a skill declares may be any path."""
    is_path = grant.is_declared and grant.effect in PATH_EFFECTS
    return is_path and locate(grant.entry).anchor is Anchor.UNKNOWN


def within_sandbox(policy: Policy, grant: Grant) -> Grant:
    filesystem, network, hosts = policy.sandbox
    if grant.effect in policy.sandbox.closed_effects:
        return grant._replace(decision="deny")
    is_outside = False
    if grant.effect == "network" and network == "allowlist" and hosts is not None:
        is_outside = not any(covers("network", host, grant.entry) for host in hosts)
    elif grant.effect == "write" and filesystem in ("workdir", "repo"):
        is_outside = locate(grant.entry).anchor not in (Anchor.PROJECT, Anchor.UNKNOWN)
    return grant._replace(decision=strictest(grant.decision, "ask")) if is_outside else grant


def has_looser_rule(policy: Policy, effect: Effect, decision: Decision) -> bool:
    """Whether the policy leaves a part of the effect more open than `decision`."""
    for rule in policy.rules[effect]:
        is_looser = STRICTNESS[rule.decision] < STRICTNESS[decision]
        if is_looser or rule.scope is None:
            break
    return is_looser and effect not in policy.sandbox.closed_effects
