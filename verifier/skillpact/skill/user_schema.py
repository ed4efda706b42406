"""JSON Schemas that a skill brings. Nothing is fetched for them, and none can hang us."""

import json
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from jsonschema_rs import Draft202012Validator, FancyRegexOptions, ValidationError

from skillpact.skill.contract import Schema
from skillpact.skill.strict_json import Pointer
from skillpact.support import bounded
from skillpact.support.wording import clip, suggest

_META_SCHEMA = "https://json-schema.org/draft/2020-12/schema"
_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_MAX_MISMATCHES = 10
_MAX_STEPS_IN_PROCESS = 10**7


class SchemaFault(NamedTuple):
    """What is wrong with a skill's own schema, and where."""

    at: Pointer
    message: str
    fix: str


@cache
def _meta_validator() -> Draft202012Validator:
    return Draft202012Validator({"$ref": _META_SCHEMA}, offline=True)


def schema_fault(schema: Schema) -> SchemaFault | None:
    try:
        _meta_validator().validate(schema)
    except ValidationError as error:
        at, fix = tuple(error.instance_path), "Correct the schema."
        if at[-1:] == ("type",):
            fix = suggest(error.instance, _TYPES, f"Use one of {', '.join(_TYPES)}.")
            return SchemaFault(at, f"{clip(json.dumps(error.instance), 60)} is not a type", fix)
        return SchemaFault(at, clip(error.message, 200), fix)
    return None


def mismatches(schema: Schema, instance: Any, instance_size: int) -> list[str]:
    """How `instance` fails the schema. A schema that cannot be used is a mismatch too."""
    if _weight(schema, schema, [], {}) * instance_size <= _MAX_STEPS_IN_PROCESS:
        return evaluate(schema, instance)
    try:
        return bounded.call(evaluate, schema, instance)
    except bounded.TookTooLong as error:
        return [f"the schema cannot be used: {error}"]


def evaluate(schema: Schema, instance: Any) -> list[str]:
    patterns = FancyRegexOptions(backtrack_limit=100_000)
    try:
        validator = Draft202012Validator(
            schema, offline=True, validate_formats=False, pattern_options=patterns
        )
    except ValueError as error:
        return [f"the schema cannot be used: {clip(str(error).splitlines()[0], 200)}"]
    try:
        return [
            f"at /{'/'.join(map(str, error.instance_path))}: {clip(error.message, 200)}"
            for error in islice(validator.iter_errors(instance), _MAX_MISMATCHES)
        ]
    except ValueError as error:  # half a surrogate pair, for one
        return [f"the value cannot be checked: {clip(str(error), 200)}"]


def _weight(node: Any, root: Schema, entered: list[str], known: dict[str, float]) -> float:
    """The size of a schema with its references written out; infinite where we cannot tell."""
    if isinstance(node, list):
        return 1 + sum(_weight(item, root, entered, known) for item in node)
    if not isinstance(node, dict):
        return 1
    if {"$dynamicRef", "unevaluatedItems", "unevaluatedProperties"} & node.keys():
        return float("inf")
    weight = 1 + sum(_weight(member, root, entered, known) for member in node.values())
    if not isinstance(reference := node.get("$ref"), str):
        return float("inf") if "$id" in node and node is not root else weight
    if reference not in known:
        definitions, name = root.get("$defs"), reference.removeprefix("#/$defs/")
        is_plain = isinstance(definitions, dict) and name.isidentifier() and name != reference
        if not is_plain or reference in entered or len(entered) > 4:
            return float("inf")
        known[reference] = _weight(root["$defs"].get(name), root, [*entered, reference], known)
    return weight + known[reference]
