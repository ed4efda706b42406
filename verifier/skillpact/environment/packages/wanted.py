"""Gathers the packages that a skill's commands need, from its contract and its files."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from skillpact.analysis.found import Found, Listed
from skillpact.analysis.installers import packages_named
from skillpact.analysis.package_files import PACKAGE_FILE, read_package_file, read_script_header
from skillpact.analysis.shell import parse
from skillpact.analysis.shell.inline import SHELLS, inline_script
from skillpact.analysis.traits import Traits
from skillpact.environment.packages.model import LockFile, WantedEnvironment, WantedPackage
from skillpact.environment.versions import as_npm_range, as_pypi_specifier
from skillpact.skill.contract import Argv, Contract
from skillpact.skill.files import Kind
from skillpact.skill.inline_metadata import read_inline_metadata
from skillpact.skill.loader import Skill
from skillpact.skill.source import Place, Problem, Source, Unreadable
from skillpact.skill.strict_json import Pointer

LAUNCHERS = ("uv", "uvx", "npx")

_RUNTIMES = {"pypi": ("python3", "python", "uv"), "npm": ("node", "npm", "npx")}
_USUAL_FOLDERS = ("", "scripts", "src", "server")  # a package file elsewhere is often a sample
_LOCKS = {
    "pyproject.toml": ("uv.lock",),
    "package.json": ("npm-shrinkwrap.json", "package-lock.json"),
}
_MAX_FILE_BYTES = 2**25
_IN_THE_SKILL = re.compile(r"^(\$\{?SKILL_DIR\}?|\.)/")


class WantedScript(NamedTuple):
    """A script with a PEP 723 header."""

    path: str
    environment: WantedEnvironment
    requires_python: str
    place: Place
    is_optional: bool


class Wanted:
    """What to install for one skill. `commands` are those that will be run, with their pointers."""

    def __init__(
        self,
        skill: Skill,
        contract: Contract,
        commands: Mapping[Argv, Pointer],
        programs: Collection[str],
    ) -> None:
        self._skill, self._programs = skill, programs
        self.shared: dict[str, list[WantedPackage]] = {"pypi": [], "npm": []}  # by all commands
        self.locks: dict[str, LockFile] = {}
        self.scripts: dict[str, WantedScript] = {}  # that uv may run
        self.beside: list[WantedPackage] = []  # of `uv run --with`
        self.tools: list[list[WantedPackage]] = []  # of each `uvx`
        self.npx: list[WantedPackage] = []
        self.tagged: dict[str, dict[str, str]] = {}  # by launcher: `name@latest`, and `name`
        self.is_uv_project = False
        self.doubts: list[Problem] = []
        self.folders = set(_USUAL_FOLDERS)  # of the skill, whose package files count
        self._script_at = cache(partial(read_script, skill))
        self._read_contract(contract)
        for argv, pointer in commands.items():
            for words in _simple_commands(argv):
                self._read_command(words, partial(contract.place, *pointer))
        if not set(LAUNCHERS).isdisjoint(programs):
            self._read_code()
        self._read_package_files()
        self.shared = {key: list(dict.fromkeys(each)) for key, each in self.shared.items()}

    @property
    def runtimes(self) -> list[str]:
        """The programs that the packages are for."""
        has_python = self.shared["pypi"] or "pypi" in self.locks or self.uses_uv
        return ["python3"] * bool(has_python) + ["node"] * bool(self.shared["npm"] or self.npx)

    @property
    def uses_uv(self) -> bool:
        return "uv" in self._programs or "uvx" in self._programs

    def _read_contract(self, contract: Contract) -> None:
        for each in contract.requirements.packages:
            if each.ecosystem in self.shared:
                is_npm, version = each.ecosystem == "npm", each.version or ""
                text = as_npm_range(version) if is_npm else each.name + as_pypi_specifier(version)
                place = contract.place(*each.at)
                self.shared[each.ecosystem].append(
                    WantedPackage(
                        each.ecosystem, each.name, text, place, each.is_optional, each.module
                    )
                )

    def _read_command(self, words: Sequence[str], place: Callable[[], Place]) -> None:
        names = [posixpath.basename(word) for word in words]
        if launcher := next((name for name in names if name in LAUNCHERS), None):
            named = packages_named(launcher, words[names.index(launcher) + 1 :])
            self._add_launched(named, place(), is_optional=False)
        for path in (_IN_THE_SKILL.sub("", word) for word in words):
            if self._skill.files.entries.get(path) is not Kind.FILE:
                continue
            self.folders.update(map(str, Path(path).parents[:-1]))
            if not (script := self._script_at(path)):
                continue
            if "uv" in self._programs:
                self.scripts[path] = script
            if not set(_RUNTIMES["pypi"][:2]).isdisjoint(names) or "uv" not in self._programs:
                self.shared["pypi"] += script.environment.packages

    def _read_code(self) -> None:
        """What a script starts may be on a path that no case takes, so it is optional."""
        from skillpact.analysis.reading import analyse

        analysis = analyse(self._skill)
        by_line: dict[Place, list[Listed]] = {}
        for each in analysis.found:
            if each.package and each.package.launcher and each.origin == "code":
                by_line.setdefault(Place(*each.place[:2]), []).append(each.package)
        for place, named in by_line.items():
            self._add_launched(named, place, is_optional=True)
        for path, users in analysis.used_by.items() if "uv" in self._programs else ():
            is_started_by_code = any(not user.endswith(".md") for user in users)
            if is_started_by_code and (script := read_script(self._skill, path, is_optional=True)):
                self.scripts.setdefault(path, script)

    def _add_launched(self, named: Iterable[Listed], place: Place, *, is_optional: bool) -> None:
        of_uvx: list[WantedPackage] = []
        for each in named:
            if each.launcher.partition(" ")[0] not in self._programs:
                continue
            package = _wanted(each, place, is_optional=is_optional)
            name, _, tag = each.text.rpartition("@")
            if name and re.fullmatch(r"[a-z]{2,}", tag):
                self.tagged.setdefault(each.launcher, {})[each.text] = name
            {"uv run": self.beside, "uvx": of_uvx, "npx": self.npx}[each.launcher].append(package)
        if of_uvx and of_uvx not in self.tools:
            self.tools.append(of_uvx)

    def _read_package_files(self) -> None:
        paths = (
            path
            for path in self._skill.files.entries
            if posixpath.dirname(path) in self.folders and PACKAGE_FILE.fullmatch(path)
        )
        for path in sorted(paths, key=lambda path: (path.count("/"), path)):
            folder, name = posixpath.split(path)
            ecosystem = "npm" if name == "package.json" else "pypi"
            if not (traits := self._parsed(path)):
                continue
            source = traits.source
            listed = [each for each in traits.found if each.package]
            is_run = not set(_RUNTIMES[ecosystem]).isdisjoint(self._programs)
            if not is_run and not any(each.target in self._programs for each in listed):
                continue
            self.shared[ecosystem] += self._needed(listed, source)
            self.is_uv_project |= name == "pyproject.toml"
            for lock_name in _LOCKS.get(name, ()):
                if lock := _source(self._skill, posixpath.join(folder, lock_name)):
                    own = {name: source.text} if ecosystem == "pypi" else {}
                    files = {lock_name: lock.text, **own}
                    self.locks.setdefault(ecosystem, LockFile(files, Place(lock.name)))

    def _parsed(self, path: str) -> Traits | None:
        with suppress(ValueError, RecursionError):
            if source := _source(self._skill, path):
                read_package_file(traits := Traits(source, path))
                return traits
        message = f"No package of {path} was installed, since it cannot be read."
        fix = "Make it a file in UTF-8 that parses, and no link."
        self.doubts.append(Problem(message, fix, Place(self._skill.shown(path))))
        return None

    def _needed(self, listed: list[Found], source: Source) -> Iterator[WantedPackage]:
        """A list of tools for development counts only where a command may run one of them."""
        is_for_development = bool(re.search(r"dev|test|docs?\b|lint", Path(source.name).name))
        runs_tools = "npx" in self._programs or "npm" in self._programs
        for each in listed:
            assert each.package
            is_extra = is_for_development or not each.is_certain
            is_npm = each.package.ecosystem == "npm"
            if not is_extra or each.target in self._programs or (is_npm and runs_tools):
                package = _wanted(each.package, each.place, is_optional=is_extra)
                hashes = "" if is_npm else _hashes_from(source, each.place.line)
                yield package._replace(text=package.text + hashes)


def read_script(skill: Skill, path: str, *, is_optional: bool = False) -> WantedScript | None:
    """None for a file that has no PEP 723 header."""
    is_python = path.endswith(".py") or "." not in posixpath.basename(path)
    source = _source(skill, path) if is_python else None
    if not source or not (header := read_inline_metadata(source.text)):
        return None
    read_script_header(traits := Traits(source, path))
    packages = tuple(_wanted(each.package, each.place) for each in traits.found if each.package)
    requires_python = ""
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        requires_python = str(tomllib.loads(header.text).get("requires-python", ""))
    lock = None
    if locked := _source(skill, f"{path}.lock"):
        files = {"script.py": source.text, "script.py.lock": locked.text}
        lock = LockFile(files, Place(locked.name))
    place = Place(source.name, header.line)
    return WantedScript(
        path, WantedEnvironment(packages, lock), requires_python, place, is_optional
    )


def _wanted(listed: Listed, place: Place, *, is_optional: bool = False) -> WantedPackage:
    if listed.ecosystem == "npm":
        name, _, text = listed.text[1:].partition("@")
        return WantedPackage("npm", listed.text[0] + name, text, place, is_optional)
    text = listed.text
    if listed.launcher:  # `name@1.0` is uvx's way to write a version
        text = re.sub(r"@(?=\d)", "==", text.removesuffix("@latest"))
    return WantedPackage("pypi", listed.name, text, place, is_optional)


def _hashes_from(source: Source, line: int) -> str:
    """The `--hash` options of the requirement that starts on this line."""
    whole = re.compile(r"(.*\\[ \t]*\n)*.*").match(source.text, source.offset(line))
    return "".join(
        f" {each}" for each in re.findall(r"--hash[= ]\w+:\w+", whole[0] if whole else "")
    )


def _simple_commands(argv: Argv) -> list[Sequence[str]]:
    script = inline_script(argv) if posixpath.basename(argv[0]) in SHELLS else None
    if script is None:
        return [argv]
    return [[word.text for word in command.words] for command in parse(script).commands]


def _source(skill: Skill, path: str) -> Source | None:
    """A link is not followed, since a stranger's could lead to one of the caller's secrets."""
    if skill.files.entries.get(path) is not Kind.FILE or path in skill.files.withheld:
        return None
    try:
        return Source.read(Path(skill.files.locate(path)), skill.shown(path), _MAX_FILE_BYTES)
    except Unreadable:
        return None
