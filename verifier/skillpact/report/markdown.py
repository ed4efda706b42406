"""Puts text into GitHub's Markdown so that it stays text."""

import re
from collections.abc import Iterable, Sequence

from skillpact.report.safe_text import one_line
from skillpact.support.wording import clip

_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&#]|(?<![^\W_])_|_(?![^\W_])"
    r"|:(?=//)|(?<=www)\.",  # these would make a link of a bare address
    re.IGNORECASE,
)
# GitHub finds e-mail addresses, mentions, emoji and formulas in the rendered text, outside code.
_FOUND_LATER = re.compile(r"@(?=\S)|:(?=[\w+-]+:)|\$(?![A-Z])")
_WORD_JOINER = "&#8288;"


def code(text: str, limit: int = 200) -> str:
    return f"<code>{_escaped(clip(text, limit)).replace('@', '&#64;')}</code>"


def prose(text: str, limit: int = 1000) -> str:
    """What stands between backticks is set as code."""
    pieces = re.split(r"`([^`]+)`", clip(text, limit))
    return "".join(
        code(piece, limit)
        if index % 2
        else _FOUND_LATER.sub(rf"\g<0>{_WORD_JOINER}", _escaped(piece))
        for index, piece in enumerate(pieces)
    )


def block(text: str) -> str:
    lines = text.strip("\n").expandtabs(4).split("\n")
    return "<pre>" + "\n".join(map(_escaped, lines)) + "</pre>"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", one_line(text))
