"""YAML frontmatter as a JSON document with positions, and a JSON value as YAML.

Both formats that live in frontmatter use YAML 1.2, where `no` and `2026-01-02` are text. PyYAML
builds values by the rules of 1.1, so they are built here from its nodes.
"""

import json
import re
from typing import Any

import yaml

from skillpact.skill.skill_md import read_skill_md
from skillpact.skill.source import MAX_BYTES, Place, Source, Unreadable
from skillpact.skill.strict_json import MAX_DEPTH, JsonDocument, Pointer, render
from skillpact.wording import show

_TEXT, _MERGE = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge"
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = ("true", "True", "TRUE", "false", "False", "FALSE")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,30}(e[-+][0-9]{1,2})?)?")
_DOCUMENT_START = re.compile(r"\A((?:[ \t]*(?:#.*)?\n)*)---(?=\s)")
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")


class Frontmatter(JsonDocument):
    def __init__(self, source: Source) -> None:
        """Raises Unreadable for frontmatter that is broken, too large or ambiguous."""
        self.source = source
        closing = source.text.rfind("\n---", 0, read_skill_md(source).body_start)
        root: Any = yaml.compose(source.text[: closing + 1], yaml.CSafeLoader)
        self._root = root
        self._characters = 0
        self.data = self._value(self._root, depth=0) or {}

    def place(self, pointer: Pointer, *, of_key: bool = False) -> Place:
        key = value = self._root
        for step in pointer:
            if isinstance(value, yaml.MappingNode):
                found = next((pair for pair in value.value if pair[0].value == step), None)
            else:
                found = (value.value[step],) * 2 if isinstance(step, int) else None
            if not found:
                break
            key, value = found
        return self._place_of(key if of_key else value)._replace(pointer=render(pointer))

    def _place_of(self, node: yaml.Node) -> Place:
        marks = (node.start_mark, node.end_mark)
        start, end = (self.source.offset(mark.line + 1, mark.column + 1) for mark in marks)
        return self.source.place(start, end)

    def _value(self, node: yaml.Node, depth: int) -> Any:
        if depth > MAX_DEPTH or self._characters > MAX_BYTES:
            limits = f"{MAX_DEPTH} levels or {MAX_BYTES >> 20} MiB"
            message = f"With its aliases written out, this is over the limit of {limits}."
            raise Unreadable(message, "Do without the aliases.", self._place_of(node))
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        self._characters += len(node.value)
        return _scalar(node)

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        members = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == _MERGE:
                message = "Readers of this format disagree on what such a key means."
                raise Unreadable(message, "Write each key out as a word.", self._place_of(key))
            if key.value in members:
                message = f"The key {show(key.value)} appears twice."
                raise Unreadable(message, "Keep only one.", self._place_of(key))
            self._characters += len(key.value)
            members[key.value] = self._value(value, depth)
        return members


class BareYaml(Source):
    """A YAML file as though it were frontmatter. Places still count the file's own lines."""

    def __init__(self, file: Source) -> None:
        text = _DOCUMENT_START.sub(r"\1", file.text)
        super().__init__(file.name, f"---\n{text}\n---\n".encode())

    def place(self, start: int, end: int = 0, pointer: str = "") -> Place:
        place = super().place(start, end, pointer)
        return place._replace(line=max(1, place.line - 1))


def _scalar(node: yaml.Node) -> Any:
    text: str = node.value
    if node.tag == _TEXT:
        return text
    if text in _NULLS:
        return None
    return json.loads(text.lower()) if text in _BOOLEANS or _NUMBER.fullmatch(text) else text


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Only a word goes without quotes: other text may be a number in some version of YAML."""
        return self.represent_scalar(_TEXT, text, None if _WORD.fullmatch(text) else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)
