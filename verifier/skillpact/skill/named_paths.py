"""The words of a call that may name the caller's files, for which $INPUT and $OUTPUT stand."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_FOR_OUTPUT = re.compile(
    r"-o|-*(out(put|dir|file)?|dest(ination)?|write)([-_].*|(?-i:[A-Z]).*)?", re.I
)
_LONGEST_PATH = 1024


class Named(NamedTuple):
    """A path that a call names, and whether it is for output."""

    path: str
    is_for_output: bool  # as the flag or the key before it says


def named_in_words(words: Iterable[str]) -> Iterator[Named]:
    flag = ""
    for word in words:
        if not word.startswith("-"):
            yield from _named(flag, word)
        elif "=" in word:
            yield from _named(*word.split("=", 1))
        flag = word if word.startswith("-") and "=" not in word else ""


def named_in_json(value: Any, key: str = "") -> Iterator[Named]:
    if isinstance(value, str):
        yield from _named(key, value)
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from named_in_json(member, name)
    elif isinstance(value, list):
        for item in value:
            yield from named_in_json(item, key)


def _named(label: str, text: str) -> Iterator[Named]:
    if 0 < len(text) <= _LONGEST_PATH and not re.search(r"[\x00-\x1f\ud800-\udfff]", text):
        yield Named(text, bool(_FOR_OUTPUT.fullmatch(label)))
