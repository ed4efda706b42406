"""From a contract to a document: what is stored under `x.os`, and guesses for the rest."""

from typing import Any

from skillpact.companions.interop import ranges
from skillpact.companions.interop.export import Export, Exporter, dotted
from skillpact.companions.interop.os_capability import document as os_document
from skillpact.companions.interop.sources import refuse_any
from skillpact.skill import schema
from skillpact.skill.contract import Capability
from skillpact.skill.contract_writer import NO_VERSION, contract_bytes, is_version, valid_name
from skillpact.skill.source import Source
from skillpact.skill.strict_json import JsonDocument
from skillpact.support.wording import show

Entry = dict[str, Any]


def to_os_capability(exporter: Exporter) -> Export:
    refuse_any(schema.problems("x-os", exporter.contract.document))
    stored = exporter.extension("os")
    document = dict(stored.get("document", {}))
    for key in document.keys() - {"provides", os_document.POINTER_KEY}:
        exporter.keep("x", "os", "document", key)
    if not document.get("provides"):
        exporter.keep("x", "os", "document", "provides")
    os_id = os_document.identity(document) or exporter.data["skill"]["name"]
    if not os_document.identity(document):
        document["skill_id"] = os_id
    if valid_name(os_document.skill_name(document)) == exporter.contract.name:
        exporter.keep("skill", "name")
    _set_version(exporter, document, is_imported="document" in stored)
    capabilities = exporter.contract.capabilities
    entries = [entry for each in capabilities for entry in _entries(exporter, each, os_id)]
    if entries or "provides" in document:
        document["provides"] = _in_stored_order(exporter, entries)
    if "dependencies" in document:
        if exporter.contract.requirements.skills:
            exporter.lose(("requirements", "skills"), "the stored dependencies stand in its place")
    elif dependencies := _dependencies(exporter):
        document["dependencies"] = dependencies
    return exporter.finish(document | {os_document.POINTER_KEY: exporter.pointer})


def schema_errors(export: Export) -> list[str]:
    """What a contract stores is free-form, so the document made from it may be invalid."""
    document = JsonDocument(Source("document", contract_bytes(export.document)))
    return [problem.text for problem in os_document.problems(document)]


def _set_version(exporter: Exporter, document: dict[str, Any], *, is_imported: bool) -> None:
    ours, holder = exporter.contract.skill_version, os_document.version_holder(document)
    if "version" in holder and not is_version(holder["version"]):
        why = f"the stored version {show(holder['version'])} is not SemVer, and stays"
        exporter.lose(("skill", "version"), why)
        return
    exporter.keep("skill", "version")
    if holder is not document:
        document["skill"] = {**holder, "version": ours}
    elif "version" in document or not (is_imported and ours == NO_VERSION):
        document["version"] = ours


def _entries(exporter: Exporter, capability: Capability, os_id: str) -> list[Entry]:
    written = exporter.contract.document.value(capability.at)
    shared = {key: other for key, other in os_document.SHARED_KEYS.items() if key in written}
    if (stored := written.get("x", {}).get("os")) is None:
        entries = [_guessed_entry(exporter, capability, os_id)]
        entries[0] |= {other: written[key] for key, other in shared.items()}
        if "destructive" in shared:
            where = dotted((*capability.at, "destructive"))
            exporter.guess(f"{where}: written as mutates_input, which covers less")
    else:
        entries = [entry | {"tool_id": stored["tool_id"]} for entry in stored["provides"]]
        exporter.keep(*capability.at, "x", "os", "provides")
        if entries:
            exporter.keep(*capability.at, "x", "os", "tool_id")
            if capability.id == os_document.capability_id(stored["tool_id"], os_id):
                exporter.keep(*capability.at, "id")
    for key, other in shared.items():
        stated = [entry[other] for entry in entries if other in entry]
        if stated and all(os_document.is_same(written[key], value) for value in stated):
            exporter.keep(*capability.at, key)
    return entries


def _guessed_entry(exporter: Exporter, capability: Capability, os_id: str) -> Entry:
    exporter.keep(*capability.at, "id")
    if capability.mcp_tool:
        exporter.keep(*capability.at, "entry", "mcp_tool")
    tool_id = f"{os_id}/{capability.mcp_tool or capability.id}"
    exporter.guess(
        f"{dotted(capability.at)}: it has no x.os, so it provides {show(capability.id)} "
        f"as EXPERIMENTAL through {show(tool_id)}"
    )
    return {"id": capability.id, "lifecycle": "EXPERIMENTAL", "tool_id": tool_id}


def _in_stored_order(exporter: Exporter, entries: list[Entry]) -> list[Entry]:
    order = exporter.extension("os").get("order", [])
    if sorted(order) != sorted(entry["id"] for entry in entries):
        return entries
    exporter.keep("x", "os", "order")
    positions = {name: position for position, name in enumerate(order)}
    return sorted(entries, key=lambda entry: positions[entry["id"]])


def _dependencies(exporter: Exporter) -> list[dict[str, str]]:
    dependencies = []
    for skill in exporter.contract.requirements.skills:
        versions = ",".join(ranges.clauses(skill.version or "", ">="))
        if skill.is_optional or not versions:
            why = "is optional" if skill.is_optional else "has no range of versions"
            exporter.lose(skill.at, f"{show(skill.name)} {why}")
            continue
        for key in ("name", "version", "optional"):
            exporter.keep(*skill.at, key)
        dependencies.append({"skill_id": skill.name, "version_range": versions})
        where = dotted((*skill.at, "version"))
        exporter.guess(f"{where}: written as version_range, which is over a contract_version")
    return dependencies
