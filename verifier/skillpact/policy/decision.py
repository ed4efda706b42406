"""The one decision: what a policy says of each entry, each capability and a whole skill."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillpact.policy.matching import deciding_rule, everything, is_everything
from skillpact.policy.model import STRICTNESS, Decision, Policy
from skillpact.rules.validation import Validation
from skillpact.skill.contract import VERSIONS, Capability, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.scopes import EFFECTS, PATH_EFFECTS, VERBS, Effect, has_traversal
from skillpact.skill.strict_json import Pointer
from skillpact.wording import show

_DOES = {"allow": "allows", "ask": "asks about", "deny": "denies"}
_ANY = {"network": "any host", "exec": "any program", "send": "anyone"}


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


class CapabilityDecision(NamedTuple):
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
    contract = skill.contract if isinstance(skill.contract, Contract) else None
    if contract and not validation.errors:
        trusted = is_trusted(contract, validation, policy.trusted_keys)
        return decide(contract, policy, is_trusted=trusted)
    error = validation.errors[0]
    why = f"It is not valid ({error.code}): {error.problem.message}"
    return _barred(skill.name, contract, Verdict("deny", why), is_trusted=False)


def decide(contract: Contract, policy: Policy, *, is_trusted: bool = False) -> SkillDecision:
    """Any contract, also one that exists only in memory."""
    name = contract.name or ""
    if contract.violations:
        invalid = Verdict("deny", f"It is not valid: {contract.violations[0].problem.message}")
        return _barred(name, contract, invalid, is_trusted=False)
    if bar := barrier(policy, name, contract.version, is_trusted=is_trusted):
        return _barred(name, contract, bar, is_trusted=is_trusted)
    capabilities = tuple(_capability(contract, each, policy) for each in contract.capabilities)
    permissions = tuple(_judge(contract, policy, *each) for each in _permitted(contract))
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
    if _numbers(version or VERSIONS[0]) < _numbers(policy.min_contract_version):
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


def action(effect: Effect, entry: str) -> str:
    """Such as `run "git"`."""
    is_any = entry == everything(effect)
    return f"{VERBS[effect]} {_ANY.get(effect, 'anything') if is_any else show(entry)}"


_Declared = tuple[Effect, str, Pointer, str | None]  # an entry, its place, and its condition


def _permitted(contract: Contract) -> Iterator[_Declared]:
    for effect in EFFECTS:
        if contract.permissions[effect].level in ("scoped", "any"):
            yield from _entries(contract, effect, (), (), None)


def _used(contract: Contract, capability: Capability) -> Iterator[_Declared]:
    for effect in capability.effects:
        at = (*capability.at, "effect_scopes", effect)
        yield from _entries(contract, effect, capability.effect_scopes.get(effect, ()), at, None)
    for each in capability.conditional_effects:
        when = contract.document.value(each.at).get("when", "")
        yield from _entries(contract, each.effect, each.scope, (*each.at, "scope"), when)


def _entries(
    contract: Contract, effect: Effect, own: tuple[str, ...], at: Pointer, when: str | None
) -> list[_Declared]:
    """A scope of its own, or else the skill's. An effect with neither counts as unlimited."""
    permission = contract.permissions[effect]
    if not own and permission.level == "scoped":
        own, at = permission.scope, (*permission.at, "scope")
    if not own:
        return [(effect, everything(effect), (*permission.at, "level"), when)]
    return [(effect, entry, (*at, index), when) for index, entry in enumerate(own)]


def _capability(contract: Contract, capability: Capability, policy: Policy) -> CapabilityDecision:
    verdicts = tuple(_judge(contract, policy, *each) for each in _used(contract, capability))
    cause = strictest_of(verdict for verdict in verdicts if verdict.when is None)
    if cause.decision == "allow" and capability.is_destructive and policy.asks_on_destructive:
        key, why = "ask_on_destructive", f"{show(capability.id)} is destructive."
        cause = Verdict("ask", why, key, (key,), (*capability.at, "destructive"))
    return CapabilityDecision(capability, verdicts, cause, strictest_of([cause, *verdicts]))


def _judge(
    contract: Contract, policy: Policy, effect: Effect, entry: str, at: Pointer, when: str | None
) -> Verdict:
    def verdict(decision: Decision, reason: str, name: str | None, at_: Pointer | None) -> Verdict:
        why = f"It may {action(effect, entry)}{reason}."
        return Verdict(decision, why, name, at_, at, effect, entry, None, when)

    permission = contract.permissions[effect]
    if permission.level == "none":
        return verdict("deny", ", but does not declare that", None, None)
    if effect in PATH_EFFECTS and has_traversal(entry):
        return verdict("deny", ", which is no plain path", None, None)
    rule, pattern = deciding_rule(policy.rules[effect], entry)
    if rule.decision == "allow":
        if effect in policy.never_auto_allow_any and is_everything(effect, entry):
            key = "never_auto_allow_any"
            return verdict("ask", ", which the policy never allows unasked", key, (key,))
        if permission.confirm == "each":
            return verdict("ask", ", and its contract asks for a yes each time", "confirm", None)
    who = "the policy" if rule.at[0] == "defaults" else f"the rule {show(rule.name)}"
    reason = f", which {who} {_DOES[rule.decision]}{' by default' * (rule.at[0] == 'defaults')}"
    if pattern not in (None, entry) and rule.decision != "allow":
        reason = f", and {who} {_DOES[rule.decision]} {show(pattern)}"
    rule_at = rule.at
    if rule.scope and pattern is not None:
        rule_at = (*rule.at, "scope", rule.scope.index(pattern))
    return verdict(rule.decision, reason, rule.name, rule_at)._replace(pattern=pattern)


def _barred(
    name: str, contract: Contract | None, bar: Verdict, *, is_trusted: bool
) -> SkillDecision:
    def denied(entries: Iterable[_Declared]) -> tuple[Verdict, ...]:
        return tuple(bar._replace(effect=e, entry=entry, when=w) for e, entry, _, w in entries)

    if contract is None:
        return SkillDecision(name, None, is_trusted, bar, bar, is_barred=True)
    capabilities = tuple(
        CapabilityDecision(each, denied(_used(contract, each)), bar, bar)
        for each in contract.capabilities
    )
    permissions = denied(_permitted(contract))
    return SkillDecision(name, contract, is_trusted, bar, bar, capabilities, permissions, True)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
