"""From what code imports and package files list, to a contract's required packages."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from skillpact.analysis.found import Listed
from skillpact.analysis.imports import imports_of_others, package_key, package_of
from skillpact.analysis.scripts import Code, CodeFile
from skillpact.analysis.traits import Import

_PLAIN_CONSTRAINT = re.compile(r"((==|!=|>=|<=|>|<|~=)[0-9]+(\.[0-9]+)*,?)+")


def foreign_imports(code: Code, scripts: Iterable[CodeFile]) -> list[Import]:
    """Each module once, and optional only if every import of it is."""
    is_optional: dict[tuple[str, str], bool] = {}
    for each, _ in sorted(pair for one in scripts for pair in imports_of_others(code, one.traits)):
        is_optional[each[:2]] = is_optional.get(each[:2], True) and each.is_optional
    return [Import(*key, optional) for key, optional in is_optional.items()]


def listed_for(scripts: list[CodeFile], listed: Iterable[Listed]) -> dict[tuple[str, str], Listed]:
    """Those of the package files and of the scripts' own headers, but for any with a marker."""
    packages = (*listed, *(package for each in scripts for package in each.traits.header_packages))
    return {package_key(*each[:2]): each for each in packages if ";" not in each.text}


def required_packages(
    code: Code, scripts: list[CodeFile], listed: Iterable[Listed]
) -> Iterator[dict[str, Any]]:
    left = listed_for(scripts, listed)
    for wanted in foreign_imports(code, scripts):
        package = left.pop(package_key(*package_of(wanted)[:2]), package_of(wanted))
        yield requirement(package, wanted.module, is_optional=wanted.is_optional)
    yield from map(requirement, left.values())


def requirement(package: Listed, module: str = "", *, is_optional: bool = False) -> dict[str, Any]:
    """A constraint is kept if the format can state it."""
    is_implied = module in (package.name, package.name.lower().replace("-", "_"))
    is_plain = package.ecosystem == "pypi" and _PLAIN_CONSTRAINT.fullmatch(package.version)
    fields = {
        "ecosystem": package.ecosystem,
        "name": package.name,
        "version": package.version if is_plain else None,
        "import": None if is_implied else module,
        "optional": is_optional,
    }
    return {key: value for key, value in fields.items() if value}
