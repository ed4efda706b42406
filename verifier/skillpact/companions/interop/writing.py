"""Writes a translation below a folder. A harness's settings are merged into the user's own.

A record beside them lists what each run added, so that a later run on the same skills can take
out what no longer holds, and nothing else.
"""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from skillpact.companions.interop.merging import Setting, SettingsFile
from skillpact.skill.source import Place, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument
from skillpact.support import atomic
from skillpact.support.errors import Refusal

RECORD_NAME = "skillpact-added.json"

# For a key's last part, the value that is at least as strict as any that we write.
_STRICTEST = {
    "approval_policy": '"never"',  # it lets no command out of the sandbox
    "approval_mode": '"prompt"',
    "sandbox_mode": '"read-only"',
    "network_access": "false",
    "exclude_slash_tmp": "true",
    "exclude_tmpdir_env_var": "true",
}
_PROFILE = ("default_permissions",)
_READ_ONLY = Setting(("sandbox_mode",), '"read-only"', is_item=False)


class Written(NamedTuple):
    """What writing did: the files that changed, and a line for each setting worth knowing of."""

    files: list[str]
    removed: list[str]  # of an earlier run
    kept: list[str]  # the user's, in place of one of ours
    conflicts: list[str]  # the user's too, and looser than the decisions


class _Run(NamedTuple):
    skills: list[str]  # their folders, from the output folder
    added: dict[str, list[Setting]]  # by file


def write_files(folder: Path, files: Mapping[str, str], *, replaces: bool) -> Written:
    """For a format that cannot be merged. A file that differs is refused, unless `replaces`."""
    contents = {_path(folder, name): text.encode() for name, text in files.items()}
    for path, content in () if replaces else contents.items():
        if os.path.lexists(path) and not _holds(path, content):
            raise Refusal(f"{path} exists. Name another folder, or give `--force` to replace it.")
    return Written(_store(contents), [], [], [])


def merge_files(
    folder: Path, files: Mapping[str, str], skills: Iterable[Path], *, replaces: bool
) -> Written:
    """`replaces` drops all that the files held before."""
    home = PurePosixPath(next(iter(files))).parent
    record = _path(folder, f"{home}/{RECORD_NAME}")
    run = _Run(
        sorted(Path(os.path.relpath(each, folder.resolve())).as_posix() for each in skills), {}
    )
    written, contents = Written([], [], [], []), {}
    try:
        runs = _read_record(record, home)
        others = [] if replaces else [each for each in runs if _is_apart(each, run, folder)]
        for name in dict.fromkeys([*files, *(name for each in runs for name in each.added)]):
            path = _path(folder, name)
            ours = {setting for each in runs for setting in each.added.get(name, ())}
            needed = {setting for each in others for setting in each.added.get(name, ())}
            text = Source(name, files.get(name, "").encode())
            if replaces or not os.path.lexists(path):
                content, run.added[name] = text.raw, SettingsFile(text).settings
            else:
                content, run.added[name] = _merge(path, text, ours, needed, written)
            if name in files or path.exists():
                contents[path] = content
    except Unreadable as error:
        raise Refusal(f"Nothing was written. {error.problem.located}") from None
    written.files.extend(_store(contents))
    _store({record: _render_record(sorted([*others, run], key=lambda each: each.skills))})
    return written


def _merge(
    path: Path, text: Source, ours: set[Setting], needed: set[Setting], written: Written
) -> tuple[bytes, list[Setting]]:
    """The file's new content, and those settings of `text` that are not the user's own."""
    source = Source.read(path, str(path))
    file, wanted = SettingsFile(source), SettingsFile(text)
    unwanted = ours - needed - set(wanted.settings)
    stale = [each for each in file.settings if each in unwanted]
    file.remove(stale)
    written.removed.extend(f"{path}: {each}" for each in stale)
    present, added = set(file.settings) - unwanted, []
    for setting in wanted.settings:
        if setting in present:
            added += [setting] * (setting in ours)
        elif rival := _overriding(file, wanted, setting) or file.rival_of(setting):
            lines = written.kept if _is_as_strict(rival, setting) else written.conflicts
            line = f"{path}: {rival}, which stays. Remove it to get the compiled setting."
            lines.extend([line] * (line not in lines))
        else:
            file.add(setting)
            added.append(setting)
    if not stale and present.issuperset(added):
        return source.raw, added
    file.add_empty_lists_of(wanted)
    content = file.render()
    if set(SettingsFile(Source(source.name, content)).settings) != present.union(added):
        fix = "Add the settings by hand: `--render` prints them."
        raise Unreadable(
            "Its layout cannot be kept with the settings added.", fix, Place(source.name)
        )
    return content, added


def _overriding(file: SettingsFile, wanted: SettingsFile, setting: Setting) -> Setting | None:
    """In Codex a profile wins over `sandbox_mode`. Ours may not, if that would open the sandbox."""
    if setting.keys == _READ_ONLY.keys:
        return file.rival_of(setting._replace(keys=_PROFILE))
    opens = setting.keys == _PROFILE and any(s.value == '":workspace"' for s in wanted.settings)
    return _READ_ONLY if opens and file.rival_of(_READ_ONLY) == _READ_ONLY else None


def _is_as_strict(rival: Setting, setting: Setting) -> bool:
    strictest = _STRICTEST.get(rival.keys[-1], '"deny"')
    return rival.keys == setting.keys and rival.value == strictest


def _is_apart(earlier: _Run, run: _Run, folder: Path) -> bool:
    """Whether an earlier run was on other skills, and they are still there."""
    is_there = any((folder / each).is_dir() for each in earlier.skills)
    return is_there and set(run.skills).isdisjoint(earlier.skills)


def _read_record(path: Path, home: PurePosixPath) -> list[_Run]:
    if not os.path.lexists(path):
        return []
    data = JsonDocument(Source.read(path, str(path))).data
    try:
        runs = [
            _Run(
                list(map(str, run["skills"])),
                {name: list(map(_setting, rows)) for name, rows in run["added"].items()},
            )
            for run in data["runs"]
        ]
        names = (PurePosixPath(name) for run in runs for name in run.added)
        if all(name.is_relative_to(home) and ".." not in name.parts for name in names):
            return runs
    except (AttributeError, KeyError, TypeError, ValueError):
        pass
    fix = "Remove it. The rules that it listed then count as your own."
    raise Unreadable("This is no record of `policy-compile`.", fix, Place(str(path)))


def _setting(row: Mapping[str, Any]) -> Setting:
    [kind] = row.keys() - {"keys"}
    keys = tuple(map(str, row["keys"]))
    return Setting(keys, json.dumps(row[kind], ensure_ascii=False), is_item=kind == "item")


def _render_record(runs: list[_Run]) -> bytes:
    def row(each: Setting) -> dict[str, object]:
        return {"keys": each.keys, "item" if each.is_item else "value": json.loads(each.value)}

    listed = [
        {"skills": skills, "added": {n: list(map(row, own)) for n, own in added.items() if own}}
        for skills, added in runs
    ]
    return json.dumps({"runs": listed}, indent=1, ensure_ascii=False).encode() + b"\n"


def _path(folder: Path, name: str) -> Path:
    path = folder / name.removeprefix("~/")
    parent = next(each for each in path.absolute().parents if os.path.lexists(each))
    if not parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(f"Cannot write {path}: something is in the way. Name another folder.")
    return path


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _store(contents: Mapping[Path, bytes]) -> list[str]:
    changed = [path for path, content in contents.items() if not _holds(path, content)]
    for path in changed:
        path.parent.mkdir(parents=True, exist_ok=True)
        atomic.replace(path, contents[path])
    return list(map(str, changed))
