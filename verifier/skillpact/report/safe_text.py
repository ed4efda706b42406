"""Keeps a skill's text from steering a terminal or a CI runner that reads our output."""

import json
import re
from typing import Any

_INVISIBLE = (
    r"\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff\ud800-\udfff"
)


def one_line(text: str) -> str:
    """Control characters become escapes, and nothing is left that a runner takes for a command."""
    if not text.isprintable():
        text = re.sub(rf"[\x00-\x1f{_INVISIBLE}]", lambda found: ascii(found[0])[1:-1], text)
    text = text.replace("##[", "##\\[").replace("##vso[", "##vso\\[")
    return text.replace("::", "\\::", 1) if text.lstrip().startswith("::") else text


def as_json(value: Any, **layout: Any) -> str:
    """The same JSON value, spelt with escapes where the text would not be safe to print."""
    text = json.dumps(value, ensure_ascii=False, **layout)
    if not text.isascii() or "##" in text or "\x7f" in text:
        text = re.sub(
            rf"[{_INVISIBLE}]|#(?=#(vso)?\[)", lambda found: f"\\u{ord(found[0]):04x}", text
        )
    return text
