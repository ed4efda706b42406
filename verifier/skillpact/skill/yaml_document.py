"""YAML as a JSON document with positions, so that a schema can be held against it.

Values are those of YAML 1.2, where `no` and `2026-01-02` are text. PyYAML builds values by the
rules of 1.1, so they are built here from its nodes.
"""

import json
import re
from typing import Any

import yaml

from skillpact.skill.source import Place, Unreadable
from skillpact.skill.strict_json import JsonDocument, Pointer, render
from skillpact.skill.yaml_block import YamlBlock
from skillpact.support.wording import show

_TEXT, _MERGE = "tag:yaml.org,2002:str", "tag:yaml.org,2002:merge"
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = ("true", "True", "TRUE", "false", "False", "FALSE")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,30}(e[-+][0-9]{1,2})?)?")


class YamlDocument(JsonDocument):
    """Parsed YAML that can tell where each value is."""

    def __init__(self, block: YamlBlock) -> None:
        """Raises Unreadable for YAML that is broken, too large or ambiguous."""
        self.source, self._block = block.source, block
        with block.loader() as loader:
            self._root = loader.get_single_node()
        self.data = self._value(self._root) if self._root else {}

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

    def _value(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node)
        return _scalar(node)

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        members = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == _MERGE:
                message = "Readers of this format disagree on what such a key means."
                raise Unreadable(message, "Write each key out as a word.", self._block.place(key))
            if key.value in members:
                message = f"The key {show(key.value)} appears twice."
                raise Unreadable(message, "Keep only one.", self._block.place(key))
            members[key.value] = self._value(value)
        return members


def _scalar(node: yaml.Node) -> Any:
    text: str = node.value
    if node.tag == _TEXT:
        return text
    if text in _NULLS:
        return None
    return json.loads(text.lower()) if text in _BOOLEANS or _NUMBER.fullmatch(text) else text
