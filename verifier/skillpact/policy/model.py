"""A policy as frozen values."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from skillpact.skill.scopes import Effect
from skillpact.skill.source import Problem
from skillpact.skill.strict_json import JsonDocument, Pointer
from skillpact.trust.roots import Roots

Decision = Literal["allow", "ask", "deny"]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
STRICTNESS = {decision: rank for rank, decision in enumerate(DECISIONS)}


class PolicyRule(NamedTuple):
    """The default of an effect is its last rule, and has no scope."""

    at: Pointer
    name: str  # its id, or else where it stands
    effect: Effect
    scope: tuple[str, ...] | None  # None: everything
    decision: Decision

    @property
    def is_default(self) -> bool:
        return self.at[0] == "defaults"


class Sandbox(NamedTuple):
    """What a policy demands of the sandbox."""

    filesystem: Literal["read-only", "workdir", "repo", "any"] | None
    network: Literal["off", "allowlist", "on"] | None
    egress_allowlist: tuple[str, ...] | None

    @property
    def closed_effects(self) -> list[Effect]:
        closed: dict[Effect, bool] = {
            "write": self.filesystem == "read-only",
            "network": self.network == "off",
        }
        return [effect for effect, is_closed in closed.items() if is_closed]


class Policy(NamedTuple):
    """The rules and settings of one policy file."""

    document: JsonDocument
    rules: Mapping[Effect, tuple[PolicyRule, ...]]
    allowed_skills: frozenset[str]  # those for which the policy waives its asks
    denied_skills: tuple[str, ...]
    min_contract_version: str
    requires_signature: bool
    trusted_keys: frozenset[str]
    asks_on_destructive: bool
    never_auto_allow_any: frozenset[Effect]
    compositions: Mapping[str, Decision]
    sandbox: Sandbox
    warnings: tuple[Problem, ...] = ()

    @property
    def file(self) -> str:
        return self.document.source.name

    def roots(self, roots: Roots) -> Roots:
        """A policy is the caller's word, so a key in it may bring in the staging instance."""
        is_named = any(key.startswith("sigstore-staging:") for key in self.trusted_keys)
        return roots._replace(uses_staging=roots.uses_staging or is_named)


def strictest(*decisions: Decision) -> Decision:
    return "deny" if "deny" in decisions else "ask" if "ask" in decisions else "allow"
