"""What an os-capability document says, whether it is valid, and how two of them differ."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import rfc8785

from skillpact.skill import schema
from skillpact.skill.contract_writer import valid_name
from skillpact.skill.source import Problem
from skillpact.skill.strict_json import JsonDocument
from skillpact.support.wording import show

POINTER_KEY = "x-skillpact"
# A capability's keys, and the keys of a `provides` entry that are nearest to them.
SHARED_KEYS = {"inputs": "input_schema", "outputs": "output_schema", "destructive": "mutates_input"}

Document = Mapping[str, Any]


def identity(document: Document) -> str | None:
    candidates = (document.get("skill_id"), _nested(document).get("id"), document.get("id"))
    return next((each for each in candidates if isinstance(each, str) and each), None)


def version_holder(document: Document) -> Document:
    """The object in which the version stands, or would stand."""
    is_nested = "version" not in document and "version" in _nested(document)
    return _nested(document) if is_nested else document


def version(document: Document) -> Any:
    return version_holder(document).get("version")


def _nested(document: Document) -> Document:
    return skill if isinstance(skill := document.get("skill"), dict) else {}


def skill_name(document: Document) -> str:
    """What the document calls the skill, which may not be a valid name yet."""
    package = document.get("package")
    if isinstance(package, str) and package and package == valid_name(package):
        return package
    return identity(document) or ""


def capability_id(tool_id: str, os_id: str) -> str:
    segments = re.split("[/.]", tool_id.removeprefix(f"{os_id}/").lower())
    words = ("-".join(re.findall("[a-z0-9]+", segment)) for segment in segments)
    return ".".join(filter(None, words)) or "tool"


def is_same(one: Any, other: Any) -> bool:
    """Whether two values are equal as JSON sees it: to Python, true equals 1."""
    return rfc8785.dumps(one) == rfc8785.dumps(other)


def problems(document: JsonDocument) -> list[Problem]:
    if found := schema.problems("os-capability", document):
        return found
    if not identity(document.data):
        message, fix = "Nothing says which skill this describes.", 'Add the key "skill_id".'
        found.append(Problem(message, fix, document.place(())))
    seen = set()
    for index, entry in enumerate(document.data.get("provides", ())):
        if entry["id"] in seen:
            message = f"The id {show(entry['id'])} is provided twice."
            place = document.place(("provides", index, "id"))
            found.append(Problem(message, "Give each entry its own id.", place))
        seen.add(entry["id"])
    return found


def mismatches(ours: Document, theirs: Document) -> Iterator[str]:
    """Order, dependencies and the other keys at the top are not compared."""
    yield from _differences("", _heading(ours), _heading(theirs))
    our_entries, their_entries = (
        {entry["id"]: entry for entry in each.get("provides", ())} for each in (ours, theirs)
    )
    for name in our_entries | their_entries:
        subject = f"provides {show(name)}"
        if name in our_entries and name in their_entries:
            yield from _differences(f"{subject}, ", our_entries[name], their_entries[name])
        else:
            yield f"{subject}: only in the {'contract' if name in our_entries else 'file'}"


def _heading(document: Document) -> Document:
    return {"identity": identity(document), "version": version(document)}


def _differences(subject: str, ours: Document, theirs: Document) -> Iterator[str]:
    for key in {**ours, **theirs}:
        if key not in ours or key not in theirs or not is_same(ours[key], theirs[key]):
            our, their = (show(each[key]) if key in each else "nothing" for each in (ours, theirs))
            yield f"{subject}{key}: the contract gives {our}, the file {their}"
