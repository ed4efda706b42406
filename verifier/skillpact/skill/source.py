"""A text file of a skill, and places in it."""

import codecs
import os
import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 8 * 2**20
_EXCERPT_WIDTH = 160


class Excerpt(NamedTuple):
    """The part of a source line that a report shows, and the span to underline in it."""

    text: str
    start: int
    width: int


class Place(NamedTuple):
    """A position in a file."""

    file: str
    line: int = 1
    column: int = 1
    excerpt: Excerpt | None = None
    pointer: str = ""  # the path to a value of the contract

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problem(NamedTuple):
    """Something that is wrong, how to fix it, and where it is."""

    message: str
    fix: str
    place: Place

    @property
    def text(self) -> str:
        return f"{self.message} {self.fix}".rstrip()

    @property
    def located(self) -> str:
        return f"{self.place}: {self.text}"


class CodedProblem(NamedTuple):
    """A problem under a code of the catalogue. The contract's version decides its severity."""

    code: str
    problem: Problem
    error_from: str | None = None  # for a trigger that is milder than its code


class Unreadable(Exception):
    """A file that cannot be read as what it should be."""

    def __init__(self, message: str, fix: str, place: Place) -> None:
        super().__init__(message)
        self.problem = Problem(message, fix, place)


class Source:
    """A decoded file. `name` is how reports refer to it; every line of `text` ends in LF."""

    def __init__(self, name: str, raw: bytes) -> None:
        self.name = name
        self.raw = raw
        self.has_bom = raw.startswith(codecs.BOM_UTF8)
        try:
            decoded = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise _not_utf8(name, error.object, error.start) from None
        if "\0" in decoded[:2]:  # UTF-16 without a byte-order mark
            raise _not_utf8(name, raw, 0)
        self.text = decoded.replace("\r\n", "\n").replace("\r", "\n")

    @classmethod
    def read(cls, path: Path, name: str, max_bytes: int = MAX_BYTES) -> "Source":
        """Raises FileNotFoundError for an absent file and Unreadable for an unusable one."""
        return cls(name, read_bytes(path, name, max_bytes))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def offset(self, line: int, column: int = 1) -> int:
        starts = self._line_starts
        return min(starts[min(line, len(starts)) - 1] + column - 1, len(self.text))

    def line(self, number: int) -> str:
        start = self.offset(number)
        return self.text[start : start + 2000].partition("\n")[0]

    def place_in_line(self, number: int, wanted: str) -> Place:
        """The place of a text in a line, or of the whole line if it does not have that."""
        line, start = self.line(number), self.offset(number)
        if not wanted or wanted not in line:
            wanted = line.strip()
        start += line.index(wanted)
        return self.place(start, start + len(wanted))

    def place(self, start: int, end: int = 0, pointer: str = "") -> Place:
        """The place of `text[start:end]`."""
        line = bisect_right(self._line_starts, start)
        line_start = self._line_starts[line - 1]
        near_the_start = start - line_start < _EXCERPT_WIDTH * 2 // 3
        left = line_start if near_the_start else start - _EXCERPT_WIDTH // 4
        text = self.text[left : left + _EXCERPT_WIDTH].partition("\n")[0]
        width = max(1, min(end, left + len(text)) - start)
        excerpt = Excerpt(text, start - left, width)
        return Place(self.name, line, start - line_start + 1, excerpt, pointer)


def read_bytes(path: Path, name: str, max_bytes: int) -> bytes:
    place = Place(name)
    if path.is_symlink() and not _is_harmless_link(path):
        fix = "Replace the link with the file itself."
        raise Unreadable("This is a symbolic link to an unrelated file.", fix, place)
    if not path.exists():
        raise FileNotFoundError(name)
    if not path.is_file():
        raise Unreadable("This is not a regular file.", "Replace it with one.", place)
    with path.open("rb") as file:
        raw = file.read(min(path.stat().st_size, max_bytes) + 1)
    if len(raw) > max_bytes:
        message = f"This file is over the limit of {max_bytes >> 20} MiB."
        raise Unreadable(message, "Move its bulk into other files.", place)
    return raw


def _is_harmless_link(link: Path) -> bool:
    """Reports quote what we read, so a stranger's link must not lead to one of our secrets."""
    target = Path(os.path.realpath(link))
    is_beside = target.is_relative_to(link.parent.resolve()) and target.suffix == link.suffix
    return is_beside or target.name == link.name


def _not_utf8(name: str, raw: bytes, offset: int) -> Unreadable:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in raw[:2]:
        message, place = "This file is UTF-16, not UTF-8.", Place(name)
    else:
        before = raw[:offset].decode().split("\n")
        message = f"This file is not UTF-8: it holds the byte 0x{raw[offset]:02X}."
        place = Place(name, len(before), len(before[-1]) + 1)
    return Unreadable(message, "Save it as UTF-8.", place)
