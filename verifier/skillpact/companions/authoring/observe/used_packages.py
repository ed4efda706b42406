"""The packages that an example loaded, of those that the skill imports or lists."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata
from typing import Any

from packaging.utils import canonicalize_name

from skillpact.analysis.packages import foreign_imports, listed_for, requirement
from skillpact.analysis.project import Listed, Project
from skillpact.analysis.scripts import Code, CodeFile


def used_packages(
    code: Code, project: Project, scripts: list[CodeFile], loaded: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """A constraint is left out: it is not what was seen."""
    imported = {
        (
            each.ecosystem,
            each.module.partition(".")[0] if each.ecosystem == "pypi" else each.module,
        ): each
        for each in foreign_imports(code, scripts)
    }
    listed = listed_for(scripts, project.packages)
    for entry, folder in sorted(loaded.items()):
        if folder.endswith("node_modules"):
            module, package = entry, Listed("npm", entry)
        elif folder.startswith("/skillpact/") or not (name := _owners(folder).get(entry)):
            continue  # what an example installs for itself is no requirement
        else:
            module, package = entry.partition(".")[0], Listed("pypi", name)
        if wanted := imported.get((package.ecosystem, module)):
            yield requirement(package, wanted.module, is_optional=wanted.is_optional)
        elif (package.ecosystem, canonicalize_name(package.name)) in listed:
            yield requirement(package, module)


@cache
def _owners(site: str) -> dict[str, str]:
    """The package that installed each entry of a folder of the caller's own Python."""
    owners: dict[str, str] = {}
    for distribution in metadata.distributions(path=[site]):
        record = distribution.read_text("RECORD") or distribution.read_text("top_level.txt") or ""
        entries = set(re.findall(r"(?m)^[\w.-]+", record))
        owners |= {e: distribution.name for e in entries if not e.endswith((".dist-info", "__"))}
    return owners
