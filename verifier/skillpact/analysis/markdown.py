"""The one CommonMark parser: a text's blocks, each with its line and its code spans."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import pyromark

BlockKind = Literal["heading", "paragraph", "code", "html"]
_INLINE = ("Emphasis", "Strong", "Strikethrough", "Link", "Image")
_TEXTS = ("Text", "InlineHtml", "Html")


class Span(NamedTuple):
    """Inline code, or the target of a link."""

    text: str
    line: int
    start: int  # in the text of its block


class Block(NamedTuple):
    """A list's item and a table's row are paragraphs."""

    kind: BlockKind
    line: int  # of its text, which for a fence is the one after the opening
    text: str  # without markup, but for the backticks around code
    label: str = ""  # a fence's language, "indented", or a heading's level such as "H2"
    code: tuple[Span, ...] = ()
    links: tuple[Span, ...] = ()


def blocks(text: str, first_line: int = 1) -> list[Block]:
    return list(_Reader(text, first_line).read())


class _Reader:
    def __init__(self, text: str, first_line: int) -> None:
        self._text, self._first_line = text, first_line
        self._ends = list(accumulate(len(line) + 1 for line in text.encode().split(b"\n")))
        self._start("paragraph")

    def read(self) -> Iterator[Block]:
        events: Any = pyromark.events_with_range(self._text, options=pyromark.Options.ENABLE_TABLES)
        for event, span in events:
            name, value = next(iter(event.items())) if type(event) is dict else (event, "")
            if name in _TEXTS:
                self._add(value, span)
            elif name == "Code":
                self._code.append(Span(value, self._line(span), self._size))
                self._add(f"`{value}`", span)
            elif name in ("SoftBreak", "HardBreak"):
                self._add("\n", span)
            elif name in ("Start", "End"):
                more: Any
                tag, more = next(iter(value.items())) if type(value) is dict else (value, None)
                if tag == "TableCell" and name == "End":
                    self._add(" | ", span)
                elif tag in ("Link", "Image") and name == "Start":
                    self._links.append(Span(more["dest_url"], self._line(span), self._size))
                elif tag not in _INLINE and tag != "TableCell":
                    yield from self._finish()
                    self._open(tag if name == "Start" else "", more)

    def _open(self, tag: str, more: Any) -> None:
        if tag == "CodeBlock":
            self._start("code", more["Fenced"] if type(more) is dict else "indented")
        elif tag == "Heading":
            self._start("heading", more["level"])
        else:
            self._start("html" if tag == "HtmlBlock" else "paragraph")

    def _start(self, kind: BlockKind, label: str = "") -> None:
        self._kind, self._label, self._size, self._at = kind, label, 0, 0
        self._parts, self._code, self._links = list[str](), list[Span](), list[Span]()

    def _add(self, text: str, span: dict[str, int]) -> None:
        self._at = self._at or self._line(span)
        self._parts.append(text)
        self._size += len(text)

    def _finish(self) -> Iterator[Block]:
        if self._parts or self._links:
            text, spans = "".join(self._parts), (tuple(self._code), tuple(self._links))
            yield Block(self._kind, self._at or self._links[0].line, text, self._label, *spans)

    def _line(self, span: dict[str, int]) -> int:
        return bisect_right(self._ends, span["start"]) + self._first_line
