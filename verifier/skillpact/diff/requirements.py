"""Changes to the programs, packages, skills and variables that a skill needs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillpact.diff.change import Change
from skillpact.skill.contract import Contract
from skillpact.skill.strict_json import Pointer
from skillpact.support.wording import show


class _Need(NamedTuple):
    at: Pointer
    is_optional: bool
    version: str | None = None
    is_secret: bool = False


def compare_requirements(old: Contract, new: Contract) -> Iterator[Change]:
    earlier, needs = _needs(old), _needs(new)
    for (kind, name), now in needs.items():
        was, subject, place = (
            earlier.get((kind, name)),
            f"the {kind} {show(name)}",
            new.place(*now.at),
        )
        if now.is_secret and not (was and was.is_secret):
            yield Change("widened", "secret", f"It now needs {subject}, a secret.", place)
        elif not was or (was.is_optional and not now.is_optional):
            yield Change(
                "widened",
                "requirement",
                f"It now {'may use' if now.is_optional else 'needs'} {subject}.",
                place,
            )
        elif was.is_secret and not now.is_secret:
            yield Change("widened", "secret", f"It no longer treats {subject} as a secret.", place)
        elif was.version != now.version:
            versions = f"{now.version or 'any version'} in place of {was.version or 'any version'}"
            yield Change("changed", "requirement", f"Of {subject} it takes {versions}.", place)
    for kind, name in (key for key in earlier if key not in needs):
        message = f"It no longer needs the {kind} {show(name)}."
        yield Change("narrowed", "requirement", message, new.key_place("requirements"))


COMPARISONS = (compare_requirements,)


def _needs(contract: Contract) -> dict[tuple[str, str], _Need]:
    wanted, needs = contract.requirements, {}
    for case in contract.cases:
        for name in case.skip_unless_env:
            needs["variable", name] = _Need((*case.at, "skip_unless_env"), is_optional=True)
    for program in wanted.programs:
        for name in program.alternatives:
            needs.setdefault(("program", name), _Need(program.at, is_optional=True))
        needs["program", program.name] = _Need(program.at, program.is_optional, program.version)
    for package in wanted.packages:
        name = (
            re.sub(r"[-_.]+", "-", package.name).lower()
            if package.ecosystem == "pypi"
            else package.name
        )
        needs[f"{package.ecosystem} package", name] = _Need(
            package.at, package.is_optional, package.version
        )
    for skill in wanted.skills:
        needs["skill", skill.name] = _Need(skill.at, skill.is_optional, skill.version)
    for variable in wanted.variables:
        needs["variable", variable.name] = _Need(
            variable.at, not variable.is_required, None, variable.is_secret
        )
    return needs
