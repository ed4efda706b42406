"""Which rule decides one entry of a scope.

For one path, host or program, the first rule that matches it decides. An entry stands for many,
and gets the strictest decision of any of them.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, product, takewhile
from operator import itemgetter

from skillpact.policy.model import STRICTNESS, PolicyRule
from skillpact.policy.spelling import has_a_name
from skillpact.skill.glob_index import OverlapIndex
from skillpact.skill.globs import glob
from skillpact.skill.scopes import PATH_EFFECTS, Effect, as_path_glob, contains, overlaps

Exceptions = tuple[tuple[PolicyRule, str], ...]  # asks and denies, each with one of its patterns

_HOMES = ("~", "/home/*", "/users/*", "/root")
_ANY_USER = re.compile(r"^(/home/|/users/)\*")
_HOST_OF_A_URL = re.compile(r"(?:[^/]*//)?(?:[^/@]+@)?(\[[^]/]*\]|[^:/]+)(?::[0-9]+)?(?:/.*)?")


def everything(effect: Effect) -> str:
    """The entry that the level `any` stands for."""
    return "**" if effect in PATH_EFFECTS else "*"


@lru_cache(maxsize=2**14)
def is_everything(effect: Effect, entry: str) -> bool:
    return "*" in entry and contains(effect, entry, everything(effect))


def deciding_rule(rules: tuple[PolicyRule, ...], entry: str) -> tuple[PolicyRule, str | None]:
    """The rule, of one effect's rules, and the pattern of it that met the entry."""
    return max(_rules_met(rules, entry), key=_strictness)


def split_entry(
    rules: tuple[PolicyRule, ...], entry: str
) -> tuple[PolicyRule, str | None, Exceptions]:
    """As `deciding_rule`, for a caller that enforces rules on single paths by itself.

    An ask or a deny of a part of a path entry, such as `**/.env` in `$WORKDIR/**`, is then an
    exception, and the entry gets the decision on the rest.
    """
    *partly, last = _rules_met(rules, entry)
    exceptions = tuple((r, p) for r, p in partly if p and _is_part(r.effect, p, entry))
    split_off = {pattern for _, pattern in exceptions}
    rest = (each for each in (*partly, last) if each[1] not in split_off or each is last)
    return *max(rest, key=_strictness), exceptions


def _strictness(met: tuple[PolicyRule, str | None]) -> int:
    return STRICTNESS[met[0].decision]


@lru_cache(maxsize=2**14)
def _rules_met(
    rules: tuple[PolicyRule, ...], entry: str
) -> tuple[tuple[PolicyRule, str | None], ...]:
    """The asks and denies that meet the entry, and then the first rule that holds all of it."""
    effect = rules[-1].effect
    met: list[tuple[PolicyRule, str | None]] = []
    for number, patterns in _near(rules, entry):
        rule = rules[number]
        if covering := next((p for p in patterns if covers(effect, p, entry)), None):
            return *met, (rule, covering)
        if rule.decision != "allow":
            met += [
                (rule, pattern)
                for pattern in patterns
                if (may_meet(effect, pattern, entry) or _is_in_folder(effect, pattern, entry))
                and pattern not in _covered_above(rules, number)
            ]
    return *met, (next(rule for rule in rules if rule.scope is None), None)


def has_exception_above(rules: tuple[PolicyRule, ...], rule: PolicyRule, pattern: str) -> bool:
    """Whether an earlier and looser rule takes some of what one of a rule's patterns matches."""
    return any(
        may_meet(rule.effect, pattern, earlier)
        for number, patterns in _near(rules, pattern)
        if rules[number].at < rule.at
        and STRICTNESS[rules[number].decision] < STRICTNESS[rule.decision]
        for earlier in patterns
    )


class Entries:
    """Entries of one effect, among which those near another are found quickly."""

    def __init__(self, effect: Effect, entries: Iterable[str]) -> None:
        self._effect = effect
        forms = [(n, form) for n, entry in enumerate(entries) for form in self._forms(entry)]
        self._owners = [number for number, _ in forms]
        self._index = OverlapIndex(form for _, form in forms)

    def near(self, entry: str) -> list[int]:
        """The positions of at least those that cover or meet the entry, or are a folder of it."""
        forms = (as_path_glob(self._effect, each) for each in self._spelt(entry))
        return sorted({self._owners[n] for form in forms for n in self._index.candidates(form)})

    def _forms(self, entry: str) -> Iterator[str]:
        is_folder = self._effect in PATH_EFFECTS and glob(entry.rpartition("/")[2]).is_literal
        for each in self._spelt(f"{entry}/**" if is_folder else entry):
            yield as_path_glob(self._effect, each)

    def _spelt(self, entry: str) -> set[str]:
        return {entry.lower(), *_spellings(self._effect, entry)}


def _near(rules: tuple[PolicyRule, ...], entry: str) -> Iterator[tuple[int, list[str]]]:
    """By the rule's position, the patterns worth comparing, of the rules that can be reached."""
    patterns, index = _patterns_of(rules)
    for number, group in groupby(map(patterns.__getitem__, index.near(entry)), itemgetter(0)):
        yield number, [pattern for _, pattern in group]


@lru_cache(maxsize=32)
def _patterns_of(rules: tuple[PolicyRule, ...]) -> tuple[list[tuple[int, str]], Entries]:
    scoped = takewhile(lambda rule: rule.scope is not None, rules)
    patterns = [(number, each) for number, rule in enumerate(scoped) for each in rule.scope or ()]
    return patterns, Entries(rules[-1].effect, (pattern for _, pattern in patterns))


@lru_cache(maxsize=4096)
def _covered_above(rules: tuple[PolicyRule, ...], number: int) -> frozenset[str]:
    """Those patterns of one rule that never apply."""
    effect = rules[-1].effect
    return frozenset(
        pattern
        for pattern in rules[number].scope or ()
        for above, patterns in _near(rules, pattern)
        if above < number and any(covers(effect, earlier, pattern) for earlier in patterns)
    )


def covers(effect: Effect, outer: str, inner: str) -> bool:
    """Whether all of `inner` is surely within `outer`, as the specification compares them."""
    return outer == inner or contains(effect, outer, inner)


def may_meet(effect: Effect, one: str, other: str) -> bool:
    """Whether two entries may name the same thing, however each of them spells it."""
    if is_everything(effect, one) or is_everything(effect, other):
        return True
    ours, theirs = _spellings(effect, one), _spellings(effect, other)
    if ours[0].startswith("~/") and theirs[0].startswith("~/"):
        return overlaps(effect, ours[0], theirs[0])
    if ours[0].startswith("**/") or theirs[0].startswith("**/"):
        ours, theirs = _of_one_user(ours), _of_one_user(theirs)
    return any(overlaps(effect, *pair) for pair in product(ours, theirs))


def _of_one_user(spellings: tuple[str, ...]) -> tuple[str, ...]:
    """`**/secrets/**` does not hold all of `~` on the ground that a user may be called secrets."""
    is_in_home = any(each.partition("/")[0] == "~" for each in spellings)
    return tuple(_ANY_USER.sub(r"\1~", each) for each in spellings) if is_in_home else spellings


def program_name(entry: str) -> str:
    """An entry without folder and arguments. With no wildcard, two meet only if this is equal."""
    return entry.lower().strip().partition(" ")[0].rpartition("/")[2].removesuffix(".exe")


def _is_part(effect: Effect, pattern: str, entry: str) -> bool:
    """Whether a path pattern names some files, and leaves others of the entry."""
    if effect not in PATH_EFFECTS or glob(entry).is_literal or not has_a_name(pattern):
        return False
    pairs = product(_spellings(effect, f"{pattern}/**"), _spellings(effect, entry))
    return is_everything(effect, entry) or not any(contains(effect, *pair) for pair in pairs)


def _is_in_folder(effect: Effect, pattern: str, entry: str) -> bool:
    """Whoever restricts `~/.ssh` means the keys in it."""
    if effect not in PATH_EFFECTS or not glob(pattern.rpartition("/")[2]).is_literal:
        return False
    start = "/".join(takewhile(lambda segment: segment != "**", entry.split("/")))
    return "/" in start and may_meet(effect, f"{pattern}/**", start)


@lru_cache(maxsize=2**14)
def _spellings(effect: Effect, entry: str) -> tuple[str, ...]:
    entry = entry.lower().strip()  # macOS and Windows ignore the case
    if effect == "network":
        url = _HOST_OF_A_URL.fullmatch(entry)
        return ((url[1] if url else entry).removesuffix("."),)
    if effect == "exec":
        name = program_name(entry)
        is_named = entry.startswith("/") or "/" not in entry or glob(name).is_literal
        return (entry, name) if is_named and name != entry else (entry,)
    if effect not in PATH_EFFECTS:
        return (entry,)
    if anywhere := re.fullmatch(r"/?(\*\*(/.*)?)", entry, re.DOTALL):
        return anywhere[1], f"/{anywhere[1]}"
    entry = re.sub(r"^\$\{(\w+)\}", r"$\1", entry)
    first, slash, rest = entry.partition("/")
    if first == "$home" or first.startswith("~"):
        return tuple(f"{home}{slash}{rest}" for home in _HOMES)
    if in_home := re.fullmatch(r"\$workdir/\.home(/.*)?", entry, re.DOTALL):
        return entry, *_spellings(effect, f"~{in_home[1] or ''}")  # where the sandbox's home lies
    if first and not first.startswith(("$", "remote:")):
        in_project = f"$workdir/{entry}"
        return (in_project,) if glob(first).is_literal else (in_project, entry)
    return (entry,)
