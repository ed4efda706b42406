"""Holds a document against one of our own schemas, and words what does not fit."""

import json
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from jsonschema_rs import Draft202012Validator, ValidationError

from skillpact.skill.source import Problem
from skillpact.skill.strict_json import JsonDocument, Pointer, render
from skillpact.support.wording import choices, count, listing, nearest, show, suggest

FOLDER = Path(__file__).with_name("schemas")
_MAX_PROBLEMS = 1000
_TYPE_NAMES = {
    "array": "an array",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "an object",
    "string": "a string",
}


class SchemaProblem(NamedTuple):
    """A mismatch with the schema, and the part of the document that it damages."""

    problem: Problem
    damaged: Pointer  # the value that other checks cannot rely on


@cache
def load(name: str) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads((FOLDER / f"{name}.json").read_bytes())
    return schema


@cache
def _validator(name: str) -> Draft202012Validator:
    return Draft202012Validator(load(name), offline=True)


def schema_problems(name: str, document: JsonDocument) -> list[SchemaProblem]:
    """Each mistake once, in the order of the file. Too many to list count as one, of the whole."""
    errors = list(islice(_validator(name).iter_errors(document.data), _MAX_PROBLEMS + 1))
    if len(errors) > _MAX_PROBLEMS:
        message = "This file breaks the schema in too many places to list."
        return [
            SchemaProblem(Problem(message, "Compare it with a valid one.", document.place(())), ())
        ]
    # Unknown keys go first: a misspelt key also explains why the right one is missing.
    errors.sort(key=lambda error: error.kind.name != "additionalProperties")
    by_value: dict[Pointer, SchemaProblem] = {}
    for error in errors:
        for each in _explain(error, _subschema(load(name), error), document):
            by_value.setdefault(each.damaged, each)
    return sorted(by_value.values(), key=lambda each: each.problem.place[:3])


def problems(name: str, document: JsonDocument) -> list[Problem]:
    """The mismatches alone, for a reader that has no use for a damaged document."""
    return [each.problem for each in schema_problems(name, document)]


def _subschema(schema: Any, error: ValidationError) -> dict[str, Any]:
    """The schema object that holds the keyword that failed."""
    for step in error.schema_path[:-1]:
        schema = schema[step]
    return dict(schema)


def _explain(
    error: ValidationError, schema: dict[str, Any], document: JsonDocument
) -> Iterator[SchemaProblem]:
    at = tuple(error.instance_path)
    details = error.kind.as_dict()
    if error.kind.name == "additionalProperties":
        present = error.instance if isinstance(error.instance, dict) else {}
        absent = [key for key in schema["properties"] if key not in present]
        for key in details["unexpected"][:_MAX_PROBLEMS]:
            near = nearest(key, absent)
            absent = [other for other in absent if other != near]
            fix = f"Remove it, or use one of {choices(schema['properties'], 20)}."
            fix = f"Did you mean {show(near)}?" if near else fix
            place = document.place((*at, key), of_key=True)._replace(pointer=render(at))
            problem = Problem(f"{_subject(at)} has the unknown key {show(key)}.", fix, place)
            yield SchemaProblem(problem, (*at, near or key))
    elif error.kind.name == "required":
        key = details["property"]
        example = ', such as {"level": "none"}' if at == ("permissions",) else ""
        message = f"{_subject(at)} lacks the key {show(key)}."
        problem = Problem(message, f"Add it{example}.", document.place(at, of_key=True))
        yield SchemaProblem(problem, (*at, key))
    elif error.kind.name == "propertyNames":
        key = details["error"].instance
        message, fix = f"{show(key)} is not a valid key here.", f"Use {schema['description']}."
        yield SchemaProblem(
            Problem(message, fix, document.place((*at, key), of_key=True)), (*at, key)
        )
    else:
        fault, fix = _value_fault(error.kind.name, error.instance, schema)
        yield SchemaProblem(Problem(f"{_subject(at)} {fault}.", fix, document.place(at)), at)


def _value_fault(keyword: str, value: Any, schema: dict[str, Any]) -> tuple[str, str]:
    rule = schema[keyword]
    match keyword:
        case "type":
            types = [rule] if isinstance(rule, str) else rule
            wanted = listing(map(_TYPE_NAMES.__getitem__, types), "or")
            return f"must be {wanted}, not {show(value, 60)}", _retype(value, types[0], schema)
        case "enum":
            fault = f"is {show(value, 60)}, not {choices(rule)}"
            otherwise = "Use one of those." if len(rule) > 1 else f"Write {show(rule[0])}."
            return fault, suggest(value, [x for x in rule if isinstance(x, str)], otherwise)
        case "pattern":
            return f"cannot be {show(value, 80)}", f"Use {schema['description']}."
        case "maxLength":
            return f"has {count(len(value), 'character')}", f"Shorten it to {rule}."
        case "uniqueItems":
            repeated = {show(item): None for item in value[:100] if value.count(item) > 1}
            return f"repeats {listing(repeated) or 'an item'}", "List each item once."
        case "exclusiveMinimum":
            return f"is {show(value)}", f"Use a number above {rule}."
        case "minimum" | "maximum":
            bound = "least" if keyword == "minimum" else "most"
            return f"is {show(value)}", f"Use a number of at {bound} {rule}."
        case "maxItems":
            return f"has {count(len(value), 'item')}", f"Keep to {rule:,}."
        case _:  # our schemas' other keywords all ask for at least one of something
            return "is empty", "Give it at least one item." if value != "" else "Fill it in."


def _retype(value: object, wanted: str, schema: dict[str, Any]) -> str:
    if wanted == "array" and isinstance(value, str):
        is_command = schema.get("items") == {"type": "string"} and "minItems" in schema
        return f"Write {show(value.split() if is_command else [value])}."
    if wanted == "string" and isinstance(value, int | float):
        return "Put it in quotes."
    if wanted in ("boolean", "integer", "number") and isinstance(value, str):
        return f"Write {_TYPE_NAMES[wanted]} without quotes."
    return f"Write {_TYPE_NAMES[wanted]}."


def _subject(at: Pointer) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return show("".join(steps).removeprefix(".")) if at else "The document"
