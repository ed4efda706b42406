"""The subset of JSON Schema that every host of a manifest's tools accepts."""

from collections.abc import Callable, Iterator
from typing import Any

from skillpact.skill.strict_json import MAX_INTEGER, Pointer
from skillpact.support.wording import choices, show, suggest

Fault = tuple[Pointer, str, str]

_ANNOTATIONS = {"description": str, "title": str, "default": object, "examples": list}
_SCALARS: dict[str, Callable[[Any], bool]] = {
    "string": lambda value: isinstance(value, str),
    "boolean": lambda value: isinstance(value, bool),
    "null": lambda value: value is None,
    "number": lambda value: type(value) in (int, float),
    "integer": lambda v: type(v) in (int, float) and v % 1 == 0 and abs(v) <= MAX_INTEGER,
}
_TYPES = ("object", "array", *_SCALARS)
# Each keyword, the form of its value, and the types beside which it may stand.
_KEYWORDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "properties": (dict, ("object",)),
    "required": (list, ("object",)),
    "additionalProperties": (bool, ("object",)),
    "items": (dict, ("array",)),
    "enum": (list, tuple(_SCALARS)),
    "const": (object, tuple(_SCALARS)),
    "type": (str, ()),
    "oneOf": (list, ()),
    **{keyword: (form, ()) for keyword, form in _ANNOTATIONS.items()},
}
_FORMS = {dict: "an object", list: "an array", bool: "true or false", str: "one string"}


def portability_faults(schema: Any, at: Pointer) -> Iterator[Fault]:
    if not isinstance(schema, dict):
        yield at, "A schema must be an object here.", "Write {} to admit any value."
    elif faults := list(_keyword_faults(schema, at)):
        yield from faults
    else:
        yield from _value_faults(schema, at)
        for name, member in schema.get("properties", {}).items():
            yield from portability_faults(member, (*at, "properties", name))
        for index, branch in enumerate(schema.get("oneOf", ())):
            yield from portability_faults(branch, (*at, "oneOf", index))
        if "items" in schema:
            yield from portability_faults(schema["items"], (*at, "items"))


def _keyword_faults(schema: dict[str, Any], at: Pointer) -> Iterator[Fault]:
    for keyword, value in schema.items():
        here = (*at, keyword)
        form, types = _KEYWORDS.get(keyword, (None, ()))
        if form is None:
            fix = suggest(keyword, _KEYWORDS, "Check it in the tool, and say so in `description`.")
            yield here, f"Not every host accepts the keyword {show(keyword)}.", fix
        elif not isinstance(value, form):
            yield here, f"{show(keyword)} is {show(value, 60)}.", f"Write {_FORMS[form]}."
        elif keyword == "type" and value not in _TYPES:
            fix = suggest(value, _TYPES, f"Use {choices(_TYPES)}.")
            yield here, f"{show(value)} is not a type.", fix
        elif "oneOf" in schema and keyword not in ("oneOf", *_ANNOTATIONS):
            yield here, f'{show(keyword)} cannot stand beside "oneOf".', "Move it into each branch."
        elif types and schema.get("type") not in types:
            yield here, f"{show(keyword)} needs a fitting type.", f'Add "type": {choices(types)}.'


def _value_faults(schema: dict[str, Any], at: Pointer) -> Iterator[Fault]:
    if len(schema.get("oneOf", "..")) < 2:
        yield (*at, "oneOf"), '"oneOf" needs two or more branches.', "Add one, or unwrap this one."
    for index, name in enumerate(schema.get("required", ())):
        if not isinstance(name, str) or name not in schema.get("properties", {}):
            message = f'{show(name)} is required, but is not among the "properties".'
            yield (*at, "required", index), message, "Add it there."
    for keyword in ("enum", "const"):
        if keyword in schema:
            values = schema["enum"] if keyword == "enum" else [schema["const"]]
            if not all(map(_SCALARS[schema["type"]], values)):
                message = f"A value is not of the type {schema['type']}."
                yield (*at, keyword), message, "Correct the value or the type."
            elif not values or len(set(values)) < len(values):
                yield (*at, keyword), "This is empty, or repeats a value.", "List each value once."
