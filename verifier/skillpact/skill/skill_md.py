"""Reads SKILL.md: its YAML frontmatter, with positions, and where its body starts."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import yaml

from skillpact.skill.source import Place, Source, Unreadable
from skillpact.skill.yaml_block import YamlBlock

FILE_NAME = "SKILL.md"

_OPENING = re.compile(r"---[ \t]*\n")
_CLOSING = re.compile(r"^---.*\n?", re.MULTILINE)


class Field(NamedTuple):
    """One value of the frontmatter, and its position."""

    value: Any
    start: int
    end: int
    is_plain: bool  # written without quotes or a block indicator
    key_starts: Mapping[str, int]  # for a mapping, where each of its keys is


class SkillMd(NamedTuple):
    """A parsed SKILL.md."""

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
    """Parses SKILL.md. Raises Unreadable when there is no frontmatter that a harness could load."""
    block, body_start = frontmatter(source)
    with block.loader() as loader:
        return SkillMd(source, *_read_fields(block, loader), body_start)


def frontmatter(source: Source) -> tuple[YamlBlock, int]:
    """The block, and where the body starts."""
    opening = _OPENING.match(source.text)
    if not opening:
        raise _no_opening(source)
    closing = _CLOSING.search(source.text, opening.end())
    if not closing:
        fix = "Add a line with only --- after its last key."
        raise Unreadable("The frontmatter never ends.", fix, source.place(0, 3))
    return YamlBlock(source, "frontmatter", opening.end(), closing.start()), closing.end()


def _read_fields(
    block: YamlBlock, loader: yaml.CSafeLoader
) -> tuple[dict[str, Field], tuple[tuple[str, Place], ...]]:
    source = block.source
    root = loader.get_single_node()
    if root is None:
        return {}, ()
    if not isinstance(root, yaml.MappingNode):
        message = "The frontmatter is not a set of keys and values."
        fix = "Write one `key: value` on each line, with a space after the colon."
        raise Unreadable(message, fix, source.place(block.offset(root.start_mark)))
    written_keys = {id(key) for key, _ in root.value}
    loader.flatten_mapping(root)
    fields, seen, repeated = {}, set(), []
    for key, node in root.value:
        name = str(key.value)
        start, end = block.offset(node.start_mark), block.offset(node.end_mark)
        if id(key) in written_keys:
            if name in seen:
                key_start = block.offset(key.start_mark)
                repeated.append((name, source.place(key_start, key_start + len(name))))
            seen.add(name)
        try:
            value = loader.construct_document(node)
        except (ValueError, LookupError, AttributeError, OverflowError):  # the date 2026-13-45
            message = f"The value of `{name}` is not what its YAML type demands."
            raise Unreadable(message, "Put it in quotes.", source.place(start, end)) from None
        is_plain = isinstance(node, yaml.ScalarNode) and not node.style
        members = node.value if isinstance(node, yaml.MappingNode) else ()
        key_starts = {str(inner.value): block.offset(inner.start_mark) for inner, _ in members}
        fields[name] = Field(value, start, end, is_plain, key_starts)
    return fields, tuple(repeated)


def _no_opening(source: Source) -> Unreadable:
    if source.text.lstrip().startswith("---\n"):
        message = "Blank space comes before the frontmatter, so harnesses do not see it."
        return Unreadable(message, "Make --- the very first line.", source.place(0))
    fix = "Start the file with four lines: ---, `name: …`, `description: …` and --- again."
    return Unreadable("SKILL.md has no frontmatter.", fix, source.place(0))
