"""Reads the paths that a folder's `plugin.json` and `marketplace.json` name."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skillpact.skill.plugins import MANIFEST_FOLDERS, upwards
from skillpact.skill.source import Place, Problem, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument, Pointer

_MARKETPLACE = ".claude-plugin/marketplace.json"
_PLUGIN = ".claude-plugin/plugin.json"
_PATH_KEYS = ("skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles")


class NamedPath(NamedTuple):
    """A path in a manifest, and where it leads."""

    text: str
    target: Path
    document: JsonDocument
    at: Pointer

    def place(self) -> Place:
        return self.document.place(self.at)._replace(pointer="")


class Plugin(NamedTuple):
    """Where one plugin has Claude Code look for skills."""

    folder: Path
    skills: list[NamedPath]
    loads_only_listed: bool = False  # otherwise they are added to those in `skills/`


class Manifests(NamedTuple):
    """What the manifests of one folder say."""

    paths: list[NamedPath]
    plugins: list[Plugin]  # none for a plugin below a marketplace, which may list more of it
    unreadable: list[Problem]
    place: Place | None = None  # of the list that decides what is loaded
    remote_names: frozenset[str] = frozenset()  # of the plugins that are fetched from elsewhere


def plugin_name(folder: str) -> str:
    """What its manifest calls it, or else the name of its folder."""
    root = Path(os.path.realpath(folder))
    documents = (_document(root, f"{each}/plugin.json", folder, []) for each in MANIFEST_FOLDERS)
    names = (each.data.get("name") for each in documents if each and isinstance(each.data, dict))
    return next((name for name in names if name and isinstance(name, str)), root.name)


def read_manifests(folder: str) -> Manifests:
    """Leaves out malformed entries, and paths that lead up and out of the folder."""
    root = Path(os.path.realpath(folder))
    names, unreadable = [f"{each}/plugin.json" for each in MANIFEST_FOLDERS], list[Problem]()
    own = {name: _document(root, name, folder, unreadable) for name in names}
    paths = [path for each in own.values() if each for path in _component_paths(each, (), root)]
    if marketplace := _document(root, _MARKETPLACE, folder, unreadable):
        listed = _read_marketplace(marketplace, root, folder)
        return listed._replace(paths=paths + listed.paths, unreadable=unreadable)
    manifest = own[_PLUGIN]
    if not manifest or any(os.path.exists(each / _MARKETPLACE) for each in upwards(root)):
        return Manifests(paths, [], unreadable)
    skills = _skills(list(_component_paths(manifest, (), root)))
    return Manifests(paths, [Plugin(root, skills)], unreadable, Place(manifest.source.name))


def _read_marketplace(document: JsonDocument, root: Path, shown: str) -> Manifests:
    paths, plugins, remote = list[NamedPath](), list[Plugin](), set[str]()
    entries = _member(document.data, "plugins")
    prefix = _member(_member(document.data, "metadata"), "pluginRoot")
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        text, at = _member(entry, "source"), ("plugins", index)
        if not isinstance(text, str):
            remote.add(str(_member(entry, "name")))
            continue
        is_bare = isinstance(prefix, str) and not text.startswith(".")
        if not (target := _inside(root, f"{prefix}/{text}" if is_bare else text)):
            continue
        paths.append(NamedPath(text, target, document, (*at, "source")))
        if os.path.isdir(target):
            folder = Path(os.path.realpath(target))
            listed = list(_component_paths(document, at, folder))
            manifest = _document(folder, _PLUGIN, f"{shown}/{text}", [])  # its own check reports it
            own = list(_component_paths(manifest, (), folder)) if manifest else []
            paths += listed
            is_narrowed = folder == root and bool(_skills(listed))
            plugins.append(Plugin(folder, _skills(listed + own), is_narrowed))
    place = document.place(("plugins",), of_key=True)._replace(pointer="")
    return Manifests(paths, plugins, [], place, frozenset(remote))


def _component_paths(document: JsonDocument, at: Pointer, folder: Path) -> Iterator[NamedPath]:
    for key in _PATH_KEYS:
        value = _member(document.value(at), key)
        for index, text in enumerate(value if isinstance(value, list) else [value]):
            is_path = isinstance(text, str) and not any(mark in text for mark in ":$*")
            if is_path and (target := _inside(folder, text)):
                pointer = (*at, key, index) if isinstance(value, list) else (*at, key)
                yield NamedPath(text, target, document, pointer)


def _skills(paths: list[NamedPath]) -> list[NamedPath]:
    return [each for each in paths if "skills" in each.at]


def _inside(folder: Path, text: str) -> Path | None:
    target = Path(os.path.normpath(folder / text))
    return target if "\0" not in text and target.is_relative_to(folder) else None


def _member(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _document(
    folder: Path, relative: str, shown: str, unreadable: list[Problem]
) -> JsonDocument | None:
    file, name = folder / relative, Path(shown, relative).as_posix()
    # Reports quote it, so a stranger's link must not lead to a file outside the checkout.
    if not os.path.isfile(file) or not any(
        Path(os.path.realpath(file)).is_relative_to(each) for each in (folder, *upwards(folder))
    ):
        return None
    try:
        return JsonDocument(Source.read(file, name))
    except Unreadable as error:
        unreadable.append(error.problem)
    except OSError as error:
        unreadable.append(Problem(f"{error.strerror}.", "Make it readable.", Place(name)))
    return None
