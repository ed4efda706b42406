"""Reads SKILL.md: its YAML frontmatter, with positions, and where its body starts."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import yaml

from skillpact.skill.source import Place, Source, Unreadable

FILE_NAME = "SKILL.md"
MAX_FRONTMATTER_CHARACTERS = 256 * 1024
MAX_DEPTH = 64
MAX_VALUES = 100_000  # with aliases expanded

_OPENING = re.compile(r"---[ \t]*\n")
_CLOSING = re.compile(r"^---.*\n?", re.MULTILINE)


class Field(NamedTuple):
    value: Any
    start: int
    end: int
    is_plain: bool  # written without quotes or a block indicator
    key_starts: Mapping[str, int]  # for a mapping, where each of its keys is


class SkillMd(NamedTuple):
    source: Source
    fields: Mapping[str, Field]
    repeated_keys: tuple[tuple[str, Place], ...]
    body_start: int

    def get(self, key: str) -> Any:
        return self.fields[key].value if key in self.fields else None

    def place(self, key: str) -> Place:
        field = self.fields.get(key)
        return self.source.place(field.start, field.end) if field else self.source.place(0, 3)


def read_skill_md(source: Source) -> SkillMd:
    """Raises Unreadable when there is no frontmatter that a harness could load."""
    opening = _OPENING.match(source.text)
    if not opening:
        raise _no_opening(source)
    closing = _CLOSING.search(source.text, opening.end())
    if not closing:
        fix = "Add a line with only --- after its last key."
        raise Unreadable("The frontmatter never ends.", fix, source.place(0, 3))
    block = source.text[opening.end() : closing.start()]
    try:
        _enforce_limits(block, source)
        fields, repeated_keys = _read_fields(block, source)
    except yaml.YAMLError as error:
        raise _bad_yaml(error, block, source) from None
    return SkillMd(source, fields, repeated_keys, closing.end())


def _offset(source: Source, mark: Any) -> int:
    return source.offset(mark.line + 2, mark.column + 1)  # the block starts on line 2


def _read_fields(
    block: str, source: Source
) -> tuple[dict[str, Field], tuple[tuple[str, Place], ...]]:
    loader = yaml.CSafeLoader(block)
    root = loader.get_single_node()
    if root is None:
        return {}, ()
    if not isinstance(root, yaml.MappingNode):
        message = "The frontmatter is not a set of keys and values."
        fix = "Write one `key: value` on each line, with a space after the colon."
        raise Unreadable(message, fix, source.place(_offset(source, root.start_mark)))
    written_keys = {id(key) for key, _ in root.value}
    loader.flatten_mapping(root)
    fields, seen, repeated = {}, set(), []
    for key, node in root.value:
        name = str(key.value)
        start, end = _offset(source, node.start_mark), _offset(source, node.end_mark)
        if id(key) in written_keys:
            if name in seen:
                key_start = _offset(source, key.start_mark)
                repeated.append((name, source.place(key_start, key_start + len(name))))
            seen.add(name)
        try:
            value = loader.construct_document(node)
        except (ValueError, LookupError, AttributeError):  # such as the date 2026-13-45
            message = f"The value of `{name}` is not what its YAML type demands."
            raise Unreadable(message, "Put it in quotes.", source.place(start, end)) from None
        is_plain = isinstance(node, yaml.ScalarNode) and not node.style
        members = node.value if isinstance(node, yaml.MappingNode) else ()
        key_starts = {str(inner.value): _offset(source, inner.start_mark) for inner, _ in members}
        fields[name] = Field(value, start, end, is_plain, key_starts)
    return fields, tuple(repeated)


def _enforce_limits(block: str, source: Source) -> None:
    """Runs before the loader, which recurses on depth and expands merged aliases."""
    fix = "Move data out of the frontmatter, into a file of its own."
    if len(block) > MAX_FRONTMATTER_CHARACTERS:
        message = f"The frontmatter is over {MAX_FRONTMATTER_CHARACTERS:,} characters."
        raise Unreadable(message, fix, source.place(0, 3))
    values, sizes = 0, dict[str | None, int]()
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(block, yaml.CSafeLoader):
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            sizes[anchor] = values - values_before
        if len(open_collections) > MAX_DEPTH or values > MAX_VALUES:
            message = (
                f"The frontmatter is nested deeper than {MAX_DEPTH} levels, or its aliases "
                f"expand to over {MAX_VALUES:,} values."
            )
            raise Unreadable(message, fix, source.place(_offset(source, event.start_mark)))


def _no_opening(source: Source) -> Unreadable:
    if source.text.lstrip().startswith("---\n"):
        message = "Blank space comes before the frontmatter, so harnesses do not see it."
        return Unreadable(message, "Make --- the very first line.", source.place(0))
    fix = "Start the file with four lines: ---, `name: …`, `description: …` and --- again."
    return Unreadable("SKILL.md has no frontmatter.", fix, source.place(0))


def _bad_yaml(error: yaml.YAMLError, block: str, source: Source) -> Unreadable:
    if isinstance(error, yaml.reader.ReaderError):
        before = block.encode()[: error.position].decode(errors="ignore")
        message = "The frontmatter holds a control character."
        return Unreadable(message, "Delete it.", source.place(source.offset(2) + len(before)))
    reason = getattr(error, "problem", None) or "it cannot be parsed"
    is_unclosed = "end of stream" in reason or "':'" in reason or "','" in reason
    mark = getattr(error, "context_mark" if is_unclosed else "problem_mark", None)
    start = _offset(source, mark) if mark else 0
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
    return Unreadable(f"The frontmatter is not valid YAML: {reason}.", fix, source.place(start))
