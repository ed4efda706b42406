"""YAML in a part of a file: its limits, its positions, and words for its syntax errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import yaml

from skillpact.skill.source import MAX_BYTES, Place, Source, Unreadable

MAX_CHARACTERS = 256 * 1024
MAX_DEPTH = 64
MAX_VALUES = 100_000  # with aliases expanded
_LONGEST_INTEGER = 1000

# As indentation or after a key, it glues two lines together, and the error shows on the second.
_NO_BREAK_SPACE = re.compile(r"^ *([\w-]+:|-)?\xa0", re.MULTILINE)


class _Size(NamedTuple):
    values: int = 0
    characters: int = 0
    depth: int = 0


class _Loader(yaml.CSafeLoader):
    def short_integer(self, node: yaml.ScalarNode) -> int:
        """Python limits decimal digits only, and later fails to print a long 0x… or 1:2:3."""
        if len(node.value) > _LONGEST_INTEGER:
            raise ValueError
        return self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.short_integer)


class YamlBlock:
    """A stretch of YAML within a file."""

    def __init__(self, source: Source, noun: str, start: int = 0, end: int | None = None) -> None:
        """`noun` is what messages call the block."""
        self.source, self.text = source, source.text[start:end]
        self._noun, self._start = noun, start

    def offset(self, mark: Any) -> int:
        """Not by the mark's line, since YAML also ends one at U+0085, U+2028 and U+2029."""
        uncounted = self.text.startswith("\ufeff")
        return self._start + min(int(mark.index) + uncounted, len(self.text))

    def place(self, node: yaml.Node) -> Place:
        return self.source.place(self.offset(node.start_mark), self.offset(node.end_mark))

    @contextmanager
    def loader(self) -> Iterator[yaml.CSafeLoader]:
        """Raises Unreadable for a block that is over a limit, or that the loader fails on."""
        try:
            self._enforce_limits()
            yield _Loader(self.text)
        except yaml.YAMLError as error:
            raise self._bad_yaml(error) from None

    def _enforce_limits(self) -> None:
        """Runs before the loader, which recurses on depth and expands merged aliases."""
        fix = f"Move data out of the {self._noun}, into a file of its own."
        if len(self.text) > MAX_CHARACTERS:
            message = f"The {self._noun} is over {MAX_CHARACTERS:,} characters."
            raise Unreadable(message, fix, self.source.place(0, 3))
        for event, size in _expanded_sizes(self.text):
            if size.depth > MAX_DEPTH:
                fault = f"is nested deeper than {MAX_DEPTH} levels"
            elif size.values > MAX_VALUES or size.characters > MAX_BYTES:
                fault = f"holds over {MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            else:
                continue
            how = " with its aliases written out" * isinstance(event, yaml.AliasEvent)
            place = self.source.place(self.offset(event.start_mark))
            raise Unreadable(f"The {self._noun} {fault}{how}.", fix, place)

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
        line_start = source.text.rfind("\n", 0, start) + 1
        previous_line = source.text.rfind("\n", 0, max(line_start - 1, 0)) + 1
        line = source.text[line_start:].partition("\n")[0]
        fix = "Put the whole value in double quotes, or write it on the next lines after `>-`."
        if line.lstrip(" ").startswith("\t"):
            reason, fix = "this line is indented with a tab", "Indent with spaces."
        elif space := _NO_BREAK_SPACE.search(source.text, previous_line, line_start + len(line)):
            reason, fix = "this is a no-break space (U+00A0)", "Use a plain space."
            start = space.end() - 1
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


def _expanded_sizes(text: str) -> Iterator[tuple[yaml.Event, _Size]]:
    """Each event with the size so far and the depth that it reaches, were aliases written out."""
    values = characters = 0
    anchored: dict[str | None, _Size] = {}
    opened: list[tuple[str | None, _Size]] = []
    deepest = [0]  # within the document, and within each open collection
    for event in yaml.parse(text, yaml.CSafeLoader):
        added = _Size()
        if isinstance(event, yaml.AliasEvent):
            added = anchored.get(event.anchor, added)
        elif isinstance(event, yaml.ScalarEvent):
            added = anchored[event.anchor] = _Size(1, len(event.value))
        elif isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = _Size(depth=MAX_DEPTH)  # an alias to it from within never ends
            opened.append((event.anchor, _Size(values, characters)))
            deepest.append(len(opened))
            added = _Size(1)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            added = _Size(depth=deepest.pop() - len(opened))
            anchored[anchor] = _Size(
                values - before.values, characters - before.characters, added.depth
            )
        values, characters = values + added.values, characters + added.characters
        deepest[-1] = max(deepest[-1], len(opened) + added.depth)
        yield event, _Size(values, characters, deepest[-1])
