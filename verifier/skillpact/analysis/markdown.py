"""The one CommonMark parser: a text's blocks, each with its line and its code spans."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import pyromark

BlockKind = Literal["heading", "paragraph", "code", "html"]
_INLINE = {"Emphasis", "Strong", "Strikethrough", "Link", "Image", "TableCell"}
_MAX_PARTS = 200  # of a block's text, before they are joined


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
    is_item: bool = False  # it is in a list


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".mdx", ".markdown"))


def blocks(text: str, first_line: int = 1) -> list[Block]:
    """In one plain loop, since a repository has some 200,000 events."""
    ends = list(accumulate(len(line) + 1 for line in text.encode().split(b"\n")))

    def line_of(span: dict[str, int]) -> int:
        return bisect_right(ends, span["start"]) + first_line

    found, parts, code, links = list[Block](), list[str](), list[Span](), list[Span]()
    opened: Any = "Paragraph"
    first: Any = None
    value: Any
    depth = 0  # of lists
    events: Any = pyromark.events_with_range(text, options=pyromark.Options.ENABLE_TABLES)
    for event, span in events:
        name, value = event.popitem() if type(event) is dict else (event, "")
        if name == "Start" or name == "End":
            tag = value if value.__class__ is str else next(iter(value))
            if tag not in _INLINE:
                if parts:
                    kind, label = _kind_of(opened)
                    found.append(
                        Block(
                            kind,
                            line_of(first),
                            "".join(parts),
                            label,
                            (*code,),
                            (*links,),
                            depth > 0,
                        )
                    )
                    parts, code, links, first = [], [], [], None
                depth += (1 if name == "Start" else -1) * (tag == "List")
                opened = value if name == "Start" else "Paragraph"
                continue
            if name == "Start" and tag in ("Link", "Image"):
                links.append(Span(value[tag]["dest_url"], line_of(span), sum(map(len, parts))))
            value = " | " if tag == "TableCell" and name == "End" else ""
        elif name == "Code":
            code.append(Span(value, line_of(span), sum(map(len, parts))))
            value = f"`{value}`"
        elif name.endswith("Break"):
            value = "\n"
        if len(parts) == _MAX_PARTS:
            parts = ["".join(parts)]
        parts.append(value)
        first = first or span
    return found


def _kind_of(tag: Any) -> tuple[BlockKind, str]:
    if type(tag) is str:
        return "html" if tag == "HtmlBlock" else "paragraph", ""
    if fence := tag.get("CodeBlock"):
        return "code", "indented" if fence == "Indented" else fence["Fenced"]
    return ("heading", tag["Heading"]["level"]) if "Heading" in tag else ("paragraph", "")
