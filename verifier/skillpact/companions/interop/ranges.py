"""Version ranges, between a contract's clauses and the carets of other formats."""

import re

from skillpact.environment.versions import UnreadableConstraint, satisfies

_CARET = re.compile(r"\^([0-9]{1,9})(?:\.([0-9]{1,9}))?(?:\.([0-9]{1,9}))?(-[0-9A-Za-z.-]+)?")
_RELEASE = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?")


def is_release(version: str) -> bool:
    """Whether it is a SemVer version without build metadata."""
    return bool(_RELEASE.fullmatch(version))


def clauses(constraint: str, default_operator: str) -> list[str]:
    """Each clause with its operator written out. Empty if a check could not read them."""
    try:
        satisfies("0", constraint, default_operator)
    except UnreadableConstraint:
        return []
    words = ("".join(clause.split()) for clause in constraint.split(","))
    return [word if word[0] in "<>=!~" else default_operator + word for word in words]


def as_constraint(foreign_range: str) -> str:
    """A caret, a version or comparisons, as a contract writes them. Empty for anything else."""
    text = foreign_range.strip()
    if caret := _CARET.fullmatch(text):
        numbers = [int(number) for number in caret.groups()[:3] if number]
        raised = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
        ceiling = [*numbers[:raised], numbers[raised] + 1, *[0] * (len(numbers) - raised - 1)]
        text = f">={text[1:]},<{'.'.join(map(str, ceiling))}"
    text = re.sub(r"(?<=[0-9A-Za-z])\s+(?=[<>=!~])", ",", text)
    return ",".join(clauses(re.sub(r"^=(?!=)", "==", text), "=="))


def as_exact_or_caret(constraint: str) -> str:
    """The same versions as `1.2.3` or `^1.2.3`. Empty where neither form can say it."""
    written = clauses(constraint, ">=")
    lowest = written[0][2:] if written else ""
    for form in (lowest, f"^{lowest}") if is_release(lowest) else ():
        if _without_zeros(as_constraint(form)) == _without_zeros(",".join(written)):
            return form
    return ""


def _without_zeros(constraint: str) -> str:
    """`<2.0.0` and `<2` are the same ceiling."""
    return re.sub(r"(,<[0-9.]+?)(\.0)+$", r"\1", constraint)
