"""Decides which files of a folder are read, and reads each in its language."""

import codecs
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from skillpact.analysis import opaque
from skillpact.analysis.languages import CodeReader
from skillpact.analysis.markdown import is_markdown
from skillpact.analysis.marks import UNKNOWN_PART, plain_path
from skillpact.analysis.traits import Language, Traits
from skillpact.analysis.tree import Tree
from skillpact.skill.contract import Argv
from skillpact.skill.loader import Skill
from skillpact.skill.source import Source
from skillpact.support.posix_paths import parents
from skillpact.support.shebang import interpreter_in

MAX_FILE_BYTES = 2**20
_INTERPRETERS = {
    ".py": "python3",
    **dict.fromkeys((".sh", ".bash", ".command"), "bash"),
    ".zsh": "zsh",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"), "node"),
}
_USUAL_INTERPRETER = {"python": "python3", "shell": "bash", "node": "node"}
_LANGUAGES: dict[Language, re.Pattern[str]] = {
    "python": re.compile(r"python[0-9.]*|uv"),
    "shell": re.compile(r"(ba|da|z|k)?sh"),
    "node": re.compile(r"node|bun|deno|tsx|ts-node|npx"),
}
# These are read only once another file names them.
_SET_ASIDE = re.compile(
    r"(^|/)(\.(?!\w+-plugin/)[^/]+|tests?|__tests__|evals|fixtures|venv)/|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|[._-](test|spec)\.\w+$|(^|/)(CHANGELOG|CONTRIBUTING)\.md$"
)
_NEVER_RUN = re.compile(r"(^|/)(setup|__init__)\.py$|\.(config|min|d)\.[cm]?[jt]s$")
_OF_ITS_PLUGIN = re.compile(r"\.\w+-plugin(/.*)?|hooks/hooks[\w-]*\.json|\.?(mcp|lsp)\.json")
_MATERIAL = re.compile(
    r"(^|/)(assets|templates?|examples?|samples?|references?|resources|docs|static)/"
)


class CodeFile(NamedTuple):
    """A script or a module."""

    path: str
    interpreter: str
    traits: Traits

    @property
    def language(self) -> Language:
        return next(name for name, runs in _LANGUAGES.items() if runs.fullmatch(self.interpreter))

    @property
    def cli(self) -> Argv:
        launcher = {"uv": ("uv", "run"), "deno": ("deno", "run"), "npx": ("npx", "tsx")}
        return (*launcher.get(self.interpreter, [self.interpreter]), f"$SKILL_DIR/{self.path}")


class Contents:
    """A skill's or a plugin's files, each with its traits."""

    def __init__(self, tree: Tree, paths: Iterable[str], entries: Iterable[str] = ()) -> None:
        """`entries` are files that something outside them names, such as the contract."""
        self.tree = tree
        self.traits: dict[str, Traits] = {}
        self.scripts: dict[str, CodeFile] = {}
        self.links: dict[str, set[str]] = {}  # for each file, those that it starts or includes
        self._paths, self._by_name = set(paths), dict[str, list[str]]()
        for path in sorted(self._paths):
            self._by_name.setdefault(posixpath.basename(path), []).append(path)
        self._reader = CodeReader(self.locate)
        wanted = [*(p for p in sorted(self._paths) if not _SET_ASIDE.search(p)), *entries]
        pending: Mapping[str, Language | None] = dict.fromkeys(
            p for p in wanted if p in self._paths
        )
        while pending:
            opened = [self._open(path, language) for path, language in pending.items()]
            self._reader.read([(each, self._language_of(each.path)) for each in opened])
            pending = {path: language for each in opened for path, language in self._named_by(each)}

    @cached_property
    def own_modules(self) -> frozenset[str]:
        paths = (p for p in (*self._paths, *self.scripts) if p.endswith(".py"))
        return frozenset(step for path in paths for step in path.removesuffix(".py").split("/"))

    @property
    def functions(self) -> Collection[str]:
        """Of its shell scripts."""
        return self._reader.functions

    def programs(self) -> list[CodeFile]:
        """The scripts that are meant to be started, as against helpers, tests and samples."""
        included = {
            self.locate(each, posixpath.dirname(path))
            for path, script in self.scripts.items()
            for each in script.traits.includes
        }
        return [
            script
            for path, script in sorted(self.scripts.items())
            if script.traits.is_program
            or (script.traits.is_program is None and path not in included)
            if self.is_for_use(script) and not _NEVER_RUN.search(path)
        ]

    def is_for_use(self, script: CodeFile) -> bool:
        """A sample, a template or a test is not, unless the instructions say to run it."""
        if script.path.startswith("../"):
            return False
        return not (_MATERIAL.search(script.path) or _SET_ASIDE.search(script.path)) or any(
            script.path in self.links[path] for path in self.traits if is_markdown(path)
        )

    def with_helpers(self, script: CodeFile) -> list[CodeFile]:
        """The script, and all the skill's code that it includes or starts."""
        found = [script.path]
        for path in found:
            found += sorted(self.links[path].difference(found) & self.scripts.keys())
        return [self.scripts[path] for path in found]

    def locate(self, mention: str, beside: str = "") -> str | None:
        """The file that a path, or the known end of one, most probably means."""
        if posixpath.basename(mention) not in self._by_name and not re.search(
            r"\.\./|\$PLUGIN", mention
        ):
            return None
        end = UNKNOWN_PART.split(plain_path(mention))[-1].lstrip("/")
        root, _, below = end.partition("/")
        starts = {"$SKILL_DIR": [""], "$PLUGIN_ROOT": ["", "../..", "..", "../../.."]}.get(root)
        for start in starts or (beside, ""):
            path = posixpath.normpath(posixpath.join(start, below if starts else end))
            if path in self._paths or ((starts or path.startswith("../")) and self.tree.has(path)):
                return path
        tail = re.sub(r"^(\.\./|\$\w+/)+", "", end)
        alike = self._by_name.get(posixpath.basename(tail), ())
        matches = [p for p in alike if f"/{p}".endswith(f"/{tail}") or tail.endswith(f"/{p}")]
        above = set(parents(f"{beside}/"))
        return max(matches, key=lambda path: len(above.intersection(parents(path))), default=None)

    def _language_of(self, path: str) -> Language | None:
        return self.scripts[path].language if path in self.scripts else None

    def _named_by(self, traits: Traits) -> Iterator[tuple[str, Language | None]]:
        """The files that have yet to be read, or to be read as the code that they are run as."""
        folder, links = posixpath.dirname(traits.path), self.links.setdefault(traits.path, set())
        included = dict.fromkeys(traits.includes, self._language_of(traits.path) or "shell")
        for mention, language in (included | traits.calls).items():
            if (path := self.locate(mention, folder)) and path != traits.path:
                links.add(path)
                is_data = path.endswith((".json", ".md", ".css")) and mention in included
                if path not in self.traits or (language and self._is_unread(path) and not is_data):
                    yield path, None if is_data else language
        for path in traits.settings_files:
            if self.tree.has(path) and not (path in self.traits and self.traits[path].source.text):
                yield path, None
        text = traits.source.text
        for name, paths in self._set_aside.items() if text else ():
            for path in paths if name in text else ():
                is_plain = path.endswith(".md") or "/" not in path or not name.startswith("test")
                if path not in self.traits and (path in text or not is_plain):
                    yield path, None

    def _is_unread(self, path: str) -> bool:
        return path not in self.scripts and "opaque" not in self.traits[path].uses

    @cached_property
    def _set_aside(self) -> dict[str, list[str]]:
        pairs = (
            (name, [*filter(_SET_ASIDE.search, paths)]) for name, paths in self._by_name.items()
        )
        return {name: paths for name, paths in pairs if paths}

    def _open(self, path: str, run_as: Language | None) -> Traits:
        """A file that is not read gets an empty text."""
        origin = "instructions" if is_markdown(path) and not run_as else "code"
        traits = self.traits[path] = Traits(Source(self.tree.shown(path), b""), path, origin)  # type: ignore[arg-type]
        interpreter = _INTERPRETERS.get(posixpath.splitext(path)[1].lower())
        is_text = interpreter or run_as or self._reader.reads(path)
        try:
            raw = self.tree.read(path, MAX_FILE_BYTES + 1 if is_text else 256)
            if not is_text and raw.startswith(b"#!"):
                raw = self.tree.read(path, MAX_FILE_BYTES + 1)
        except OSError:
            traits.opaque_file("it cannot be opened")
            return traits
        named = posixpath.basename(interpreter_in(raw) or "")
        if any(runs.fullmatch(named) for runs in _LANGUAGES.values()) and origin == "code":
            interpreter = "python3" if named.startswith("python") else named
        why = opaque.why_unreadable(path, raw, is_material=bool(_MATERIAL.search(path)))
        interpreter = interpreter or (None if why else _USUAL_INTERPRETER.get(run_as or ""))
        if interpreter:
            self.scripts[path] = CodeFile(path, interpreter, traits)
        if not interpreter and not self._reader.reads(path):
            if why:
                traits.opaque_file(why)
        elif len(raw) > MAX_FILE_BYTES:
            traits.opaque_file(f"it is over {MAX_FILE_BYTES >> 20} MiB")
        elif why == "it is a binary":
            traits.opaque_file(why)
        else:
            traits.source = _source(traits.source.name, raw)
        return traits


class Code(Contents):
    """A skill's contents. `tree` is given where files are hidden, or for another revision."""

    def __init__(self, skill: Skill, tree: Tree | None = None) -> None:
        tree = tree or Tree(skill.folder, skill.path)
        capabilities = skill.contract.capabilities if skill.contract else ()
        entries = (word.removeprefix("$SKILL_DIR/") for each in capabilities for word in each.cli)
        super().__init__(tree, tree.list_files(lambda p: not _OF_ITS_PLUGIN.fullmatch(p)), entries)


def _source(name: str, raw: bytes) -> Source:
    """A Latin-1 comment must not hide a script, and `pip freeze >` in PowerShell writes UTF-16."""
    encoding = "utf-16" if raw.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
    return Source(name, raw.decode(encoding, errors="replace").replace("\0", "\ufffd").encode())
