"""Small helpers that keep messages short and alike."""

import json
from collections.abc import Iterable

_LONGEST_NAME = 200  # comparing is quadratic, and nobody misspells a longer name


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def show(value: object, limit: int = 120) -> str:
    """A value as it would be written in a contract."""
    return clip(json.dumps(value, ensure_ascii=False, default=str), limit)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], conjunction: str = "and", limit: int = 8) -> str:
    """`a, b and c`, with a count in place of the items past the limit."""
    words = list(items)
    if len(words) > limit:
        words[limit:] = [f"{len(words) - limit:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def choices(values: Iterable[object], limit: int = 12) -> str:
    return listing(map(show, values), "or", limit)


def nearest(word: object, known: Iterable[str]) -> str | None:
    """The known name that `word` probably misspells."""
    from difflib import get_close_matches

    if not isinstance(word, str) or len(word) > _LONGEST_NAME:
        return None
    by_lower_case = {name.lower(): name for name in known}
    found = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    found = found or [name for name in by_lower_case if sorted(name) == sorted(word.lower())]
    return by_lower_case[found[0]] if found else None


def suggest(word: object, known: Iterable[str], otherwise: str) -> str:
    near = nearest(word, known)
    return f"Did you mean {show(near)}?" if near else otherwise


def word_set(text: str) -> frozenset[str]:
    """For a long list of names, which reads best as a text."""
    return frozenset(text.split())
