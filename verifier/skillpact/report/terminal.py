"""Lines for a person at a terminal: colour, tables, and a problem with its source line."""

from collections.abc import Iterator, Sequence
from unicodedata import combining, east_asian_width

from skillpact.report.safe_text import one_line
from skillpact.skill.source import Problem

_STYLES = {
    "error": "1;31",
    "warning": "1;33",
    "good": "1;32",
    "frame": "34",
    "strong": "1",
    "faint": "2",
}

Cell = tuple[str, str]  # text and style


class Terminal:
    """Formats text for a terminal."""

    def __init__(self, *, has_colour: bool) -> None:
        self._has_colour = has_colour

    def paint(self, text: str, style: str = "") -> str:
        """All text passes through here, and comes out inert."""
        safe = one_line(text)
        return f"\x1b[{_STYLES[style]}m{safe}\x1b[0m" if self._has_colour and style else safe

    def verdict(self, is_ok: bool, text: str) -> str:
        return f"{self.paint(*verdict_cell(is_ok))}: {self.paint(text)}"

    def problem(self, severity: str, label: str, problem: Problem) -> Iterator[str]:
        place, paint = problem.place, self.paint
        first, *more = problem.message.split("\n")
        margin = " " * len(str(place.line))
        yield f"{paint(f'{severity}[{label}]', severity)}: {paint(first, 'strong')}"
        yield f"{margin}{paint('-->', 'frame')} {paint(str(place))}"
        if place.excerpt and place.excerpt.text.strip():
            text, start, width = place.excerpt
            text = text.replace("\t", " ")
            indent, length = _width(text[:start]), _width(text[start : start + width])
            yield paint(f"{margin} |", "frame")
            yield f"{paint(f'{place.line} |', 'frame')} {paint(text)}"
            underline = " " * indent + paint("^" * max(1, length), severity)
            yield f"{paint(f'{margin} |', 'frame')} {underline}"
        yield from self.quotation(margin, "and", "\n".join(more))
        if problem.fix:
            yield f"{paint(f'{margin} = fix:', 'frame')} {paint(problem.fix)}"

    def quotation(self, margin: str, title: str, text: str) -> Iterator[str]:
        if text.strip():
            yield self.paint(f"{margin} = {title}:", "frame")
            for line in text.strip("\n").expandtabs(4).split("\n"):
                yield f"{self.paint(f'{margin}   |', 'frame')} {self.paint(line)}".rstrip()

    def table(self, rows: Sequence[Sequence[Cell]], indent: str = "") -> Iterator[str]:
        widths = [max(_width(text) for text, _ in column) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = zip(row, widths, strict=True)
            line = "  ".join(
                self.paint(*cell) + " " * (width - _width(cell[0])) for cell, width in cells
            )
            yield (indent + line).rstrip()


def verdict_cell(is_ok: bool) -> Cell:
    return ("PASS", "good") if is_ok else ("FAIL", "error")


def _width(text: str) -> int:
    text = one_line(text)
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)
