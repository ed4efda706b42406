"""YAML as a JSON document with positions, so that a schema can be held against it.

Values are those of YAML 1.2, where `no` and `2026-01-02` are text. PyYAML builds values by the
rules of 1.1, so they are built here from its nodes.
"""

import json
import re
from typing import Any

import yaml

from skillpact.skill.source import MAX_BYTES, Place, Unreadable
from skillpact.skill.strict_json import JsonDocument, Pointer, render
from skillpact.skill.yaml_block import MAX_DEPTH, YamlBlock
from skillpact.wording import show

_TEXT, _MERGE = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge"
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = ("true", "True", "TRUE", "false", "False", "FALSE")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,30}(e[-+][0-9]{1,2})?)?")


class YamlDocument(JsonDocument):
    def __init__(self, block: YamlBlock) -> None:
        """Raises Unreadable for YAML that is broken, too large or ambiguous."""
        self.source, self._block, self._characters = block.source, block, 0
        with block.loader() as loader:
            self._root = loader.get_single_node()
        self.data = self._value(self._root, depth=0) if self._root else {}

    def place(self, pointer: Pointer, *, of_key: bool = False) -> Place:
        if self._root is None:
            return self.source.place(0)
        key = value = self._root
        for step in pointer:
            if isinstance(value, yaml.MappingNode):
                found = next((pair for pair in value.value if pair[0].value == step), None)
            elif isinstance(value, yaml.SequenceNode) and isinstance(step, int):
                found = (value.value[step],) * 2
            else:
                found = None
            if not found:
                break
            key, value = found
        return self._block.place(key if of_key else value)._replace(pointer=render(pointer))

    def _value(self, node: yaml.Node, depth: int) -> Any:
        if depth > MAX_DEPTH or self._characters > MAX_BYTES:
            limits = f"{MAX_DEPTH} levels or {MAX_BYTES >> 20} MiB"
            message = f"With its aliases written out, this is over the limit of {limits}."
            raise Unreadable(message, "Do without the aliases.", self._block.place(node))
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
                raise Unreadable(message, "Write each key out as a word.", self._block.place(key))
            if key.value in members:
                message = f"The key {show(key.value)} appears twice."
                raise Unreadable(message, "Keep only one.", self._block.place(key))
            self._characters += len(key.value)
            members[key.value] = self._value(value, depth)
        return members


def _scalar(node: yaml.Node) -> Any:
    text: str = node.value
    if node.tag == _TEXT:
        return text
    if text in _NULLS:
        return None
    return json.loads(text.lower()) if text in _BOOLEANS or _NUMBER.fullmatch(text) else text
