"""Reads what requirement files, pyproject.toml, package.json and PEP 723 headers list."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable

from skillpact.analysis.found import Listed
from skillpact.analysis.hooks import line_of, member, members, note_hook
from skillpact.analysis.installers import listed
from skillpact.analysis.marks import URL
from skillpact.analysis.traits import Traits
from skillpact.skill.inline_metadata import read_inline_metadata

PACKAGE_FILE = re.compile(r"(.*/)?([\w.-]*requirements[\w.-]*\.txt|pyproject\.toml|package\.json)")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")


def read_package_file(traits: Traits) -> None:
    """Raises ValueError or RecursionError for one that does not parse."""
    name, text = posixpath.basename(traits.path), traits.source.text
    if name == "package.json":
        _read_package_json(traits, json.loads(text))
    elif name == "pyproject.toml":
        project = member(tomllib.loads(text), "project")
        _note_python(traits, member(project, "dependencies"))
        traits.version = member(project, "version")
        for program, target in members(member(project, "scripts")):
            traits.console_scripts[program] = (
                f"{str(target).partition(':')[0].replace('.', '/')}.py"
            )
    else:
        for number, line in enumerate(text.split("\n"), 1):
            _note_requirement(
                traits, re.split(r"(?:^|\s)#|\s--hash", line)[0].strip(" \t\\"), number
            )


def read_script_header(traits: Traits) -> None:
    if "# /// script" in traits.source.text and (
        inline := read_inline_metadata(traits.source.text)
    ):
        _note_python(traits, list(inline.dependencies or ()), traits.source.offset(inline.line))
        traits.header_packages = [each.package for each in traits.found if each.package]


def _note_python(traits: Traits, requirements: object, start: int = 0) -> None:
    texts: Iterable[str] = map(str, requirements) if isinstance(requirements, list) else ()
    for text in texts:
        _note_requirement(traits, text, line_of(traits, text, start))


def _note_requirement(traits: Traits, text: str, line: int) -> None:
    if address := URL.search(text):  # another index, or a package from an address
        traits.reach(text[address.start() :], line, is_certain=False)
    if package := listed("pypi", text):
        traits.note_package(package, line)


def _read_package_json(traits: Traits, data: object) -> None:
    folder = posixpath.dirname(traits.path)
    traits.version = member(data, "version")
    for key in ("dependencies", "optionalDependencies", "devDependencies"):
        for name, version in members(member(data, key)):
            line, is_alias = line_of(traits, f'"{name}"'), str(version).startswith("npm:")
            own = Listed("npm", name, str(version), f"{name}@{version}")
            package = ((is_alias and listed("npm", version[4:])) or own)._replace(text=own.text)
            traits.add("package", package.name, line, package=package, is_certain=key[:3] == "dep")
            if URL.match(str(version)):
                traits.reach(version, line, is_certain=False)
    for name, command in members(member(data, "scripts")):
        if name in _INSTALL_SCRIPTS and isinstance(command, str):
            note_hook(traits, "its packages are installed", command, line_of(traits, f'"{name}"'))
    programs = member(data, "bin")
    if isinstance(programs, str):
        programs = {posixpath.basename(str(member(data, "name") or "")): programs}
    for name, file in members(programs):
        traits.console_scripts[name] = posixpath.join(folder, str(file))
