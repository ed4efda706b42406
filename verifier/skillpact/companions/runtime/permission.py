"""Decides whether a call may go ahead: by the policy if there is one, and else by approvals."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from skillpact.companions.runtime.audit_log import Decision
from skillpact.companions.runtime.bindings import Bindings, real_home
from skillpact.companions.runtime.path_sets import PathSet
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.settings import Question, Settings
from skillpact.companions.runtime.tools import CAPABILITY_OF, Tool
from skillpact.companions.runtime.verified import trusts, validate_for
from skillpact.policy import decision as policies
from skillpact.policy.composition import Member, find_paths, verdicts_on
from skillpact.policy.entries import action, object_of
from skillpact.policy.grants import Grant, within_sandbox
from skillpact.policy.matching import deciding_rule, everything
from skillpact.policy.model import Policy
from skillpact.skill.scopes import PATH_EFFECTS, VERBS, Effect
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


class PermissionCheck:
    """Decides on calls under the caller's settings."""

    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._settings, policy = settings, settings.policy
        # What the skills can do together matters only to a policy that says so.
        tools = {t.skill.path: t for t in registry.tools} if policy and policy.compositions else {}
        self._paths = find_paths(
            [
                Member(
                    path,
                    tool.contract,
                    trusts(policy, tool.skill, validate_for(tool.skill, policy)),
                )
                for path, tool in tools.items()
            ]
        )

    def rule_on(
        self, tool: Tool, arguments: Any, bindings: Bindings, *, is_trusted: bool
    ) -> CallDecision:
        settings = self._settings
        objections = list(self.objections(tool, bindings, is_trusted=is_trusted))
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
        flags = (f"--allow {CAPABILITY_OF[each.effect]}" for each in left if each.effect)
        fix = (
            " ".join(dict.fromkeys(flags))
            if all(e.effect for e in left)
            else f"--approve {tool.name}"
        )
        return CallDecision(
            "ask", f"{tool.name} is not approved. {' '.join(reasons[:5])} Give `{fix}`."
        )

    def objections(
        self, tool: Tool, bindings: Bindings, *, is_trusted: bool
    ) -> Iterator[ReasonToAsk]:
        path_sets = {effect: bindings.path_sets(tool.reach(effect)) for effect in PATH_EFFECTS}
        yield from _of_the_skill(tool)
        unchosen = [a for each in path_sets.values() for a in each if not bindings.is_chosen(a)]
        is_home = self._settings.cwd is None and is_within(real_home(), bindings.cwd)
        if is_home and any(map(bindings.is_in_cwd, unchosen)):
            why = f"The working folder, {bindings.cwd}, holds your home. Name one with `--cwd`."
            yield ReasonToAsk(why, is_final=True)
        if policy := self._settings.policy:
            yield from self._of_the_policy(policy, tool, is_trusted=is_trusted)
            yield from _of_the_files(policy, path_sets, bindings)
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
        skill = policies.decide(tool.contract, policy, is_trusted=is_trusted)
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
        is_destructive = any(each.capability.is_destructive for each in own)
        if is_destructive and policy.asks_on_destructive:
            yield ReasonToAsk("It is destructive.")


def _of_the_skill(tool: Tool) -> Iterator[ReasonToAsk]:
    if tool.fields.needs_approval:
        yield ReasonToAsk("Its SKILL.md asks for approval.")
    for effect in tool.effects:
        if tool.contract.permissions[effect].confirm in ("each", "session"):
            yield ReasonToAsk(f"Its contract asks for a yes before it may {VERBS[effect]}.", effect)


def _of_the_files(
    policy: Policy, path_sets: Mapping[Effect, list[PathSet]], bindings: Bindings
) -> Iterator[ReasonToAsk]:
    """A rule about a path holds for it under the name $INPUT or $WORKDIR too."""
    names = {bindings.cwd: "$WORKDIR", real_home(): "~"}
    for effect, granted in path_sets.items():
        for entry in dict.fromkeys(
            each for path_set in granted for each in _spellings(path_set, names)
        ):
            rule, pattern = deciding_rule(policy.rules[effect], entry)
            if pattern and rule.decision != "allow":
                why = f"It would {action(effect, entry)}, which meets the rule {show(rule.name)}."
                yield ReasonToAsk(why, effect, rule.decision == "deny")


def _spellings(path_set: PathSet, names: Mapping[str, str]) -> Iterator[str]:
    is_one_file = not path_set.rest or (path_set.rest == "**" and not path_set.is_a_whole_folder)
    yield (path := path_set.base if is_one_file else f"{path_set.base}/{path_set.rest}")
    for folder, name in names.items():
        if is_within(path, folder):
            yield name + path[len(folder) :]
        elif path_set.enters(folder):
            yield f"{name}/**"
