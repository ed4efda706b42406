"""The one decision: what a policy says of each entry, each capability and a whole skill."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from skillpact.policy.entries import MAX_CHARACTERS, Declared, action, is_too_large, permitted, used
from skillpact.policy.matching import Exceptions, deciding_rule, is_everything, split_entry
from skillpact.policy.model import STRICTNESS, Decision, Policy, PolicyRule
from skillpact.rules.validation import Validation
from skillpact.skill.contract import Capability, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.scopes import PATH_EFFECTS, Effect, has_traversal
from skillpact.skill.source import Place
from skillpact.skill.strict_json import Pointer
from skillpact.support.wording import show

_DOES = {"allow": "allows", "ask": "asks about", "deny": "denies"}


class Verdict(NamedTuple):
    """A decision, and its cause."""

    decision: Decision
    why: str
    rule: str | None = None  # a rule's id or place, or the key of the policy that applied
    rule_at: Pointer | None = None  # in the policy
    at: Pointer = ()  # in the contract
    effect: Effect | None = None
    entry: str = ""  # the level `any` is the entry that matches everything
    pattern: str | None = None  # the rule's, that met the entry
    when: str | None = None  # of a conditional effect
    place: Place | None = None  # of the fault, in a skill that cannot be decided on
    exceptions: Exceptions = ()  # parts of the entry that have a stricter rule of their own


class CapabilityDecision(NamedTuple):
    """What a policy says of one capability."""

    capability: Capability
    verdicts: tuple[Verdict, ...]  # one for each entry of each effect, conditional ones too
    cause: Verdict
    worst_cause: Verdict

    @property
    def decision(self) -> Decision:
        return self.cause.decision

    @property
    def decision_worst_case(self) -> Decision:
        return self.worst_cause.decision


class SkillDecision(NamedTuple):
    """What a policy says of one skill."""

    name: str
    contract: Contract | None
    is_trusted: bool
    cause: Verdict
    worst_cause: Verdict
    capabilities: tuple[CapabilityDecision, ...] = ()
    permissions: tuple[Verdict, ...] = ()  # the skill-wide entries, whether used or not
    is_barred: bool = False  # denied as a whole, and so is each capability and entry

    @property
    def decision(self) -> Decision:
        return self.cause.decision

    @property
    def decision_worst_case(self) -> Decision:
        return self.worst_cause.decision


_HARMLESS = Verdict("allow", "It has no effect to decide on.")


def decide_skill(skill: Skill, validation: Validation, policy: Policy) -> SkillDecision:
    """A skill on disk. One with a validation error is denied: its contract cannot be relied on."""
    contract = skill.contract
    if contract and not validation.errors:
        trusted = is_trusted(contract, validation, policy.trusted_keys)
        return decide(contract, policy, is_trusted=trusted)
    error = validation.errors[0]
    why = f"It is not valid ({error.code}): {error.problem.message}"
    invalid = Verdict("deny", why, place=error.problem.place)
    return barred(skill.name, contract, invalid, is_trusted=False)


def decide(
    contract: Contract, policy: Policy, *, is_trusted: bool = False, splits_paths: bool = False
) -> SkillDecision:
    """Decides on any contract, also one that exists only in memory.

    With `splits_paths`, the caller has to enforce the `exceptions` of each verdict.
    """
    name = contract.name or ""
    if contract.schema_problems:
        message, _, place = contract.schema_problems[0].problem
        invalid = Verdict("deny", f"It is not valid: {message}", place=place)
        return barred(name, contract, invalid, is_trusted=False)
    if is_too_large(contract):
        why = f"Its scopes hold over {MAX_CHARACTERS:,} characters, which is too much to decide on."
        large = Verdict("deny", why, place=contract.key_place("permissions"))
        return barred(name, contract, large, is_trusted=is_trusted)
    if threshold := barrier(policy, name, contract.version, is_trusted=is_trusted):
        return barred(name, contract, threshold, is_trusted=is_trusted)
    judge = _Judge(contract, policy, splits_paths)
    capabilities = tuple(map(judge.capability, contract.capabilities))
    permissions = tuple(map(judge.entry, permitted(contract)))
    cause = strictest_of(each.cause for each in capabilities)
    worst = strictest_of([*(each.worst_cause for each in capabilities), *permissions])
    if cause.decision == "ask" and name in policy.allowed_skills:
        why = f"The policy waives its asks for {show(name)}."
        cause = Verdict("allow", why, "skills.allow", ("skills", "allow"), ("skill", "name"))
    return SkillDecision(name, contract, is_trusted, cause, worst, capabilities, permissions)


def is_trusted(contract: Contract, validation: Validation, keys: frozenset[str]) -> bool:
    """Every file is hashed, and a trusted author has signed. Unlike L3, this needs no test."""
    return (
        contract.is_at_least("0.8")
        and not validation.errors
        and any(
            each.is_valid and each.signature.role == "author" and each.signer in keys
            for each in validation.signatures
        )
    )


def barrier(policy: Policy, name: str, version: str | None, *, is_trusted: bool) -> Verdict | None:
    """What denies a skill whatever it does. Without a contract there is no `version`."""
    if name in policy.denied_skills:
        at = ("skills", "deny", policy.denied_skills.index(name))
        why = f"The policy denies {show(name)} by name."
        return Verdict("deny", why, "skills.deny", at, ("skill", "name"))
    if _numbers(version or "0.0") < _numbers(policy.min_contract_version):
        key, has = "min_contract_version", f"its version is {version}" if version else "it has none"
        why = f"The policy needs a contract of {policy.min_contract_version} or later, and {has}."
        return Verdict("deny", why, key, (key,), ("contract_version",))
    if policy.requires_signature and not is_trusted:
        why = "The policy needs a contract of 0.8 that an author among its trusted keys has signed."
        return Verdict("deny", why, "require_signature", ("require_signature",), ("integrity",))
    return None


def strictest_of(verdicts: Iterable[Verdict]) -> Verdict:
    """The first among equals."""
    return max(verdicts, key=lambda verdict: STRICTNESS[verdict.decision], default=_HARMLESS)


class _Judge:
    """Most capabilities share the skill's entries, so each is judged once."""

    def __init__(self, contract: Contract, policy: Policy, splits_paths: bool) -> None:
        self._contract, self._policy, self._splits_paths = contract, policy, splits_paths
        self._verdicts: dict[Declared, Verdict] = {}

    def entry(self, declared: Declared) -> Verdict:
        if declared not in self._verdicts:
            self._verdicts[declared] = _on_entry(
                self._contract, self._policy, declared, self._splits_paths
            )
        return self._verdicts[declared]

    def capability(self, capability: Capability) -> CapabilityDecision:
        verdicts = tuple(map(self.entry, used(self._contract, capability)))
        verdicts += _on_command(capability, self._policy, verdicts)
        cause = strictest_of(verdict for verdict in verdicts if verdict.when is None)
        asks = capability.is_destructive and self._policy.asks_on_destructive
        if asks and cause.decision == "allow":
            key, why = "ask_on_destructive", f"{show(capability.id)} is destructive."
            cause = Verdict("ask", why, key, (key,), (*capability.at, "destructive"))
        return CapabilityDecision(capability, verdicts, cause, strictest_of([cause, *verdicts]))


def _on_command(
    capability: Capability, policy: Policy, verdicts: tuple[Verdict, ...]
) -> tuple[Verdict, ...]:
    """The program of `entry.cli` need not be declared, yet a rule that names it holds."""
    if not capability.cli:
        return ()
    program = capability.cli[0]
    rule, pattern = deciding_rule(policy.rules["exec"], program)
    is_named = pattern is not None and not is_everything("exec", pattern)
    is_judged = any((v.effect, v.entry, v.when) == ("exec", program, None) for v in verdicts)
    if rule.decision == "allow" or not is_named or is_judged:
        return ()
    declared = Declared("exec", program, (*capability.at, "entry", "cli", 0))
    return (_about(declared, _by_rule(rule, pattern, program)),)


def _on_entry(
    contract: Contract, policy: Policy, declared: Declared, splits_paths: bool
) -> Verdict:
    effect, entry, *_ = declared
    permission = contract.permissions[effect]
    rules = policy.rules[effect]
    rule, pattern, exceptions = (
        split_entry(rules, entry) if splits_paths else (*deciding_rule(rules, entry), ())
    )
    is_unlimited = effect in policy.never_auto_allow_any and is_everything(effect, entry)
    if permission.level == "none":
        verdict = Verdict("deny", "but does not declare that")
    elif effect in PATH_EFFECTS and has_traversal(entry):
        verdict = Verdict("deny", "which is no plain path")
    elif rule.decision == "allow" and is_unlimited:
        key = "never_auto_allow_any"
        verdict = Verdict("ask", "which the policy never allows unasked", key, (key,))
    elif rule.decision == "allow" and permission.confirm == "each":
        verdict = Verdict("ask", "and its contract asks for a yes each time", "confirm")
    else:
        verdict = _by_rule(rule, pattern, entry)
    return _about(declared, verdict)._replace(exceptions=exceptions)


def _about(declared: Declared, verdict: Verdict) -> Verdict:
    effect, entry, at, when = declared
    why = f"It may {action(effect, entry)}, {verdict.why}."
    return verdict._replace(why=why, at=at, effect=effect, entry=entry, when=when)


@lru_cache(maxsize=4096)
def _by_rule(rule: PolicyRule, pattern: str | None, entry: str) -> Verdict:
    does = _DOES[rule.decision]
    if rule.is_default:
        return Verdict(rule.decision, f"which the policy {does} by default", rule.name, rule.at)
    who = rule.name if rule.name.startswith("rules[") else f"the rule {show(rule.name)}"
    is_plain = pattern in (None, entry) or rule.decision == "allow"
    why = f"which {who} {does}" if is_plain else f"and {who} {does} {show(pattern)}"
    at = (*rule.at, "scope", rule.scope.index(pattern)) if rule.scope and pattern else rule.at
    return Verdict(rule.decision, why, rule.name, at, pattern=pattern)


def barred(
    name: str, contract: Contract | None, threshold: Verdict, *, is_trusted: bool
) -> SkillDecision:
    """A skill that is denied as a whole, with each of its capabilities and entries."""

    def denied(entries: Iterable[Declared]) -> tuple[Verdict, ...]:
        return tuple(
            threshold._replace(effect=e, entry=entry, when=w) for e, entry, _, w in entries
        )

    if contract is None:
        return SkillDecision(name, None, is_trusted, threshold, threshold, is_barred=True)
    capabilities = tuple(
        CapabilityDecision(each, denied(used(contract, each)), threshold, threshold)
        for each in contract.capabilities
    )
    permissions = denied(permitted(contract))
    return SkillDecision(
        name, contract, is_trusted, threshold, threshold, capabilities, permissions, True
    )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
