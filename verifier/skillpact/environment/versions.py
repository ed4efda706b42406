"""Version constraints: clauses joined by commas, all of which must hold."""

import operator
import re
from contextlib import suppress

from packaging.version import Version

_CLAUSE = re.compile(r"\s*(==|!=|>=|<=|~=|>|<)?\s*(v?[0-9][0-9a-z.+-]{0,60}?)(?:\.\*)?\s*")
_ORDERINGS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class UnreadableConstraint(Exception):
    """The text is not a version constraint."""


def satisfies(found: str, constraint: str, default_operator: str) -> bool:
    clauses = [_parse_clause(clause, default_operator) for clause in constraint.split(",")]
    version = _parse_found(found)
    return version is not None and all(_holds(version, *clause) for clause in clauses)


def as_pypi_specifier(constraint: str) -> str:
    """A package's constraint for uv. Empty if it is unreadable, which the check then reports."""
    return ",".join(
        f"{sign}{wanted}{'.*' * (sign in ('==', '!=') and str(wanted) == wanted.base_version)}"
        for sign, wanted in _clauses_of_package(constraint)
    )


def as_npm_range(constraint: str) -> str:
    """The same for npm, which has no `!=`."""
    words = []
    for sign, wanted in _clauses_of_package(constraint):
        numbers = [*map(str, wanted.release)]
        if wanted.is_prerelease:  # spelt as npm does, which the parsed version has lost
            return constraint.strip(" =") if "," not in constraint else ""
        if sign == "==":
            words.append(".".join(numbers))
        elif sign != "!=":
            words.append(sign.replace("~", ">") + ".".join([*numbers, "0", "0"][:3]))
            words += [".".join(numbers[:-1])] * (sign == "~=")
    return " ".join(words)


def is_in_npm_range(version: str, text: str) -> bool:
    """False for a range that is too unusual to be sure of."""
    with suppress(UnreadableConstraint):
        return any(
            all(
                satisfies(version, _as_constraint(word), "==")
                for word in each.split()
                if word != "*"
            )
            for each in text.split("||")
        )
    return False


def _as_constraint(word: str) -> str:
    if not (short := re.fullmatch(r"([~^])(\d+(?:\.\d+)*)", word)):
        return re.sub(r"^=|(\.[x*])+$", "", word)
    numbers = short[2].split(".")
    first_above_zero = next((index for index, n in enumerate(numbers) if int(n)), len(numbers))
    kept = numbers[: 2 if short[1] == "~" else first_above_zero + 1]
    return f">={short[2]},=={'.'.join(kept)}"


def _clauses_of_package(constraint: str) -> list[tuple[str, Version]]:
    try:
        return [_parse_clause(clause, "==") for clause in constraint.split(",")]
    except UnreadableConstraint:
        return []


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
