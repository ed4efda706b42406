"""Changes a settings file one value at a time, and leaves the rest as its owner wrote it."""

import json
import re
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple

from skillpact.skill.source import Place, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument

_LINES = "lines"  # the one key of a file that is neither JSON nor TOML


class Setting(NamedTuple):
    """One value, or one item of a list, and the keys that lead to it."""

    keys: tuple[str, ...]
    value: str  # as JSON, so that settings can be compared and stored
    is_item: bool

    def __str__(self) -> str:
        return f"{'.'.join(self.keys)} {'holds' if self.is_item else 'is'} {self.value}"


class SettingsFile:
    """A JSON, TOML or line-by-line file. TOML keeps its comments, and JSON its indentation."""

    def __init__(self, source: Source) -> None:
        """Raises Unreadable."""
        self._source, self._kind = source, source.name.rpartition(".")[2]
        self._data = self._parse()
        self.settings = list(_settings_of(_unwrapped(self._data)))  # as it was read

    def rival_of(self, setting: Setting) -> Setting | None:
        """The file's value that stands where `setting` would."""
        value: Any = self._data
        for depth, key in enumerate(setting.keys):
            if not isinstance(value, Mapping):
                return Setting(setting.keys[:depth], _as_json(value), is_item=False)
            if key not in value:
                return None
            value = value[key]
        fits = setting.is_item and isinstance(value, list)
        return None if fits else Setting(setting.keys, _as_json(value), is_item=False)

    def add(self, setting: Setting) -> None:
        """Adds a setting that has no rival."""
        *path, key = setting.keys
        table, value = self._data, json.loads(setting.value)
        for depth, step in enumerate(path):
            if step not in table:
                value = [value] if setting.is_item else value
                for inner in reversed(setting.keys[depth + 1 :]):
                    value = {inner: value}
                table[step] = value
                return
            table = table[step]
        if setting.is_item and key in table:
            table[key].append(value)
        else:
            table[key] = [value] if setting.is_item else value

    def remove(self, settings: list[Setting]) -> None:
        """Removes settings that the file has, and the tables that they leave empty."""
        by_keys: dict[tuple[str, ...], set[str]] = {}
        for setting in settings:
            by_keys.setdefault(setting.keys, set()).add(setting.value)
        for keys, values in by_keys.items():
            _remove(self._data, keys, values)

    def add_empty_lists_of(self, other: "SettingsFile") -> None:
        """Cursor wants each of its lists, even with no item."""
        for name, table in other._data.items() if self._kind == "json" else ():
            if isinstance(own := self._data.get(name), dict):
                own |= {key: [] for key, value in table.items() if value == [] and key not in own}

    def render(self) -> bytes:
        source = self._source
        if self._kind == "json":
            indent = re.search(r"(?m)^[ \t]+", source.text)
            text = json.dumps(self._data, indent=indent[0] if indent else 2, ensure_ascii=False)
        elif self._kind == "toml":
            import tomlkit

            text = tomlkit.dumps(self._data)
        else:
            text = "\n".join(self._data.get(_LINES, ()))
        text = text.rstrip("\n") + "\n" if text.strip() else ""
        text = text.replace("\n", "\r\n") if b"\r\n" in source.raw else text
        return text.encode("utf-8-sig" if source.has_bom else "utf-8")

    def _parse(self) -> MutableMapping[str, Any]:
        source = self._source
        if self._kind == "toml":
            import tomlkit

            try:
                return tomlkit.parse(source.text)
            except (tomlkit.exceptions.TOMLKitError, RecursionError) as error:
                place = Place(source.name, getattr(error, "line", 1), getattr(error, "col", 0) + 1)
                message = f"This is not TOML. {str(error).partition(' at line')[0].rstrip('.')}."
                raise Unreadable(message, "Correct it.", place) from None
        if self._kind != "json":
            return {_LINES: source.text.removesuffix("\n").split("\n") if source.text else []}
        data = JsonDocument(source).data if source.text.strip() else {}
        if not isinstance(data, dict):
            raise Unreadable("This is no JSON object.", "Start it with {.", Place(source.name))
        return data


def _unwrapped(value: Any) -> Any:
    return value.unwrap() if hasattr(value, "unwrap") else value


def _as_json(value: Any) -> str:
    return json.dumps(_unwrapped(value), ensure_ascii=False, default=str)


def _settings_of(table: Mapping[str, Any], at: tuple[str, ...] = ()) -> Iterator[Setting]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _settings_of(value, (*at, key))
        elif isinstance(value, list):
            yield from (Setting((*at, key), _as_json(item), is_item=True) for item in value)
        else:
            yield Setting((*at, key), _as_json(value), is_item=False)


def _remove(table: Any, keys: tuple[str, ...], values: set[str]) -> None:
    key, member = keys[0], table[keys[0]]
    if keys[1:]:
        _remove(member, keys[1:], values)
        is_left = bool(table[key])
    elif isinstance(member, list):
        for index in reversed([n for n, item in enumerate(member) if _as_json(item) in values]):
            del member[index]
        is_left = bool(member)
    else:
        is_left = False
    if not is_left:
        del table[key]
