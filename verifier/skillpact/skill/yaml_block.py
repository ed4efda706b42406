"""YAML in a part of a file: its limits, its positions, and words for its syntax errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from skillpact.skill.source import Place, Source, Unreadable

MAX_CHARACTERS = 256 * 1024
MAX_DEPTH = 64
MAX_VALUES = 100_000  # with aliases expanded


class YamlBlock:
    def __init__(self, source: Source, noun: str, start: int = 0, end: int | None = None) -> None:
        """`start` is the start of a line, and `noun` is what messages call the block."""
        self.source, self.text = source, source.text[start:end]
        self._noun, self._start = noun, start
        self._first_line = source.text.count("\n", 0, start) + 1

    def offset(self, mark: Any) -> int:
        return self.source.offset(mark.line + self._first_line, mark.column + 1)

    def place(self, node: yaml.Node) -> Place:
        return self.source.place(self.offset(node.start_mark), self.offset(node.end_mark))

    @contextmanager
    def loader(self) -> Iterator[yaml.CSafeLoader]:
        """Raises Unreadable for a block that is over a limit, or that the loader fails on."""
        try:
            self._enforce_limits()
            yield yaml.CSafeLoader(self.text)
        except yaml.YAMLError as error:
            raise self._bad_yaml(error) from None

    def _enforce_limits(self) -> None:
        """Runs before the loader, which recurses on depth and expands merged aliases."""
        fix = f"Move data out of the {self._noun}, into a file of its own."
        if len(self.text) > MAX_CHARACTERS:
            message = f"The {self._noun} is over {MAX_CHARACTERS:,} characters."
            raise Unreadable(message, fix, self.source.place(0, 3))
        values, sizes = 0, dict[str | None, int]()
        open_collections: list[tuple[str | None, int]] = []
        for event in yaml.parse(self.text, yaml.CSafeLoader):
            values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if isinstance(event, yaml.CollectionStartEvent):
                open_collections.append((event.anchor, values))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, values_before = open_collections.pop()
                sizes[anchor] = values - values_before
            if len(open_collections) > MAX_DEPTH or values > MAX_VALUES:
                message = (
                    f"The {self._noun} is nested deeper than {MAX_DEPTH} levels, or its aliases "
                    f"expand to over {MAX_VALUES:,} values."
                )
                raise Unreadable(message, fix, self.source.place(self.offset(event.start_mark)))

    def _bad_yaml(self, error: yaml.YAMLError) -> Unreadable:
        source = self.source
        if isinstance(error, yaml.reader.ReaderError):
            before = self.text.encode()[: error.position].decode(errors="ignore")
            message = f"The {self._noun} holds a control character."
            return Unreadable(message, "Delete it.", source.place(self._start + len(before)))
        reason = getattr(error, "problem", None) or "it cannot be parsed"
        is_unclosed = "end of stream" in reason or "':'" in reason or "','" in reason
        mark = getattr(error, "context_mark" if is_unclosed else "problem_mark", None)
        start = self.offset(mark) if mark else 0
        line = source.text[source.text.rfind("\n", 0, start) + 1 :].partition("\n")[0]
        fix = "Put the whole value in double quotes, or write it on the next lines after `>-`."
        if line.lstrip(" ").startswith("\t"):
            reason, fix = "this line is indented with a tab", "Indent with spaces."
        elif "nesting" in reason:
            reason, fix = f"it is nested deeper than {MAX_DEPTH} levels", "Flatten it."
        elif "mapping values" in reason:
            reason = "a colon and a space inside a value start a new key"
        elif "':'" in reason:
            fix = "Write `key: value` with a space, or indent a line that continues a value."
        elif "another document" in reason:
            reason, fix = "a second document starts here", "Keep only one."
        message = f"The {self._noun} is not valid YAML: {reason}."
        return Unreadable(message, fix, source.place(start))
