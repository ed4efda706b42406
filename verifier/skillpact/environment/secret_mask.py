"""Keeps the values of passed variables out of reports, which outlive the log's own masking."""

import json
import re
from collections.abc import Iterable
from typing import Any

from skillpact.sandbox.output import Output
from skillpact.skill.source import Place

_SHORTEST = 4  # hiding "1" or "on" everywhere would only garble the report
_START = 8  # a message may hold only the start of a long value, and then "…"


class SecretMask:
    """Replaces secret values in text."""

    def __init__(self, values: Iterable[str]) -> None:
        lines = {line.strip() for value in values for line in value.splitlines()}
        spellings = {
            s for line in lines for s in (line, json.dumps(line, ensure_ascii=False)[1:-1])
        }
        known = sorted((s for s in spellings if len(s) >= _SHORTEST), key=len, reverse=True)
        cut_short = [f"{re.escape(s[:_START])}[^\n]*?(?=…)" for s in known if len(s) > _START]
        self._longest = len(known[0]) if known else 0
        # Host names are reported in lower case.
        self._pattern = re.compile("|".join([*map(re.escape, known), *cut_short]), re.IGNORECASE)

    def tail(self, output: Output, characters: int) -> str:
        if not self._longest:
            return output.tail(characters)
        # A value that the cut would split is hidden while it is still whole.
        text = self._pattern.sub(
            lambda found: "\0" * len(found[0]), output.tail(characters + self._longest)
        )
        return re.sub("\0+", "***", text[-characters:])

    def hide_in(self, value: Any) -> Any:
        """Works through the strings of nested tuples, lists and dictionaries."""
        if not self._longest or isinstance(value, Place):
            return value
        if isinstance(value, str):
            return self._pattern.sub("***", value)
        if isinstance(value, dict):
            return {key: self.hide_in(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self.hide_in, value))
        return value
