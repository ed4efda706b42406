"""MDA 1.0, whose `requires` block says what a whole skill needs."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from skillpact.companions.interop import ranges
from skillpact.companions.interop.draft import ImportDraft
from skillpact.companions.interop.export import Export, Exporter
from skillpact.companions.interop.sources import refuse_any
from skillpact.skill import schema
from skillpact.skill.contract import Package, RequiredProgram
from skillpact.skill.contract_writer import valid_name
from skillpact.skill.scopes import LOCAL, Effect
from skillpact.skill.source import Problem
from skillpact.skill.strict_json import JsonDocument, Pointer
from skillpact.support.wording import listing, show

_TOOLS: Mapping[Effect, str] = {
    "read": "Read",
    "write": "Write",
    "exec": "Bash",
    "network": "WebFetch",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MAPPED_KEYS = ("tools", "network", "packages", "runtime", "cost-hints")
_NAME_AND_RANGE = re.compile(r"(@?[^\s@<>=!~^]*)\s*(@?)(.*)", re.DOTALL)
_SERVICE = re.compile(r"[^@].*")
_HOST = re.compile(r"[\w*?.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*\]?")


def to_mda(exporter: Exporter) -> Export:
    tools = [tool for effect, tool in _TOOLS.items() if exporter.uses(effect)]
    requires = {
        "network": _network(exporter),
        "packages": list(dict.fromkeys(_packages(exporter))),
        "runtime": list(dict.fromkeys(_runtimes(exporter))),
        "cost-hints": _cost_hints(exporter),
    }
    extension = {
        "version": _version(exporter),
        "requires": {"tools": tools} | _filled(requires) | dict(_other_keys(exporter)),
        "depends-on": list(_dependencies(exporter)),
    }
    metadata = {"mda": _filled(extension), "skillpact": exporter.pointer}
    return exporter.finish_as_frontmatter({"metadata": metadata})


def _filled(members: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in members.items() if value}


def _version(exporter: Exporter) -> str:
    version = exporter.data["skill"]["version"]
    if not ranges.is_release(version):
        exporter.lose(("skill", "version"), "MDA allows no build metadata")
        return ""
    exporter.keep("skill", "version")
    return str(version)


def _network(exporter: Exporter) -> str | list[str]:
    at, level, scope, *_ = exporter.contract.permissions["network"]
    if level == "any":
        exporter.lose((*at, "level"), '"public" leaves out the local addresses that "any" has')
    if level != "scoped":
        return "public" if level == "any" else "none"
    exporter.keep(*at, "scope")
    if set(scope) == {LOCAL}:
        exporter.lose((*at, "scope"), '"local" leaves out link-local and private IPv6 addresses')
        return "local"
    if LOCAL in scope:
        exporter.lose((*at, "scope"), f"beside other hosts, {LOCAL} keeps only its loopback names")
    hosts = dict.fromkeys(host for entry in scope for host in _hosts(entry))
    if others := [show(host) for host in hosts if not _HOST.fullmatch(host)]:
        exporter.lose((*at, "scope"), f"no host is written like {listing(others, 'or')}")
    return list(filter(_HOST.fullmatch, hosts)) or "none"


def _hosts(entry: str) -> tuple[str, ...]:
    if entry.startswith("**."):
        return entry[3:], entry[1:]
    return _LOOPBACK if entry == LOCAL else (entry,)


def _is_needed(exporter: Exporter, at: Pointer, name: str) -> bool:
    """Whether to carry a requirement, whose name is then accounted for."""
    if exporter.contract.document.value(at).get("optional"):
        exporter.lose(at, f"{show(name)} is optional, and MDA lists only what is needed")
        return False
    if name:
        exporter.keep(*at, "name")
        exporter.keep(*at, "optional")
    return bool(name)


def _packages(exporter: Exporter) -> Iterator[str]:
    wanted = exporter.contract.requirements
    binaries = (program for program in wanted.programs if program.at[1] == "binaries")
    installed: list[RequiredProgram | Package] = [*binaries, *wanted.packages]
    return (each.name for each in installed if _is_needed(exporter, each.at, each.name))


def _runtimes(exporter: Exporter) -> Iterator[str]:
    for program in exporter.contract.requirements.programs:
        if program.at[1] == "runtimes" and _is_needed(exporter, program.at, program.name):
            if clauses := ranges.clauses(program.version or "", ">="):
                exporter.keep(*program.at, "version")
            yield from (program.name + clause for clause in clauses or [""])


def _cost_hints(exporter: Exporter) -> dict[str, Any]:
    hints = {}
    stored = exporter.extension("mda").get("cost-hints")
    for key, value in stored.items() if isinstance(stored, dict) else ():
        if key != "paid-apis":
            exporter.keep("x", "mda", "cost-hints", key)
            hints[key] = value
    spend = exporter.contract.permissions["spend"]
    if spend.level == "scoped" and all(spend.scope):
        exporter.keep(*spend.at, "level")
        exporter.lose((*spend.at, "scope"), "as paid-apis it is a hint, and no longer a limit")
        hints["paid-apis"] = list(spend.scope)
    return hints


def _other_keys(exporter: Exporter) -> Iterator[tuple[str, Any]]:
    for key, value in exporter.extension("mda").items():
        if key not in _MAPPED_KEYS and key and key == valid_name(key):
            exporter.keep("x", "mda", key)
            yield key, value


def _dependencies(exporter: Exporter) -> Iterator[dict[str, str]]:
    for skill in exporter.contract.requirements.skills:
        if not _is_needed(exporter, skill.at, skill.name):
            continue
        versions = ranges.as_exact_or_caret(skill.version or "")
        if versions and skill.name == valid_name(skill.name):
            exporter.keep(*skill.at, "version")
            yield {"name": skill.name, "version-range": versions}
        else:
            why = "depends-on takes only a valid name with an exact or a caret range"
            exporter.lose(skill.at, f"{show(skill.name)} is left out, as {why}")


def from_mda(document: JsonDocument) -> dict[str, Any]:
    refuse_any(schema.problems("mda", document))
    requires = _extended_field(document, "requires") or {}
    draft = ImportDraft(
        "mda-1.0", document.data.get("name", ""), _extended_field(document, "version")
    )
    if "network" in requires:
        _import_network(draft, requires["network"])
    hints = dict(requires.get("cost-hints", {}))
    if services := hints.pop("paid-apis", None):
        draft.permit("spend", _plain_entries(draft, "spend", services, _SERVICE))
        draft.doubt("permissions.spend", "paid-apis is only a hint, and may not name them all")
    draft.permit_tools(requires.get("tools", ()))
    _import_runtimes(draft, requires.get("runtime", []))
    for package in dict.fromkeys(requires.get("packages", ())):
        _import_package(draft, package)
    for skill in _extended_field(document, "depends-on") or ():
        draft.require("skills", draft.versioned(skill["name"], skill["version-range"]))
        if "digest" in skill:
            draft.doubt("requirements.skills", f"the digest of {show(skill['name'])} is dropped")
    others = {key: value for key, value in requires.items() if key not in _MAPPED_KEYS}
    if others := others | _filled({"cost-hints": hints}):
        draft.extensions["mda"] = others
    return draft.finish_as_one_capability(document.data)


def _extended_field(document: JsonDocument, key: str) -> Any:
    """A source file may have it at the top; a compiled one has it under metadata.mda."""
    top, nested = document.data, document.data.get("metadata", {}).get("mda", {})
    if key in top and key in nested and top[key] != nested[key]:
        message = f"{show(key)} is also under metadata.mda, where it says something else."
        refuse_any([Problem(message, "Keep only one.", document.place((key,), of_key=True))])
    return nested.get(key, top.get(key))


def _import_network(draft: ImportDraft, network: str | list[str]) -> None:
    if isinstance(network, list):
        draft.permit("network", _plain_entries(draft, "network", network, _HOST))
        return
    draft.permit("network", {"none": [], "local": [LOCAL], "public": None}[network])
    if network == "local":
        draft.doubt("permissions.network", f"{LOCAL} adds link-local and private IPv6 addresses")


def _plain_entries(
    draft: ImportDraft, effect: Effect, entries: list[str], form: re.Pattern[str]
) -> Iterator[str]:
    """Text that means nothing in MDA, such as `@local`, must not gain a meaning in a contract."""
    for entry in entries:
        if form.fullmatch(entry):
            yield entry
        else:
            draft.doubt(f"permissions.{effect}", f"{show(entry)} is no plain name, and is left out")


def _split(text: str) -> tuple[str, str, str]:
    """A name, the `@` of npm if there is one, and a range."""
    name, at_sign, versions = _NAME_AND_RANGE.findall(text.strip())[0]
    return (name, at_sign, versions) if name else (text, "", "")


def _import_runtimes(draft: ImportDraft, runtimes: list[str]) -> None:
    by_name: dict[str, list[str]] = {}
    for name, _, versions in map(_split, dict.fromkeys(runtimes)):
        by_name.setdefault(name, []).append(ranges.as_constraint(versions) or versions)
    for name, constraints in by_name.items():
        draft.require("runtimes", draft.versioned(name, ",".join(filter(None, constraints))))
    if by_name:
        draft.doubt("requirements.runtimes", "each name must be the program's, such as python3")


def _import_package(draft: ImportDraft, text: str) -> None:
    name, at_sign, versions = _split(text)
    requirement = draft.versioned(name, versions)
    if name.startswith("@") or versions:
        ecosystem = "npm" if name.startswith("@") or at_sign else "pypi"
        draft.require("packages", {"ecosystem": ecosystem, **requirement})
        draft.doubt("requirements.packages", f"{show(text)} only looks like a name on {ecosystem}")
    else:
        draft.require("binaries", requirement)
        draft.doubt("requirements.binaries", f"{show(name)} may be a package, and no program")
