"""Keeps the values of passed variables out of reports, which outlive the log's own masking.

A value is found as it is, in base64 and in hexadecimal, and each of those also behind two layers
of the escapes of URLs, JSON, Python and HTML.
"""

import re
from base64 import b64encode, urlsafe_b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any

from skillpact.sandbox.output import Output
from skillpact.skill.source import Place

MASK = "***"

_SHORTEST = 4  # hiding "1" or "on" everywhere would only garble the report
_SHORTEST_ENCODED = 8  # shorter runs turn up by chance in other encoded data
_START = 8  # a message may hold only the start of a long value, and then "…"
_ELLIPSIS = "…".encode()
_LAYERS = 2
_MOST_CHARACTERS_FOR_A_BYTE = 12
_ESCAPE = re.compile(
    rb"(?:%|\\x)(?P<byte>[0-9a-f]{2})"
    rb"|(?P<utf16>\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\u[0-9a-f]{4})"
    rb"|&#(?P<decimal>[0-9]{2,3});|&#x(?P<hexadecimal>[0-9a-f]{2});"
    rb"|\\[^a-z0-9]|\\[bfnrt]|&(?:amp|lt|gt|quot|apos);"
    rb"|\r?\n",  # base64 is often wrapped
    re.IGNORECASE,
)
_NAMED_ESCAPES = {
    rb"\b": b"\b",
    rb"\f": b"\f",
    rb"\t": b"\t",
    rb"\n": b"",
    rb"\r": b"",
    b"&amp;": b"&",
    b"&lt;": b"<",
    b"&gt;": b">",
    b"&quot;": b'"',
    b"&apos;": b"'",
}

_Span = tuple[int, int]


class SecretMask:
    def __init__(self, values: Iterable[str]) -> None:
        # In lower case, in which host names are reported.
        self._spellings = {spelling.lower() for value in values for spelling in _spellings(value)}
        self._longest = max(map(len, self._spellings), default=0)

    def tail(self, output: Output, characters: int) -> str:
        """A value that the cut would split is found while it is still whole."""
        text = output.tail(characters + self._longest * _MOST_CHARACTERS_FOR_A_BYTE)
        return self._hide(text, len(_bytes(text[:-characters]))) if self._longest else text

    def hide_in(self, value: Any) -> Any:
        """Works through the strings of nested tuples, lists and dictionaries."""
        if not self._longest or isinstance(value, Place):
            return value
        if isinstance(value, str):
            return self._hide(value)
        if isinstance(value, dict):
            return {key: self.hide_in(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self.hide_in, value))
        return value

    def _hide(self, text: str, skipped_bytes: int = 0) -> str:
        data, position = _bytes(text), skipped_bytes
        pieces: list[bytes] = []
        for start, end in sorted(self._find(data, _LAYERS)):
            if end > position:
                if start > position or not pieces:
                    pieces += [data[position:start], MASK.encode()]
                position = end
        return b"".join([*pieces, data[position:]]).decode(errors="surrogatepass")

    def _find(self, data: bytes, layers: int) -> Iterator[_Span]:
        lower, is_cut = data.lower(), _ELLIPSIS in data
        for spelling in self._spellings:
            yield from ((start, start + len(spelling)) for start in _starts(spelling, lower))
            for start in _starts(spelling[:_START], lower) if is_cut else ():
                end = lower.find(
                    _ELLIPSIS, start, start + len(spelling) * _MOST_CHARACTERS_FOR_A_BYTE
                )
                if (
                    end > 0
                    and b"\n" not in lower[start:end]
                    and not lower.startswith(spelling, start)
                ):
                    yield start, end
        if layers and (plain := _unescape(data)) != data:
            yield from _before_unescaping(data, list(self._find(plain, layers - 1)))


def _starts(part: bytes, data: bytes) -> Iterator[int]:
    start = data.find(part)
    while start >= 0:
        yield start
        start = data.find(part, start + len(part))


def _spellings(value: str) -> Iterator[bytes]:
    for text in {value, *(line.strip() for line in value.splitlines())}:
        if len(text.strip()) >= _SHORTEST:
            for spelling in map(_bytes, {text, text.lower(), text.replace(" ", "+")}):
                # What looks like an escape in the value is undone along with the real ones.
                plain = _unescape(spelling)
                yield from (spelling, plain) if len(plain) >= _SHORTEST else (spelling,)
            yield from (each for each in _encodings(_bytes(text)) if len(each) >= _SHORTEST_ENCODED)


def _encodings(data: bytes) -> Iterator[bytes]:
    """In base64 a value has three spellings, by how many bytes come before it."""
    yield data.hex().encode()
    for before, mixed in enumerate((0, 2, 3)):  # `mixed` characters also depend on those bytes
        for encode in (b64encode, urlsafe_b64encode):
            encoded = encode(bytes(before) + data)[mixed:]
            yield encoded
            yield encoded[: (before + len(data)) * 4 // 3 - mixed]  # with more bytes after it


def _unescape(data: bytes) -> bytes:
    return _ESCAPE.sub(_meaning, data)


def _meaning(escape: re.Match[bytes]) -> bytes:
    if digits := escape["byte"] or escape["hexadecimal"]:
        return bytes([int(digits, 16)])
    if escape["utf16"]:
        units = bytes.fromhex(escape[0].lower().replace(rb"\u", b"").decode())
        return _bytes(units.decode("utf-16-be", "surrogatepass"))
    if escape["decimal"]:
        return _bytes(chr(int(escape["decimal"])))
    return _NAMED_ESCAPES.get(escape[0].lower(), escape[0][1:].strip(b"\n"))


def _before_unescaping(data: bytes, spans: list[_Span]) -> Iterator[_Span]:
    """Where the spans of `_unescape(data)` lie in `data`."""
    starts: list[int] = []  # of each escape, once all are undone
    ends: list[int] = []
    lost = [0]  # bytes, after so many escapes
    for escape in _ESCAPE.finditer(data) if spans else ():
        starts.append(escape.start() - lost[-1])
        ends.append(starts[-1] + len(_meaning(escape)))
        lost.append(escape.end() - ends[-1])
    for start, end in spans:
        yield start + lost[bisect_right(ends, start)], end + lost[bisect_left(starts, end)]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
