"""Version constraints: clauses joined by commas, all of which must hold."""

import operator
import re

from packaging.version import Version

_CLAUSE = re.compile(r"\s*(==|!=|>=|<=|~=|>|<)?\s*(v?[0-9][0-9a-z.+-]{0,60}?)(?:\.\*)?\s*")
_ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class UnreadableConstraint(Exception):
    """The text is not a version constraint."""


def satisfies(found: str, constraint: str, default_operator: str) -> bool:
    clauses = [_parse_clause(clause, default_operator) for clause in constraint.split(",")]
    version = _parse_found(found)
    return version is not None and all(_holds(version, *clause) for clause in clauses)


def _parse_clause(text: str, default_operator: str) -> tuple[str, Version]:
    clause = _CLAUSE.fullmatch(text)
    try:
        sign, wanted = (clause[1] or default_operator, Version(clause[2])) if clause else ("", None)
    except ValueError:
        wanted = None
    if wanted is None or (sign == "~=" and len(wanted.release) < 2):
        raise UnreadableConstraint(text)
    return sign, wanted


def _parse_found(text: str) -> Version | None:
    """Programs add all sorts to their numbers, as in 4.4.2-0ubuntu1 or 2.0.0-next.3."""
    try:
        return Version(Version(text[:100]).public)
    except ValueError:
        numbers = re.search(r"([0-9]+(?:\.[0-9]+)*)(-[A-Za-z])?", text[:100])
        return Version(numbers[1] + (".dev0" if numbers[2] else "")) if numbers else None


def _holds(version: Version, sign: str, wanted: Version) -> bool:
    if sign in _ORDERINGS:
        return bool(_ORDERINGS[sign](version, wanted))
    if sign == "~=":
        return version >= wanted and _starts_with(version, wanted.release[:-1])
    # `==1.2` admits 1.2.3, but not a release candidate of 1.2 itself.
    is_within = version >= wanted and _starts_with(version, wanted.release)
    return (version == wanted if wanted.is_prerelease else is_within) == (sign == "==")


def _starts_with(version: Version, numbers: tuple[int, ...]) -> bool:
    return (version.release + (0,) * len(numbers))[: len(numbers)] == numbers
