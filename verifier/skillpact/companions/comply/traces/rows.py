"""A trace's rows, one at a time: from JSON lines, or from inside one large JSON document."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import ijson  # type: ignore[import-untyped]

from skillpact.companions.comply.timeline import Gap
from skillpact.skill.source import Source

MAX_ROW_BYTES = 16 * 2**20
MAX_DEPTH = 200
RUN_NOTE = "skillpact"  # the type of the row that `comply run` puts before a harness's output

_HEAD = 2**20
_CHUNK = 2**16
_DOCUMENTS = {
    "messages": "messages.item",
    "resourceSpans": "resourceSpans.item.scopeSpans.item.spans.item",
}
# Half the time of `json.loads`, on the short rows of a stream.
_SCAN = json.JSONDecoder().scan_once  # type: ignore[attr-defined]
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NO_STRUCTURE = bytes(set(range(256)) - set(b'{}[]"'))
_NO_STRUCTURE_OR_ESCAPE = _NO_STRUCTURE.translate(None, b"\\/bfnrtu")

Row = dict[str, Any]


class Rows:
    """Iterates over a trace's rows, and notes the damaged ones."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self.line = 0
        self.unknown = 0
        self.has_cut_line = False
        self.damage: Gap | None = None
        self._file = file
        self._plan: _TextBuffer | None = None

    def __iter__(self) -> Iterator[Row]:
        start = self._file.read(4)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start[:2]:
            Source(self.name, start)  # raises, in the words that all our readers use
        self._file.seek(3 if start.startswith(codecs.BOM_UTF8) else 0)
        while raw := self._file.readline(_HEAD):
            row = _parsed(raw)
            if row and row.get("type") == RUN_NOTE:
                self.line += 1
                yield row
            elif raw.lstrip().startswith((b"{", b"[{")) or raw.strip() == b"[":
                self._file.seek(-len(raw), 1)
                prefix = None if row else self._document_prefix()
                yield from self._lines() if prefix is None else self._items(prefix)
                return
            else:
                self.line += raw.endswith(b"\n")
                self.unknown += bool(raw.strip())

    def text_lines(self) -> Iterator[str]:
        """The whole file again, for a format that is not JSON."""
        self._file.seek(0)
        with io.TextIOWrapper(self._file, "utf-8-sig", "replace") as text:
            while line := text.readline(MAX_ROW_BYTES):
                self.line += 1
                yield line

    def locate(self, marker: object) -> None:
        """Inside a document, moves `line` on to where this string next stands."""
        if self._plan and isinstance(marker, str):
            self.line = self._plan.advance_to(f'"{marker}"'.encode(errors="replace"))

    def note_damage(self, reason: str) -> None:
        self.damage = self.damage or Gap(self.line, reason, is_ending=self.has_cut_line)

    def _lines(self) -> Iterator[Row]:
        readline = self._file.readline
        while raw := readline(MAX_ROW_BYTES):
            self.line += 1
            if (row := _parsed(raw)) is None:
                self._skip(raw)
            elif "resourceSpans" in row:
                yield from _spans(row["resourceSpans"])
            elif "messages" in row and "type" not in row and isinstance(row["messages"], list):
                yield from (each for each in row["messages"] if isinstance(each, dict))
            else:
                yield row

    def _skip(self, raw: bytes) -> None:
        if len(raw) == MAX_ROW_BYTES:
            while raw and not raw.endswith(b"\n"):
                raw = self._file.readline(_HEAD)
            self.unknown += 1
            self.note_damage(f"a row is over the limit of {MAX_ROW_BYTES >> 20} MiB")
        elif not raw.lstrip().startswith(b"{") and b'{"' not in raw:
            self.unknown += bool(raw.strip())
        elif self._is_at_end():
            self.has_cut_line = True
            self.note_damage("its last line is cut")
        else:
            self.unknown += 1
            self.note_damage("a row is not valid JSON")

    def _is_at_end(self) -> bool:
        ahead = self._file.read(64)
        self._file.seek(-len(ahead), 1)
        return not ahead.strip()

    def _document_prefix(self) -> str | None:
        """Where the rows are in the value that starts here. None if it is only a bad line."""

        start, prefix = self._file.tell(), None
        with suppress(ijson.JSONError, ValueError):
            events = ijson.parse(_TextBuffer(self._file, 0), buf_size=_CHUNK >> 4)
            for path, event, value in islice(events, 100_000):
                if not path and event == "map_key" and value in _DOCUMENTS:
                    prefix = _DOCUMENTS[value]
                elif not path and event == "start_array":
                    prefix = "item"
                elif not path and event == "end_map":
                    self._file.seek(start)
                    prefix = "" if len(self._file.readline(_HEAD)) < _HEAD else None
                    break
                if prefix:
                    break
        self._file.seek(start)
        return prefix

    def _items(self, prefix: str) -> Iterator[Row]:
        self.line += 1
        self._plan = plan = _TextBuffer(self._file, self.line)
        try:
            for item in ijson.items(plan, prefix, multiple_values=True, buf_size=_CHUNK):
                plan.claim()
                if isinstance(item, dict):
                    yield item
                else:
                    self.unknown += 1
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            self.has_cut_line = "premature EOF" in str(error)
            fault = "is cut" if self.has_cut_line else plan.excess or "is not valid JSON"
            self.note_damage(f"the rest of the document {fault}")


class _TextBuffer:
    """Feeds the parser, which knows no lines and no limits, and so keeps both for it."""

    def __init__(self, file: BinaryIO, line: int) -> None:
        self._unclaimed = 0  # bytes since the last row
        self._latest = self._lead = 0  # the sizes of the last chunk, and of that row's last
        self.excess = ""
        self._file, self._line = file, line
        self._text = bytearray()
        self._open = b""  # the brackets, the quote and the backslash that await their other half

    def read(self, size: int) -> bytes:
        # The parser scans an unfinished string again with each chunk.
        chunk = self._file.read(size and max(size, min(self._unclaimed, _HEAD)))
        self._text += chunk
        self._latest = len(chunk)
        self._unclaimed += len(chunk)
        if self._unclaimed > MAX_ROW_BYTES:
            self.excess = f"has a row over the limit of {MAX_ROW_BYTES >> 20} MiB"
        elif self._is_too_deep(chunk):
            self.excess = f"is nested deeper than {MAX_DEPTH} levels"
        if self.excess:
            raise ValueError(self.excess)
        return chunk

    def claim(self) -> None:
        """A row is whole. It began at most one chunk before the bytes that were read for it."""
        if self._unclaimed:
            self._drop(max(0, len(self._text) - self._unclaimed - self._lead))
            self._unclaimed, self._lead = 0, self._latest

    def advance_to(self, marker: bytes) -> int:
        self._drop(max(0, self._text.find(marker)))
        return self._line

    def _drop(self, size: int) -> None:
        self._line += self._text.count(b"\n", 0, size)
        del self._text[:size]

    def _is_too_deep(self, chunk: bytes) -> bool:
        """The parser's memory grows with the square of the depth."""
        text = self._open + chunk.translate(None, _NO_STRUCTURE_OR_ESCAPE)
        text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces = text.translate(_AS_SQUARE, _NO_STRUCTURE).replace(b'""', b"").split(b'"')
        brackets = b"".join(pieces[::2])
        for _ in range(MAX_DEPTH):
            if b"[]" not in brackets:
                quote = b"" if len(pieces) % 2 else b'"'
                self._open = brackets + quote + (b"\\" if text.endswith(b"\\") else b"")
                return len(brackets) > MAX_DEPTH
            brackets = brackets.replace(b"[]", b"")
        return True


def _parsed(raw: bytes) -> Row | None:
    text = raw.decode("utf-8", "replace").strip("\ufeff \t\r\n")
    try:
        row, end = _SCAN(text, 0)
    except (StopIteration, ValueError, RecursionError):
        return None
    return row if end == len(text) and type(row) is dict else None


def _spans(resources: Any) -> Iterator[Row]:
    for resource in _objects(resources):
        for scope in _objects(resource.get("scopeSpans")):
            yield from _objects(scope.get("spans"))


def _objects(value: Any) -> list[Row]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
