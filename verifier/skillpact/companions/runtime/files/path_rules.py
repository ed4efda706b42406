"""A policy's rules for reading or writing, applied to the real paths of one call."""

import os
from collections.abc import Iterator

from skillpact.companions.runtime.bindings import Bindings
from skillpact.companions.runtime.files.path_sets import PathSet, PathSets
from skillpact.policy.model import Policy, PolicyRule
from skillpact.skill.scopes import Effect


class PathRules:
    """Tells which paths the policy denies. The first rule that matches decides."""

    def __init__(self, policy: Policy | None, effect: Effect, bindings: Bindings) -> None:
        self._rules: list[tuple[PolicyRule, PathSets]] = []
        self._is_denied_otherwise = False
        for rule in policy.rules[effect] if policy else ():
            if rule.scope is None:
                self._is_denied_otherwise = rule.decision == "deny"
                break
            self._rules.append((rule, PathSets(_bound(rule, bindings))))
        self.denies_any = any(rule.decision == "deny" for rule, _ in self._rules)

    def denying(self, path: str, *, is_folder: bool = False) -> PolicyRule | None:
        """The rule that denies a path by name. A folder is not denied while it has an exception."""
        for rule, paths in self._rules if self.denies_any else ():
            if paths.matches(path) or (
                is_folder and rule.decision != "deny" and paths.enters(path)
            ):
                return rule if rule.decision == "deny" else None
        return None

    def denies_by_default(self, path: str) -> bool:
        return self._is_denied_otherwise and not any(each.matches(path) for _, each in self._rules)


def is_enforceable(pattern: str) -> bool:
    """Whether it is about the caller's files, and so can be held back from a tool."""
    return not pattern.replace("{", "").startswith(("remote:", "$SKILL_DIR", "$TMPDIR"))


def _bound(rule: PolicyRule, bindings: Bindings) -> Iterator[PathSet]:
    for pattern in rule.scope or ():
        # Whoever restricts `~/.ssh` means the keys in it.
        for each in (pattern, f"{pattern}/**")[: 1 if rule.decision == "allow" else 2]:
            if each.removeprefix("/").partition("/")[0] == "**":
                yield PathSet("", each.removeprefix("/"))
                continue
            for path_set in bindings.bound(each):
                yield path_set
                if path_set.base and os.path.realpath(path_set.base) != path_set.base:
                    yield path_set._replace(base=os.path.realpath(path_set.base))
