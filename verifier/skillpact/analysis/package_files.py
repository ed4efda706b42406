"""Reads what requirement files, pyproject.toml, package.json and PEP 723 headers list."""

import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterable

from skillpact.analysis.found import Listed
from skillpact.analysis.hooks import line_of, member, members, note_hook
from skillpact.analysis.installers import listed
from skillpact.analysis.marks import URL
from skillpact.analysis.traits import InnerCode, Traits
from skillpact.skill.inline_metadata import read_inline_metadata

PACKAGE_FILE = re.compile(
    r"(.*/)?([\w.-]*requirements/?[\w.-]*\.txt|pyproject\.toml|package\.json|\.npmrc)"
)
_TASK = re.compile(r"\b(?:npm|pnpm|yarn|bun) (?:run )?([\w:.-]+)")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")


def read_package_file(traits: Traits, others: Iterable[str] = ()) -> None:
    """`others` are texts that may run its tasks. Raises ValueError or RecursionError."""
    name, text = posixpath.basename(traits.path), traits.source.text
    if name == "package.json":
        _read_package_json(traits, json.loads(text), {t for o in others for t in _TASK.findall(o)})
    elif name == ".npmrc":
        _note_indexes(traits, text)
    elif name == "pyproject.toml":
        data = tomllib.loads(text)
        project = member(data, "project")
        _note_indexes(traits, json.dumps(member(member(data, "tool"), "uv"), default=str))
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


def _note_indexes(traits: Traits, settings: str) -> None:
    for address in re.findall(rf"{URL.pattern}[^\s\"]+", settings):
        traits.reach(address, line_of(traits, address), is_certain=False)


def _note_requirement(traits: Traits, text: str, line: int) -> None:
    if address := URL.search(text):  # another index, or a package from an address
        traits.reach(text[address.start() :], line, is_certain=False)
    if package := listed("pypi", text):
        traits.note_package(package, line)


def _read_package_json(traits: Traits, data: object, tasks: Collection[str]) -> None:
    folder = posixpath.dirname(traits.path)
    traits.version = member(data, "version")
    for key in ("dependencies", "optionalDependencies", "devDependencies"):
        for name, version in members(member(data, key)):
            line, is_alias = line_of(traits, f'"{name}"'), str(version).startswith("npm:")
            own = Listed("npm", name, str(version), f"{name}@{version}")
            package = ((is_alias and listed("npm", version[4:])) or own)._replace(text=own.text)
            is_certain = key == "dependencies"
            traits.add("package", package.name, line, package=package, is_certain=is_certain)
            if URL.match(str(version)):
                traits.reach(version, line, is_certain=False)
    for name, command in members(member(data, "scripts")):
        line = line_of(traits, f'"{name}"')
        if name in _INSTALL_SCRIPTS:
            note_hook(traits, "its packages are installed", str(command), line)
        elif name in tasks or re.sub("^(pre|post)", "", name) in tasks:
            traits.inner_code.append(InnerCode("shell", str(command), line, False, "instructions"))
    programs = member(data, "bin")
    if isinstance(programs, str):
        programs = {posixpath.basename(str(member(data, "name") or "")): programs}
    for name, file in members(programs):
        traits.console_scripts[name] = posixpath.join(folder, str(file))
