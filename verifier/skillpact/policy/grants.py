"""The decisions as a whole agent has to keep them: one for each entry and for each MCP tool.

Every target translates this and nothing else, so none of them decides anything.
"""

import posixpath
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from skillpact.policy.composition import SetDecision, verdicts_on
from skillpact.policy.decision import CapabilityDecision, Verdict
from skillpact.policy.losses import Losses
from skillpact.policy.matching import (
    covers,
    deciding_rule,
    everything,
    is_everything,
    may_meet,
    program_name,
)
from skillpact.policy.model import STRICTNESS, Decision, Policy, strictest
from skillpact.policy.spelling import Anchor, locate
from skillpact.skill.globs import glob
from skillpact.skill.scopes import PATH_EFFECTS, Effect
from skillpact.support.wording import listing, show

_LAUNCHERS = (
    "sh bash dash zsh fish ksh pwsh python python3 node deno bun ruby perl php lua awk env xargs"
    " find make sudo ssh npx npm pnpm yarn uv uvx pip pipx docker timeout nohup"
)
_NO_SETTING = ("limits", "hooks", "audit")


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
    """The decisions on all entries and tools."""

    entries: tuple[Grant, ...]
    tools: Mapping[ToolGrant, Decision]
    policy: Policy
    lossy: tuple[str, ...]  # what no target can express

    def of(self, effect: Effect, *decisions: Decision) -> list[Grant]:
        return [g for g in self.entries if g.effect == effect and g.decision in decisions]

    def allows_all_of(self, effect: Effect, entry: str) -> bool:
        """For a target whose only switch is as wide as `entry`."""
        return (
            bool(self.of(effect, "allow"))
            and deciding_rule(self.policy.rules[effect], entry)[0].decision == "allow"
            and not any(opposes(each, entry) for each in self.of(effect, "ask", "deny"))
        )


def opposes(restriction: Grant, entry: str) -> bool:
    """Whether allowing `entry` could undo an ask or a deny. A variable may be any path."""
    is_anywhere = (
        restriction.is_declared
        and restriction.effect in PATH_EFFECTS
        and locate(restriction.entry).anchor is Anchor.UNKNOWN
    )
    return is_anywhere or may_meet(restriction.effect, restriction.entry, entry)


def grants_of(decided: SetDecision, servers: Mapping[str, str], only: str | None = None) -> Grants:
    """Joins a set's decisions. `servers` names each skill's MCP server; `only` picks one skill."""
    policy = decided.policy
    entries: dict[tuple[Effect, str], Decision] = {}
    tools: dict[ToolGrant, Decision] = {}
    losses = Losses()
    for name in [only] if only else decided.skills:
        skill = decided.skills[name]
        shared = [v for v in verdicts_on(name, decided.paths, policy) if v.decision != "allow"]
        asked = [
            _grant(v) for v in (*skill.permissions, *shared) if v.effect and v.decision != "allow"
        ]
        for each in skill.capabilities:
            capability = _in_company(each, shared)
            asked += _of_capability(capability)
            if tool_name := each.capability.mcp_tool:
                tool = ToolGrant(servers.get(name), tool_name)
                tools[tool] = strictest(tools.get(tool, "allow"), _of_tool(capability, policy))
        for effect, entry, decision, _ in (within_sandbox(policy, each) for each in asked):
            entries[effect, entry] = strictest(entries.get((effect, entry), "allow"), decision)
        losses.add(*_losses_of(name, decided, shared))
    declared = _under_every_name([Grant(*key, decision) for key, decision in entries.items()])
    together = sorted([*declared, *_of_policy(policy, losses)])
    _note_what_no_target_has(declared, policy, losses)
    return Grants(tuple(together), dict(sorted(tools.items(), key=str)), policy, losses.lines)


def _grant(verdict: Verdict) -> Grant:
    assert verdict.effect
    return Grant(verdict.effect, verdict.entry, verdict.decision)


def _in_company(capability: CapabilityDecision, shared: list[Verdict]) -> CapabilityDecision:
    """An effect that opens a dangerous path is asked about, and its entry is as strict as that."""
    effects = {each.effect for each in shared}
    denied = {(each.effect, each.entry) for each in shared if each.decision == "deny"}

    def raised(verdict: Verdict) -> Verdict:
        effect, entry = verdict.effect, verdict.entry
        if not effect or effect not in effects:
            return verdict
        is_denied = (effect, entry) in denied or any(
            effect == other_effect and may_meet(effect, other, entry)
            for other_effect, other in denied
        )
        return verdict._replace(
            decision=strictest(verdict.decision, "deny" if is_denied else "ask")
        )

    verdicts = tuple(map(raised, capability.verdicts)) if shared else capability.verdicts
    worst = strictest(capability.decision_worst_case, *(each.decision for each in verdicts))
    return capability._replace(
        verdicts=verdicts, worst_cause=capability.worst_cause._replace(decision=worst)
    )


def _of_capability(decided: CapabilityDecision) -> Iterator[Grant]:
    """Whoever may run a capability's programs can do all that it does."""
    capability, worst = decided.capability, decided.decision_worst_case
    if capability.cli and worst != "allow":
        yield Grant("exec", capability.cli[0], worst)
    for grant in map(_grant, decided.verdicts):
        if grant.effect == "exec":
            yield grant._replace(decision=worst)
        elif grant.effect == "write" and capability.is_destructive and worst != "allow":
            yield grant._replace(decision=strictest(grant.decision, "ask"))
        elif grant.decision != "allow" or worst != "deny":
            yield grant


def _of_tool(decided: CapabilityDecision, policy: Policy) -> Decision:
    """An MCP server runs outside the harness's sandbox, so its tool has to keep the policy's."""
    capped = (within_sandbox(policy, _grant(each)).decision for each in decided.verdicts)
    return strictest(decided.decision_worst_case, *capped)


def _under_every_name(grants: list[Grant]) -> list[Grant]:
    """What holds for `/bin/rm` holds for `rm`, and the reverse."""
    restricted = [each for each in grants if each.effect == "exec" and each.decision != "allow"]
    by_name = (
        each._replace(entry=posixpath.basename(each.entry))
        for each in restricted
        if each.entry.startswith("/") and not each.entry.endswith("/")
    )
    by_program: dict[str | None, list[Grant]] = {}  # None: those with a wildcard
    for each in restricted:
        key = program_name(each.entry) if glob(each.entry).is_literal else None
        by_program.setdefault(key, []).append(each)

    def raised(grant: Grant) -> Grant:
        if grant.effect != "exec" or not glob(grant.entry).is_literal:
            return grant
        near = (*by_program.get(program_name(grant.entry), ()), *by_program.get(None, ()))
        met = (each.decision for each in near if may_meet("exec", each.entry, grant.entry))
        return grant._replace(decision=strictest(grant.decision, *met))

    return list(dict.fromkeys(map(raised, (*grants, *by_name))))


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


def _of_policy(policy: Policy, losses: Losses) -> Iterator[Grant]:
    """Its asks and denies hold for the agent too, unless a rule above makes an exception."""
    for effect in policy.sandbox.closed_effects:
        yield Grant(effect, everything(effect), "deny")
    for effect, rules in policy.rules.items():
        looser: dict[Decision, list[str]] = {"ask": [], "deny": []}
        for rule in takewhile(lambda rule: rule.scope is not None, rules):
            for pattern in rule.scope or ():
                if rule.decision == "allow" or effect in ("spend", "send"):
                    continue
                grant = Grant(effect, pattern, rule.decision, is_declared=False)
                if any(may_meet(effect, pattern, each) for each in looser[rule.decision]):
                    losses.of_entry(grant, "left out, since a rule above it makes an exception")
                else:
                    yield grant
            for decision, patterns in looser.items():
                if STRICTNESS[rule.decision] < STRICTNESS[decision]:
                    patterns.extend(rule.scope or ())


def _losses_of(name: str, decided: SetDecision, shared: list[Verdict]) -> Iterator[str]:
    _, worst = decided.causes(name)
    if worst.decision == "deny":
        yield f"{name}: Do not install it. No setting keeps an agent from reading it. {worst.why}"
    for rule, decision in {each.rule: each.decision for each in shared}.items():
        path = str(rule).removeprefix("compositions.")
        yield (
            f"composition {path} ({decision}): No setting sees a combination, "
            f"so what {name} adds to it is restricted by itself."
        )


def _note_what_no_target_has(declared: list[Grant], policy: Policy, losses: Losses) -> None:
    for grant in declared:
        program = posixpath.basename(grant.entry).rstrip("0123456789.")
        if grant.effect in ("spend", "send"):
            losses.of_entry(grant, "left out; only the programs and tools that do it are bound")
        elif (grant.effect, grant.decision) == ("exec", "allow") and program in _LAUNCHERS.split():
            losses.of_entry(grant, "as good as allowing any program")
    unenforced = [show(key) for key in _NO_SETTING if policy.document.data.get(key)]
    losses.add(
        f"Nothing enforces the policy's {listing(unenforced)}." * bool(unenforced),
        "The rules bind the whole agent, not one skill, and no argument of a program or a tool.",
        "What no skill declares and no rule names gets the target's default, not the policy's.",
    )
