"""What a skill's package files say: its version, its packages and its console scripts."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from skillpact.analysis.scripts import own_files, read_leniently
from skillpact.skill.contract_writer import is_version
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import Unreadable

_PLAIN_CONSTRAINT = re.compile(r"((==|!=|>=|<=|>|<|~=)[0-9]+(\.[0-9]+)*,?)+")


class Listed(NamedTuple):
    ecosystem: str
    name: str
    version: str | None = None


class Project:
    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self.packages: list[Listed] = []
        self.console_scripts: dict[str, str] = {}  # each with the file that holds its code
        self._versions: dict[str, Any] = {}
        readers = {"package.json": self._read_package_json, "pyproject.toml": self._read_pyproject}
        for path in sorted(own_files(skill), key=lambda path: (path.count("/"), path)):
            folder, name = posixpath.split(path)
            if folder not in ("", "scripts", "src", "server"):
                continue
            if name == "requirements.txt":
                lines = self._parsed(path, str.splitlines) or ()
                self.packages += python_packages(line.partition(" #")[0] for line in lines)
            elif name in readers:
                readers[name](path)

    @property
    def version(self) -> str | None:
        md = self._skill.skill_md
        stated = (
            [_at(md.get("metadata"), "version"), md.get("version")]
            if isinstance(md, SkillMd)
            else []
        )
        found = [self._versions.get("package.json"), self._versions.get("pyproject.toml"), *stated]
        return next(filter(is_version, found), None)

    def _read_package_json(self, path: str) -> None:
        data, folder = self._parsed(path, json.loads), posixpath.dirname(path)
        self._versions[path] = _at(data, "version")
        self.packages += [Listed("npm", name) for name in _mapping(_at(data, "dependencies"))]
        programs = _at(data, "bin")
        if isinstance(programs, str):
            programs = {posixpath.basename(str(_at(data, "name") or self._skill.name)): programs}
        for name, file in _mapping(programs).items():
            self.console_scripts[name] = posixpath.join(folder, str(file))

    def _read_pyproject(self, path: str) -> None:
        project = _at(self._parsed(path, tomllib.loads), "project")
        self._versions[path] = _at(project, "version")
        if isinstance(listed := _at(project, "dependencies"), list):
            self.packages += python_packages(map(str, listed))
        for name, target in _mapping(_at(project, "scripts")).items():
            self.console_scripts[name] = f"{str(target).partition(':')[0].replace('.', '/')}.py"

    def _parsed(self, path: str, parse: Callable[[str], Any]) -> Any:
        """A package file is only a hint, so one that cannot be read is passed over."""
        try:
            return parse(read_leniently(self._skill, path))
        except (Unreadable, OSError, ValueError, RecursionError):
            return None


def python_packages(requirements: Iterable[str]) -> list[Listed]:
    """A constraint is kept if the format can state it."""
    found = []
    for text in requirements:
        from packaging.requirements import InvalidRequirement, Requirement  # a fifth of `init`

        try:
            parsed = Requirement(text.strip(" \t\\"))
        except InvalidRequirement:
            continue
        constraint = _PLAIN_CONSTRAINT.fullmatch(str(parsed.specifier))
        if not parsed.marker:
            found.append(Listed("pypi", parsed.name, constraint[0] if constraint else None))
    return found


def _at(value: Any, key: str) -> Any:
    return _mapping(value).get(key)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
