"""Reads a policy file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skillpact.policy import mistakes
from skillpact.policy.model import Policy, PolicyRule, Sandbox
from skillpact.skill import schema
from skillpact.skill.scopes import EFFECTS, Effect
from skillpact.skill.source import Place, Problem, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument
from skillpact.support.errors import UsageError
from skillpact.support.wording import count

__all__ = ["InvalidPolicy", "Policy", "load_policy", "parse_policy"]

MAX_BYTES = 2**20
MAX_PATTERNS = 5_000


class InvalidPolicy(UsageError):
    """The policy has mistakes."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        others = f" ({count(len(problems) - 1, 'more mistake')})" if problems[1:] else ""
        super().__init__(f"{problems[0].located}{others}")
        self.problems = tuple(problems)


def load_policy(path: str) -> Policy:
    """Reads a policy. Raises UsageError, which for a file with mistakes is an InvalidPolicy."""
    if Path(path).is_dir():
        raise UsageError(f"The policy {path} is a folder. Name a policy's JSON file.")
    try:
        return _read(Source.read(Path(path), path, MAX_BYTES))
    except FileNotFoundError:
        raise UsageError(f"The policy {path} does not exist.") from None
    except Unreadable as error:
        raise InvalidPolicy([error.problem]) from None


def parse_policy(raw: bytes, name: str) -> Policy:
    try:
        return _read(Source(name, raw))
    except Unreadable as error:
        raise InvalidPolicy([error.problem]) from None


def _read(source: Source) -> Policy:
    if not source.text.strip():
        fix = 'Give it "policy_version" and "defaults".'
        raise Unreadable("This policy is empty.", fix, Place(source.name))
    document = JsonDocument(source)
    if problems := schema.problems("policy", document):
        raise InvalidPolicy(problems)
    if sum(len(rule.get("scope", "*")) for rule in document.data.get("rules", ())) > MAX_PATTERNS:
        message = f"The rules hold over {MAX_PATTERNS:,} patterns."
        raise Unreadable(message, "Join some with wildcards.", document.place(("rules",)))
    policy = _policy(document)
    errors, warnings = mistakes.find(policy)
    if errors:
        raise InvalidPolicy(errors)
    return policy._replace(warnings=tuple(warnings))


def _policy(document: JsonDocument) -> Policy:
    data = document.data
    skills, sandbox = data.get("skills", {}), data.get("sandbox", {})
    hosts = sandbox.get("egress_allowlist")
    return Policy(
        document=document,
        rules={effect: _rules(data, effect) for effect in EFFECTS},
        allowed_skills=frozenset(
            skills.get("allow", ()) if data.get("allowlist_overrides_ask") else ()
        ),
        denied_skills=tuple(skills.get("deny", ())),
        min_contract_version=data.get("min_contract_version", "0.0"),
        requires_signature=data.get("require_signature", False),
        trusted_keys=frozenset(map(str.strip, data.get("trusted_keys", ()))),
        asks_on_destructive=data.get("ask_on_destructive", True),
        never_auto_allow_any=frozenset(data.get("never_auto_allow_any", ("spend", "send"))),
        compositions=data.get("compositions", {}),
        sandbox=Sandbox(
            sandbox.get("filesystem"),
            sandbox.get("network"),
            None if hosts is None else tuple(hosts),
        ),
    )


def _rules(data: dict[str, Any], effect: Effect) -> tuple[PolicyRule, ...]:
    written = (
        PolicyRule(
            at=("rules", index),
            name=rule.get("id") or f"rules[{index}]",
            effect=effect,
            scope=tuple(rule["scope"]) if "scope" in rule else None,
            decision=rule["decision"],
        )
        for index, rule in enumerate(data.get("rules", ()))
        if rule["effect"] == effect
    )
    at = ("defaults", effect)
    return (*written, PolicyRule(at, ".".join(at), effect, None, data["defaults"][effect]))
