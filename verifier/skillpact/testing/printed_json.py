"""The JSON that a case printed, and the paths into it."""

import json
import re
from typing import Any, Literal

from skillpact.sandbox.output import Output
from skillpact.skill.strict_json import depth_exceeds

MAX_CHARACTERS = 16 * 2**20
MAX_DEPTH = 128
ABSENT: Any = object()


class NotJson(Exception):
    """The output is not the JSON that was expected."""


def _refuse_constant(name: str) -> Any:
    raise ValueError(f"{name} is not a JSON number")


DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def parse(stdout: Output, mode: Literal["strict", "last"]) -> Any:
    text = stdout.head(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise NotJson(f"it is over the limit of {MAX_CHARACTERS >> 20} MiB")
    try:
        value = DECODER.decode(text) if mode == "strict" else _last_value(text)
    except ValueError as error:
        raise NotJson(str(error) if text.strip() else "it is empty") from None
    except RecursionError:
        value = ABSENT
    if value is ABSENT or depth_exceeds(value, MAX_DEPTH):
        raise NotJson(f"it is nested deeper than {MAX_DEPTH} levels")
    return value


def is_progress_event(value: object) -> bool:
    return isinstance(value, dict) and value.get("event") == "progress"


def _last_value(text: str) -> Any:
    """The last value that starts a line and is not part of an earlier one, nor a log line."""
    opening, rest_of_line = re.compile(r"(?m)^[{\[]"), re.compile(r"[^\n]*")
    last, offset, failures = ABSENT, 0, 0
    while (start := opening.search(text, offset)) and failures * len(text) < 2**32:
        try:
            value, offset = DECODER.raw_decode(text, start.start())
        except ValueError:
            offset, failures = start.end(), failures + 1
            continue
        trailing = rest_of_line.match(text, offset)
        is_log_prefix = isinstance(value, list) and bool(trailing and trailing[0].strip())
        if not is_progress_event(value) and (not is_log_prefix or last is ABSENT):
            last = value
    if last is ABSENT or start:
        raise ValueError("too many lines only look like it" if start else "no line starts a value")
    return last


def follow(value: Any, path: str) -> Any:
    """The value at a path such as `$.items[0].name` or `items.-1`, or ABSENT."""
    for piece in filter(None, path.lstrip("$").split(".")):
        indexed = re.fullmatch(r"(\w+)\[([0-9]{1,9})\]", piece)
        is_literal_key = isinstance(value, dict) and piece in value
        for step in indexed.groups() if indexed and not is_literal_key else (piece,):
            value = _member(value, step)
    return value


def _member(value: Any, step: str) -> Any:
    if isinstance(value, dict):
        return value.get(step, ABSENT)
    is_index = isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", step)
    return value[int(step)] if is_index and -len(value) <= int(step) < len(value) else ABSENT


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def are_equal(one: Any, other: Any) -> bool:
    """Whether two values are equal as JSON has it: 1 equals 1.0, and true does not."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(are_equal(one[k], other[k]) for k in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(are_equal, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
