"""Keeps the values of passed variables out of reports, which outlive the log's own masking."""

import json
import re
from collections.abc import Iterable
from typing import Any

from skillpact.sandbox.output import Output
from skillpact.skill.source import Place

_SHORTEST = 4  # hiding "1" or "on" everywhere would only garble the report
_PREFIX = 8  # a message may hold just the start of a long value


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        spellings = {
            spelling
            for value in values
            if len(value) >= _SHORTEST
            for spelling in (value, json.dumps(value, ensure_ascii=False)[1:-1])
        }
        self._spellings = sorted(spellings, key=len, reverse=True)

    def tail(self, output: Output, characters: int) -> str:
        longest = max(map(len, self._spellings), default=0)
        text = output.tail(characters + longest) if characters else ""
        # A value that the cut would split is hidden while it is still whole.
        masked = re.sub(
            "|".join(map(re.escape, self._spellings)) or "(?!)", lambda m: "\0" * len(m[0]), text
        )
        return re.sub("\0+", "***", masked[-characters:]) if self._spellings else text

    def hide_in(self, value: Any) -> Any:
        """Works through the strings of nested tuples, lists and dictionaries."""
        if not self._spellings or isinstance(value, Place):
            return value
        if isinstance(value, str):
            return self._hide(value)
        if isinstance(value, dict):
            return {key: self.hide_in(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self.hide_in, value))
        return value

    def _hide(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, "***")
            if len(spelling) > _PREFIX:
                text = re.sub(
                    rf"{re.escape(spelling[:_PREFIX])}.*?…", "***…", text, flags=re.DOTALL
                )
        return text
