"""Describes a JSON shape once, and gets its writer, its reader and its schema from that."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

from skillpact.rules.catalogue import Finding
from skillpact.skill.source import Place, Problem

Json = dict[str, Any]
Convert = Callable[[Any], Any]


def _same(value: Any) -> Any:
    return value


class Form(NamedTuple):
    """How one of our values is spelt in JSON."""

    schema: Json
    write: Convert = _same
    read: Convert = _same


class Keys(NamedTuple):
    """Some keys of an object. They are written from the whole value, and give back its fields."""

    properties: Json
    required: tuple[str, ...]
    write: Callable[[Any], Json]
    read: Callable[[Json], Json] = lambda _: {}


def one_of(*values: object) -> Form:
    return Form({"enum": list(values)})


def nullable(form: Form) -> Form:
    return Form(
        {"if": {"type": "null"}, "else": form.schema},
        lambda value: None if value is None else form.write(value),
        lambda data: None if data is None else form.read(data),
    )


def array(item: Form) -> Form:
    return Form(
        {"type": "array", "items": item.schema},
        lambda values: list(map(item.write, values)),
        lambda data: tuple(map(item.read, data)),
    )


def keyed_by(name: str, names: Form, item: Form) -> Form:
    """Values as one object. `item` has the key `name`, which becomes each value's key instead."""
    required = [each for each in item.schema["required"] if each != name]
    members = item.schema | {"required": required}
    return Form(
        {"type": "object", "propertyNames": names.schema, "additionalProperties": members},
        lambda values: {data.pop(name): data for data in map(item.write, values)},
        lambda data: tuple(item.read(each | {name: own}) for own, each in data.items()),
    )


def key(name: str, form: Form, field: str = "", *, is_required: bool = True) -> Keys:
    """A key for a field, by default of the same name. One that older reports lack is optional."""
    field = field or name
    return Keys(
        {name: form.schema},
        (name,) * is_required,
        lambda value: {name: form.write(getattr(value, field))},
        lambda data: {field: form.read(data[name])} if name in data else {},
    )


def key_if_set(name: str, form: Form, field: str = "") -> Keys:
    """A key that is left out while its field is empty."""
    keys, get = key(name, form, field, is_required=False), attrgetter(field or name)
    return keys._replace(write=lambda value: keys.write(value) if get(value) else {})


def derived(name: str, form: Form, get: Convert) -> Keys:
    """A key that follows from the others, and so is never read."""
    return Keys({name: form.schema}, (), lambda value: {name: form.write(get(value))})


def inline(field: str, form: Form) -> Keys:
    """The keys of a field that is a record itself, without an object around them."""
    return Keys(
        form.schema["properties"],
        tuple(form.schema["required"]),
        lambda value: form.write(getattr(value, field)),
        lambda data: {field: form.read(data)},
    )


def record(build: Callable[..., Any], *members: Keys) -> Form:
    """An object, which `build` makes from its fields."""
    return Form(
        {
            "type": "object",
            "required": [name for each in members for name in each.required],
            "properties": {k: v for each in members for k, v in each.properties.items()},
        },
        lambda value: {k: v for each in members for k, v in each.write(value).items()},
        lambda data: build(**{k: v for each in members for k, v in each.read(data).items()}),
    )


TEXT, FLAG, NUMBER = (Form({"type": name}) for name in ("string", "boolean", "number"))
INTEGER = Form({"type": "integer"}, read=int)
TEXTS = array(TEXT)
PLACE = record(Place, key("file", TEXT), key("line", INTEGER), key("column", INTEGER))
PROBLEM = record(
    lambda text, place: Problem(text, "", place),
    key("message", TEXT, "text"),
    inline("place", PLACE),
)
FINDING = record(
    Finding,
    key("level", one_of("error", "warn"), "severity"),
    key("code", TEXT),
    derived("message", TEXT, attrgetter("problem.text")),  # here for the order of the keys
    key("where", TEXT),
    inline("problem", PROBLEM),
)
