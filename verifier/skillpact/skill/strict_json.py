"""The format's strict JSON profile, and the position of any value in a document.

The standard library's scanner does the parsing. Positions are worked out only when a finding
needs one, by scanning the containers on the way to it.
"""

import json
import math
import re
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from skillpact.skill.source import Place, Source, Unreadable
from skillpact.support.wording import clip, show

Pointer = tuple[str | int, ...]

MAX_DEPTH = 64
MAX_INTEGER = 2**53 - 1

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[ \t\n,:]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class _Member(NamedTuple):
    key: tuple[int, int]
    value: tuple[int, int]


class JsonDocument:
    """Parsed JSON that can tell where each value is."""

    def __init__(self, source: Source) -> None:
        """Raises Unreadable when the source breaks the profile."""
        self.source = source
        self.data = _parse(source)
        self._members: dict[int, dict[str | int, _Member]] = {}

    def value(self, pointer: Pointer) -> Any:
        return reduce(getitem, pointer, self.data)

    def place(self, pointer: Pointer, *, of_key: bool = False) -> Place:
        """The place of a value or of its key; for an absent value, that of its container."""
        text = self.source.text
        whole = (_skip_gap(text, 0), len(text))
        member = _Member(whole, whole)
        for step in pointer:
            child = self._members_at(member.value[0]).get(step)
            if child is None:
                of_key = True
                break
            member = child
        return self.source.place(*(member.key if of_key else member.value), render(pointer))

    def _members_at(self, start: int) -> dict[str | int, _Member]:
        if start not in self._members:
            self._members[start] = dict(_scan_members(self.source.text, start))
        return self._members[start]


def render(pointer: Pointer) -> str:
    return "/" + "/".join(map(str, pointer))


def depth_exceeds(value: object, limit: int) -> bool:
    level: list[Any] = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def _skip_gap(text: str, offset: int) -> int:
    gap = _GAP.match(text, offset)
    return gap.end() if gap else offset


def _scan_members(text: str, start: int) -> Iterator[tuple[str | int, _Member]]:
    if text[start] not in "{[":
        return
    offset, index = _skip_gap(text, start + 1), 0
    while text[offset] not in "}]":
        first, end = _DECODER.raw_decode(text, offset)
        if text[start] == "[":
            yield index, _Member((offset, end), (offset, end))
        else:
            key, offset = (offset, end), _skip_gap(text, end)
            end = _DECODER.raw_decode(text, offset)[1]
            yield first, _Member(key, (offset, end))
        offset, index = _skip_gap(text, end), index + 1


def _parse(source: Source) -> Any:
    try:
        data = _STRICT_DECODER.decode(source.text)
    except json.JSONDecodeError as error:
        raise _syntax_error(source, error) from None
    except (ValueError, RecursionError):
        _raise_first_breach(source)
        raise
    if depth_exceeds(data, MAX_DEPTH) or _SURROGATE_ESCAPE.search(source.text):
        _raise_first_breach(source)
    return data


def _unique_members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError
    return members


def _safe_integer(literal: str) -> int:
    if abs(number := int(literal)) > MAX_INTEGER:
        raise ValueError
    return number


def _finite_number(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError
    return number


_STRICT_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique_members,
    parse_int=_safe_integer,
    parse_float=_finite_number,
    parse_constant=_finite_number,
)


def _raise_first_breach(source: Source) -> None:
    """Finds what the decoder's hooks cannot say: which token breaks the profile."""
    tokens = (
        r'(?P<string>"(?:[^"\\]++|\\.)*")(?P<is_key>\s*:)?|[\[\]{}]|(?P<number>[-\dNI][\w.+-]*)'
    )
    open_containers: list[set[str]] = []
    for token in re.finditer(tokens, source.text):
        breach = None
        if token["string"]:
            breach = _string_breach(token["string"], open_containers if token["is_key"] else [])
        elif token["number"]:
            breach = _number_breach(token["number"])
        elif token[0] in "]}":
            open_containers.pop()
        elif len(open_containers) < MAX_DEPTH:
            open_containers.append(set())
        else:
            breach = f"This is nested deeper than {MAX_DEPTH} levels.", "Flatten it."
        if breach:
            raise Unreadable(*breach, source.place(*token.span(1 if token["string"] else 0)))


def _string_breach(literal: str, open_containers: list[set[str]]) -> tuple[str, str] | None:
    text = json.loads(literal)
    if re.search(r"[\ud800-\udfff]", text):
        return "This string holds half of a surrogate pair.", "Write the whole character."
    if open_containers:
        if text in open_containers[-1]:
            return f"The key {show(text)} appears twice in one object.", "Keep only one."
        open_containers[-1].add(text)
    return None


def _number_breach(literal: str) -> tuple[str, str] | None:
    try:
        _STRICT_DECODER.raw_decode(literal)
    except ValueError:
        is_integer = literal.lstrip("-").isdigit()
        fault = "is beyond ±(2^53 - 1)" if is_integer else "is not a finite number"
        return f"{clip(literal, 30)} {fault}.", "Write it as a string."
    return None


def _syntax_error(source: Source, error: json.JSONDecodeError) -> Unreadable:
    text, offset = source.text, error.pos
    before, here = text[:offset].rstrip(), text[offset : offset + 1]
    reason = re.sub(r"( starting)? at$", "", error.msg[0].lower() + error.msg[1:])
    fix = "Correct the syntax here."
    if not text.strip():
        reason, fix = "the file is empty", "Fill it in, or delete it."
    elif "trailing comma" in reason or (here in ("]", "}") and before.endswith(",")):
        offset = offset if here == "," else len(before) - 1
        reason, fix = "nothing follows this comma", "Remove it."
    elif here in ("/", "#"):
        reason, fix = "JSON has no comments", 'Remove it, or put notes under the key "x".'
    elif here and here in "'\u2018\u2019\u201c\u201d":
        reason, fix = f"{here} is not a JSON quote", 'Use straight double quotes (").'
    elif text.startswith("<<<<<<<", offset):
        reason, fix = "this is a merge conflict", "Resolve it."
    elif text.startswith("```", offset):
        reason, fix = "this is a Markdown code fence", "Keep only what is between the fences."
    elif here.isspace() and not here.isascii():
        reason, fix = f"this is the invisible character U+{ord(here):04X}", "Use a plain space."
    elif reason.startswith("expecting ','") and here:
        fix = "Add a comma after the value before this."
    message = f"This is not valid JSON: {reason}."
    return Unreadable(message, fix, source.place(offset))
