"""Decides whether a call may go ahead: by the policy if there is one, and else by approvals."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from skillpact.companions.runtime.allowed_programs import launchers_of
from skillpact.companions.runtime.audit_log import Decision
from skillpact.companions.runtime.bindings import Bindings, is_for_arguments, real_home
from skillpact.companions.runtime.files.access import FileAccess
from skillpact.companions.runtime.files.path_rules import is_enforceable
from skillpact.companions.runtime.files.path_sets import PathSet
from skillpact.companions.runtime.files.protected_paths import names_a_secret
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.settings import Question, Settings
from skillpact.companions.runtime.tools import CAPABILITY_OF, Tool
from skillpact.companions.runtime.verified import trusts, validate_for
from skillpact.policy import decision as policies
from skillpact.policy.composition import SkillInSet, find_paths, verdicts_on
from skillpact.policy.entries import action, object_of
from skillpact.policy.grants import Grant, within_sandbox
from skillpact.policy.matching import deciding_rule, everything, is_everything, split_entry
from skillpact.policy.model import Policy, PolicyRule
from skillpact.skill.scopes import VERBS, Effect
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import listing, show


class ReasonToAsk(NamedTuple):
    """Why a call needs the user's approval."""

    why: str
    effect: Effect | None = None  # whose capability answers it; otherwise only a yes to the tool
    is_final: bool = False


class CallDecision(NamedTuple):
    """Whether a call is allowed, and why."""

    decision: Decision
    why: str = ""
    reasons: tuple[str, ...] = ()  # for which nobody has said yes
    flags: tuple[str, ...] = ()  # that would say it


class PermissionCheck:
    """Decides on calls under the caller's settings."""

    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._settings, policy = settings, settings.policy
        # What the skills can do together matters only to a policy that says so.
        tools = {t.skill.path: t for t in registry.tools} if policy and policy.compositions else {}
        self._paths = find_paths(
            [
                SkillInSet(
                    path,
                    tool.contract,
                    trusts(policy, tool.skill, validate_for(tool.skill, policy)),
                )
                for path, tool in tools.items()
            ]
        )

    def rule_on(
        self, tool: Tool, arguments: Any, access: FileAccess, *, is_trusted: bool
    ) -> CallDecision:
        settings = self._settings
        objections = list(self.objections(tool, access, is_trusted=is_trusted))
        if final := next((each for each in objections if each.is_final), None):
            return CallDecision("deny", final.why)
        if settings.veto and (reason := settings.veto(tool, arguments)):
            return CallDecision("deny", reason)
        if not objections:
            return CallDecision("allow")
        left = [
            e for e in objections if not e.effect or CAPABILITY_OF[e.effect] not in settings.allow
        ]
        if not left or not {tool.name, tool.alias}.isdisjoint(settings.approved):
            return CallDecision("approved")
        reasons = tuple(dict.fromkeys(each.why for each in left))
        if settings.ask and settings.ask(Question(tool, reasons)) is True:
            return CallDecision("approved")
        allows = dict.fromkeys(CAPABILITY_OF[each.effect] for each in left if each.effect)
        flags = tuple(word for each in allows for word in ("--allow", each))
        flags = flags if all(each.effect for each in left) else ("--approve", tool.name)
        why = f"{tool.name} is not approved. {' '.join(reasons[:5])} Give `{' '.join(flags)}`."
        return CallDecision("ask", why, reasons, flags)

    def objections(
        self, tool: Tool, access: FileAccess, *, is_trusted: bool
    ) -> Iterator[ReasonToAsk]:
        path_sets, bindings, policy = access.declared, access.bindings, self._settings.policy
        yield from _of_the_skill(tool)
        unchosen = [a for each in path_sets.values() for a in each if not bindings.is_chosen(a)]
        is_home = self._settings.cwd is None and is_within(real_home(), bindings.cwd)
        if is_home and any(map(bindings.is_in_cwd, unchosen)):
            why = f"The working folder, {bindings.cwd}, holds your home. Name one with `--cwd`."
            yield ReasonToAsk(why, is_final=True)
        yield from _of_protected_paths(access, policy)
        if policy:
            yield from self._of_the_policy(policy, tool, is_trusted=is_trusted)
            yield from _of_the_files(policy, access)
            return
        reads_elsewhere = any(
            not bindings.is_chosen(a) and not bindings.is_in_cwd(a) for a in path_sets["read"]
        )
        for effect in tool.effects:
            reach = tool.reach(effect)
            if effect != "read" or reads_elsewhere:
                scope = listing(map(show, reach.entries), limit=5) or "commands"
                scope = object_of(effect, everything(effect)) if reach.is_unlimited else scope
                yield ReasonToAsk(f"It may {VERBS[effect]} {scope}.", effect)

    def _of_the_policy(
        self, policy: Policy, tool: Tool, *, is_trusted: bool
    ) -> Iterator[ReasonToAsk]:
        """A tool acts on its worst case."""
        if not tool.skill.has_contract_file and (
            threshold := policies.barrier(policy, tool.skill_name, None, is_trusted=False)
        ):
            yield ReasonToAsk(threshold.why, is_final=True)
        skill = policies.decide(tool.contract, policy, is_trusted=is_trusted, splits_paths=True)
        own = [each for each in skill.capabilities if tool.capability in (None, each.capability)]
        verdicts = [verdict for each in own for verdict in (each.cause, *each.verdicts)]
        verdicts += [] if tool.capability else skill.permissions
        effects = {None, *(verdict.effect for verdict in verdicts)}
        verdicts += [
            v for v in verdicts_on(tool.skill.path, self._paths, policy) if v.effect in effects
        ]
        for verdict in verdicts:
            decision, why = verdict.decision, verdict.why
            if verdict.effect:
                capped = within_sandbox(policy, Grant(verdict.effect, verdict.entry, decision))
                if capped.decision != decision:
                    does = action(verdict.effect, verdict.entry)
                    decision, why = capped.decision, f"It may {does}, outside the policy's sandbox."
            if decision != "allow":
                yield ReasonToAsk(why, verdict.effect, decision == "deny")
            for rule, pattern in verdict.exceptions:
                if rule.decision == "ask" or not is_enforceable(pattern):
                    yield _meeting(rule, verdict.entry)
        for program in launchers_of(tool) if tool.kind == "shell" else ():
            rule, named = deciding_rule(policy.rules["exec"], program)
            if rule.decision != "allow" and named and not is_everything("exec", named):
                yield _meeting(rule, program)
        is_destructive = any(each.capability.is_destructive for each in own)
        if is_destructive and policy.asks_on_destructive:
            yield ReasonToAsk("It is destructive.")


def _of_the_skill(tool: Tool) -> Iterator[ReasonToAsk]:
    if tool.fields.needs_approval:
        yield ReasonToAsk("Its SKILL.md asks for approval.")
    for effect in tool.effects:
        if tool.contract.permissions[effect].confirm in ("each", "session"):
            yield ReasonToAsk(f"Its contract asks for a yes before it may {VERBS[effect]}.", effect)


def _of_protected_paths(access: FileAccess, policy: Policy | None) -> Iterator[ReasonToAsk]:
    """A capability answers for a path that the contract names, but not for one that a call does."""
    bindings = access.bindings
    named = [(e, each, "a secret") for e, sets in access.named_secrets.items() for each in sets]
    named += [("write", each, "where code runs later") for each in access.named_startup]
    for effect, path_set, what in named:
        base = path_set.base
        is_by_call = not access.is_named_by_the_contract(effect, path_set)
        is_new_secret = is_by_call and what == "a secret" and not os.path.exists(base)
        if base in bindings.chosen or is_new_secret:
            continue
        entries = list(_spellings(path_set, bindings))
        rules = (deciding_rule(policy.rules[effect], each) for each in entries if policy)
        if not any(rule.decision == "allow" and _names(pattern, access) for rule, pattern in rules):
            why = f"It would {action(effect, entries[-1])}, which is {what}."
            yield ReasonToAsk(why, None if is_by_call else effect)


def _names(pattern: str | None, access: FileAccess) -> bool:
    """Whether a policy's pattern is about a protected path, rather than a folder that has one."""
    if pattern is None or is_for_arguments(pattern):
        return False
    return any(
        names_a_secret(each, real_home()) or access.startup.are_named_by(each)
        for each in access.bindings.bound(pattern)
    )


def _of_the_files(policy: Policy, access: FileAccess) -> Iterator[ReasonToAsk]:
    """A rule about a path holds for it under the name $INPUT or $WORKDIR too.

    A tool can read what it may write. A deny of a part of a folder is met by holding that back.
    """
    read, written = access.declared["read"], access.declared["write"]
    existing = [each for each in written if os.path.lexists(each.base)]
    granted: Mapping[Effect, list[PathSet]] = {"read": [*read, *existing], "write": written}
    for effect, path_sets in granted.items():
        spelt = (entry for each in path_sets for entry in _spellings(each, access.bindings))
        for entry in dict.fromkeys(spelt):
            rule, pattern, exceptions = split_entry(policy.rules[effect], entry)
            if pattern and rule.decision != "allow":
                yield _meeting(rule, entry)
            yield from (_meeting(each, entry) for each, _ in exceptions if each.decision == "ask")


def _meeting(rule: PolicyRule, entry: str) -> ReasonToAsk:
    why = f"It would {action(rule.effect, entry)}, which meets the rule {show(rule.name)}."
    return ReasonToAsk(why, rule.effect, rule.decision == "deny")


def _spellings(path_set: PathSet, bindings: Bindings) -> Iterator[str]:
    is_one_file = not path_set.rest or (path_set.rest == "**" and not path_set.is_a_whole_folder)
    yield (path := path_set.base if is_one_file else f"{path_set.base}/{path_set.rest}")
    for folder, name in {real_home(): "~", bindings.cwd: "$WORKDIR"}.items():
        if is_within(path, folder):
            yield name + path[len(folder) :]
        elif path_set.enters(folder):
            yield f"{name}/**"
