"""What the schema lets through, yet does not do what its author meant.

A mistake that makes the policy looser than it reads is an error. The others are warnings.
"""

import re
from collections.abc import Iterator

from skillpact.policy.matching import is_everything
from skillpact.policy.model import STRICTNESS, Policy, PolicyRule
from skillpact.skill.globs import glob
from skillpact.skill.scopes import (
    LOCAL,
    PATH_EFFECTS,
    PATH_VARIABLES,
    Effect,
    contains,
    has_traversal,
)
from skillpact.skill.source import Problem
from skillpact.skill.strict_json import Pointer
from skillpact.support.errors import UsageError
from skillpact.support.wording import choices, show, suggest
from skillpact.trust.signatures import trusted_signers

_Mistake = tuple[bool, Pointer, str, str]  # whether it is an error, where, what, and the fix
_ONE_LEVEL = re.compile(r"\*[^*/]*")
_MAX_COMPARED = 200  # patterns of one effect; looking for hidden ones is quadratic


def find(policy: Policy) -> tuple[list[Problem], list[Problem]]:
    """The errors and the warnings, each in the order of the file."""
    mistakes = [*_in_keys(policy), *_in_names(policy), *_in_sandbox(policy)]
    for rules in policy.rules.values():
        mistakes += [*_in_scopes(rules), *_hidden(rules)]
    errors: list[Problem] = []
    warnings: list[Problem] = []
    for is_error, at, message, fix in mistakes:
        place = policy.document.place(at)
        if at[0] == "trusted_keys":  # it may be a private key, pasted by mistake
            place = place._replace(excerpt=None)
        (errors if is_error else warnings).append(Problem(message, fix, place))
    for problems in (errors, warnings):
        problems.sort(key=lambda problem: problem.place[:3])
    return errors, warnings


def _in_keys(policy: Policy) -> Iterator[_Mistake]:
    for index, key in enumerate(policy.document.data.get("trusted_keys", ())):
        try:
            trusted_signers([key])
        except UsageError as error:
            yield True, ("trusted_keys", index), "This is not a trusted key.", str(error)
    if policy.requires_signature and not policy.trusted_keys:
        message = "A signature is required and no key is trusted, so every skill is denied."
        yield False, ("require_signature",), message, 'List the authors under "trusted_keys".'


def _in_names(policy: Policy) -> Iterator[_Mistake]:
    for index, name in enumerate(policy.denied_skills):
        if not re.fullmatch(r"[^\s*?A-Z/@,]+", name):
            message = f"{show(name)} is the name of no skill, so it denies nothing."
            yield True, ("skills", "deny", index), message, "Write each name alone, in lower case."
    if policy.document.data.get("skills", {}).get("allow") and not policy.allowed_skills:
        message = "This list has no effect: it keeps no other skill out, and lifts no ask."
        yield False, ("skills", "allow"), message, 'Set "allowlist_overrides_ask", or remove it.'


def _in_sandbox(policy: Policy) -> Iterator[_Mistake]:
    _, network, hosts = policy.sandbox
    if hosts is not None and network in (None, "on"):
        fix = 'Set "network" to "allowlist", or remove the list.'
        yield False, ("sandbox", "egress_allowlist"), "This list keeps no host out.", fix


def _in_scopes(rules: tuple[PolicyRule, ...]) -> Iterator[_Mistake]:
    for rule in rules:
        if rule.scope == ():
            fix = 'For a rule on everything, leave "scope" out.'
            yield False, (*rule.at, "scope"), "An empty scope matches nothing.", fix
        for index, pattern in enumerate(rule.scope or ()):
            at, is_restriction = (*rule.at, "scope", index), rule.decision != "allow"
            if advice := _why_it_matches_nothing(rule.effect, pattern):
                message = f"{show(pattern)} matches nothing that a contract should declare."
                yield is_restriction, at, message, advice
            elif is_restriction and rule.effect in PATH_EFFECTS and _ONE_LEVEL.fullmatch(pattern):
                message = f"{show(pattern)} matches only at the top of the working folder."
                wide = "**" if pattern == "*" else f"**/{pattern}"
                fix = f"Write {show(wide)} for any folder, or else {show('$WORKDIR/' + pattern)}."
                yield pattern == "*", at, message, fix


def _why_it_matches_nothing(effect: Effect, pattern: str) -> str | None:
    if not pattern or pattern != pattern.strip():
        return "Write a pattern with no space around it."
    if pattern.startswith("@") and (effect, pattern) != ("network", LOCAL):
        return f'The only token is "{LOCAL}", under network.'
    if re.search(r"\{[^{},]*,[^{}]*\}", pattern) or (effect == "exec" and "," in pattern):
        return "Write each choice as a pattern of its own."
    if effect == "network" and re.search(r"[/\s,]|^[^:]*:[0-9]+$|^\.", pattern):
        return 'Write one host alone, such as "example.com" or "*.example.com".'
    if effect == "exec" and " " in pattern and "/" not in pattern:
        return "Name one program, without arguments."
    if effect not in PATH_EFFECTS:
        return None
    if has_traversal(pattern):
        if not has_traversal(f"{pattern}**"):
            return f"For all that is in the folder, write {show(pattern + '**')}."
        return 'Write a plain path with no backslash, "." or "..", such as "$WORKDIR/out/**".'
    variable = re.match(r"\$[\w{}]+(?=/|$)", pattern)
    if variable and variable[0] not in (*PATH_VARIABLES, "$HOME"):
        return suggest(variable[0], PATH_VARIABLES, f"Start with {choices(PATH_VARIABLES)}.")
    return None


def _hidden(rules: tuple[PolicyRule, ...]) -> Iterator[_Mistake]:
    """An ask or deny that never applies, because a looser rule above it matches first."""
    patterns = [(rule, p) for rule in rules[:-1] for p in ("**",) * (rule.scope is None)]
    patterns += [(rule, pattern) for rule in rules for pattern in rule.scope or ()]
    wide = [each for each in patterns if not glob(each[1]).is_literal][:_MAX_COMPARED]
    for rule, pattern in patterns[:_MAX_COMPARED]:
        for above, outer in (*wide, *(each for each in patterns if each[1] == pattern)):
            is_looser = STRICTNESS[above.decision] < STRICTNESS[rule.decision]
            if (is_looser and above.at < rule.at) and (
                is_everything(rule.effect, outer) or contains(rule.effect, outer, pattern)
            ):
                at = ("scope", rule.scope.index(pattern)) if rule.scope else ("decision",)
                message = f"This never applies: {show(above.name)} matches first."
                yield False, (*rule.at, *at), message, "Move this rule above that one."
                break
