"""From a document to a draft, which stores the document so that an export can give it back."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skillpact.companions.interop.draft import NO_SUMMARY, ImportDraft, capability
from skillpact.companions.interop.os_capability import document as os_document
from skillpact.companions.interop.sources import refuse_any
from skillpact.skill.contract_writer import valid_name
from skillpact.skill.strict_json import JsonDocument
from skillpact.skill.user_schema import schema_fault
from skillpact.support.wording import show

Entry = dict[str, Any]


def from_os_capability(document: JsonDocument) -> dict[str, Any]:
    refuse_any(os_document.problems(document))
    data = document.data
    draft = ImportDraft("os-capability", os_document.skill_name(data), os_document.version(data))
    entries = data.get("provides", [])
    by_tool: dict[str, list[Entry]] = {}
    for entry in entries:
        members = {key: value for key, value in entry.items() if key != "tool_id"}
        by_tool.setdefault(entry["tool_id"], []).append(members)
    moved = (os_document.POINTER_KEY, "provides") if entries else (os_document.POINTER_KEY,)
    stored: dict[str, Any] = {"document": {k: v for k, v in data.items() if k not in moved}}
    order = [entry["id"] for entry in entries]
    if order != [entry["id"] for group in by_tool.values() for entry in group]:
        stored["order"] = order
    draft.extensions["os"] = stored
    _import_dependencies(draft, data.get("dependencies", ()))
    capabilities = list(_capabilities(by_tool, os_document.identity(data) or ""))
    draft.doubt("capabilities", "the source gives no effects, entries or summaries")
    if any("destructive" in each for each in capabilities):
        draft.doubt("capabilities[].destructive", "it is mutates_input, which covers less")
    if not capabilities:
        capabilities.append({**capability("skill", NO_SUMMARY), "x": {"os": {"provides": []}}})
    return draft.finish(capabilities)


def _import_dependencies(draft: ImportDraft, dependencies: Sequence[Entry]) -> None:
    where = "requirements.skills"
    for dependency in dependencies:
        if name := valid_name(dependency.get("skill_id", "")):
            requirement = draft.versioned(name, dependency.get("version_range", ""))
            draft.require("skills", requirement)
            if "version" in requirement:
                why = "is over its contract_version, which need not be its version"
                draft.doubt(where, f"the range of {show(name)} {why}")
        else:
            draft.doubt(where, f"{show(dependency, 60)} names no skill, and stays under x.os")


def _capabilities(by_tool: Mapping[str, list[Entry]], os_id: str) -> Iterator[dict[str, Any]]:
    taken: set[str] = set()
    uses: Counter[str] = Counter()
    for tool_id, entries in by_tool.items():
        name = stem = os_document.capability_id(tool_id, os_id)
        while name in taken:
            uses[stem] += 1
            name = f"{stem}-{uses[stem] + 1}"
        taken.add(name)
        stored = {"x": {"os": {"tool_id": tool_id, "provides": entries}}}
        yield capability(name, NO_SUMMARY) | dict(_agreed(entries)) | stored


def _agreed(entries: list[Entry]) -> Iterator[tuple[str, Any]]:
    """What the entries of one tool all say, as keys of its capability."""
    for key, foreign_key in os_document.SHARED_KEYS.items():
        values = [entry[foreign_key] for entry in entries if foreign_key in entry]
        if not values or not all(os_document.is_same(values[0], other) for other in values[1:]):
            continue
        if key == "destructive":
            is_usable = isinstance(values[0], bool)
        else:
            is_schema = isinstance(values[0], dict) and not schema_fault(values[0])
            is_usable = is_schema and len(values) == len(entries)
        if is_usable:
            yield key, values[0]
