"""Finds a skill's code, and tells the programs in it from their helpers and tests."""

import codecs
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from skillpact.analysis.python_code import survey_python
from skillpact.analysis.shell_code import survey_shell
from skillpact.analysis.traits import HOLE, Traits
from skillpact.skill import skill_md
from skillpact.skill.contract import Argv
from skillpact.skill.files import Kind, path_fault
from skillpact.skill.inline_metadata import InlineMetadata, read_inline_metadata
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import Unreadable, read_bytes
from skillpact.support.posix_paths import parents
from skillpact.support.shebang import interpreter_of

MAX_SCRIPT_BYTES = 2**20

_INTERPRETERS = {
    ".py": "python3",
    **dict.fromkeys((".sh", ".bash"), "bash"),
    ".zsh": "zsh",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts"), "node"),
}
_LANGUAGES = {
    "python": re.compile(r"python[0-9.]*|uv"),
    "shell": re.compile(r"(ba|da|z)?sh"),
    "node": re.compile(r"node|bun|deno|tsx|ts-node|npx"),
}
_NOT_OURS = re.compile(r"(^|/)(\.[^/]+|node_modules|venv|site-packages|__pycache__|vendor)/")
_TESTS = re.compile(
    r"(^|/)(tests?|__tests__|evals|fixtures)/|(^|/)(test[_-][^/]*|conftest\.py|tests?\.\w+)$"
    r"|[._-](test|spec)\.\w+$"
)
_NEVER_RUN = re.compile(r"(^|/)(setup|__init__)\.py$|\.(config|min|d)\.[cm]?[jt]s$")
_MATERIAL = re.compile(r"(^|/)(assets|templates?|examples?|samples?|references?|docs|static)/")


class CodeFile(NamedTuple):
    path: str
    interpreter: str
    traits: Traits
    inline: InlineMetadata | None

    @property
    def cli(self) -> Argv:
        launcher = {"uv": ("uv", "run"), "deno": ("deno", "run"), "npx": ("npx", "tsx")}
        return (*launcher.get(self.interpreter, [self.interpreter]), f"$SKILL_DIR/{self.path}")


class Code:
    def __init__(self, skill: Skill) -> None:
        self._skill = skill
        self.scripts = {each.path: each for each in map(self._read, _candidates(skill)) if each}
        self._by_name: dict[str, list[str]] = {}
        for path in self.scripts:
            self._by_name.setdefault(posixpath.basename(path), []).append(path)
        self._includes = self._links("includes")
        self._calls = self._links("calls")
        names = {step for path in self.scripts for step in path.removesuffix(".py").split("/")}
        self.own_modules = frozenset(names)

    def programs(self) -> list[CodeFile]:
        included = {other for others in self._includes.values() for other in others}
        return [
            script
            for script in self.scripts.values()
            if script.traits.is_program
            or (script.traits.is_program is None and script.path not in included)
            if self.is_for_use(script) and not _NEVER_RUN.search(script.path)
        ]

    def is_for_use(self, script: CodeFile) -> bool:
        """An example or a template is not, unless the instructions say to run it."""
        if not _MATERIAL.search(script.path):
            return True
        md, to_run = (
            self._skill.skill_md,
            rf"\b(python3?|node|bash|sh|run) +\S{{0,99}}{re.escape(script.path)}",
        )
        return isinstance(md, SkillMd) and bool(re.search(to_run, md.source.text))

    def with_helpers(self, script: CodeFile) -> list[CodeFile]:
        """The script, and all the skill's code that it includes or starts."""
        found = [script.path]
        for path in found:
            found += sorted({*self._includes[path], *self._calls[path]}.difference(found))
        return [self.scripts[path] for path in found]

    def locate(self, mention: str, beside: str = "") -> str | None:
        """The file that a path, or the known end of one, most probably means."""
        end = posixpath.normpath(mention.rpartition(HOLE)[2].lstrip("/") or ".")
        if (direct := posixpath.normpath(posixpath.join(beside, end))) in self.scripts:
            return direct
        tail = re.sub(r"^(\.\./|__\w+__/)+", "", end)
        alike = self._by_name.get(posixpath.basename(tail), ())
        matches = [path for path in alike if f"/{path}".endswith(f"/{tail}")]
        above = set(parents(f"{beside}/"))
        return max(matches, key=lambda path: len(above.intersection(parents(path))), default=None)

    def _links(self, kind: str) -> Mapping[str, set[str]]:
        def located(script: CodeFile, mentions: Iterable[str]) -> set[str]:
            found = (self.locate(each, posixpath.dirname(script.path)) for each in mentions)
            return {path for path in found if path and path != script.path}

        return {p: located(each, getattr(each.traits, kind)) for p, each in self.scripts.items()}

    def _read(self, path: str) -> CodeFile | None:
        file, extension = self._skill.files.locate(path), posixpath.splitext(path)[1]
        named = posixpath.basename(interpreter_of(file) or "")
        interpreter = named if _language_of(named) else _INTERPRETERS.get(extension, "")
        if not (language := _language_of(interpreter)):
            return None
        try:
            text = read_leniently(self._skill, path)
        except (Unreadable, OSError):  # such as a bundle: it is there, and may do anything
            traits = Traits()
            traits.is_understood = False
            return CodeFile(path, interpreter, traits, None)
        if language == "python":
            inline = read_inline_metadata(text)
            return CodeFile(path, "uv" if named == "uv" else "python3", survey_python(text), inline)
        if language == "shell":
            return CodeFile(path, interpreter, survey_shell(text), None)
        from skillpact.analysis.node_code import survey_node

        return CodeFile(path, interpreter, survey_node(text), None)


def read_leniently(skill: Skill, path: str) -> str:
    """A Latin-1 comment must not hide a script, and `pip freeze >` in PowerShell writes UTF-16."""
    raw = read_bytes(skill.folder / path, path, MAX_SCRIPT_BYTES)
    encoding = "utf-16" if raw.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
    return re.sub(r"\r\n?", "\n", raw.decode(encoding, errors="replace"))


def own_files(skill: Skill) -> Iterator[str]:
    """Without tests, installed packages, and the skills that this one only holds."""
    entries = skill.files.entries
    for path, kind in entries.items():
        if kind is not Kind.FILE or _NOT_OURS.search(path) or _TESTS.search(path):
            continue
        is_nested = any(f"{folder}/{skill_md.FILE_NAME}" in entries for folder in parents(path))
        if not is_nested and not path_fault(path):
            yield path


def _candidates(skill: Skill) -> list[str]:
    return sorted(p for p in own_files(skill) if posixpath.splitext(p)[1] in ("", *_INTERPRETERS))


def _language_of(interpreter: str) -> str | None:
    return next((name for name, runs in _LANGUAGES.items() if runs.fullmatch(interpreter)), None)
