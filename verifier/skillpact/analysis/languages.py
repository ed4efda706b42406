"""Hands each opened file to the reader of its language, and reads the code inside texts."""

import json
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from textwrap import dedent

from skillpact.analysis import shell
from skillpact.analysis.calls import TOO_INTRICATE, note_calls
from skillpact.analysis.hooks import member, members, read_frontmatter, read_settings
from skillpact.analysis.instructions import read_instructions
from skillpact.analysis.interface import describe_node, describe_python
from skillpact.analysis.markdown import is_markdown
from skillpact.analysis.marks import UNKNOWN_PART
from skillpact.analysis.opaque import note_invisible_text
from skillpact.analysis.package_files import PACKAGE_FILE, read_package_file, read_script_header
from skillpact.analysis.python_code import PythonModule
from skillpact.analysis.shell_code import ShellReader, Variables, describe_shell, functions_of
from skillpact.analysis.syntax import Imported, Module
from skillpact.analysis.traits import InnerCode, Language, Traits
from skillpact.skill.skill_md import frontmatter, read_skill_md
from skillpact.skill.source import Unreadable

_SETTINGS = re.compile(
    r"(.*/)?(\.?(mcp|lsp)\.json|hooks[\w-]*\.json|\.\w+-plugin/(plugin|marketplace)\.json)"
)
_CONFIGURATION = re.compile(r"(.*/)?[\w.-]*(config|settings)[\w.-]*\.(json|ya?ml|toml|ini)")
_SETTING = re.compile(r"""\b(\w{1,80})["']?\s?[:=] *["']?(\w+://[^\s"']+)""")
_KEYS = ("hooks", "mcpServers", "lspServers")
_LOADED = re.compile(r"SKILL\.md|(commands|agents)/.*\.md")
_MAX_INNER_TEXT = 100_000  # beyond four times its file, since `eval eval ...` is read at each level
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class CodeReader:
    """Keeps what a skill's files share: its modules, and its shell functions and variables."""

    def __init__(self, locate: Callable[[str, str], str | None]) -> None:
        self._locate = locate
        self._modules: dict[str, Module] = {}
        self.functions: dict[str, list[shell.ShellCommand]] = {}
        self._settings_files: set[str] = set()
        self._variables: dict[str, Variables] = {}

    def reads(self, path: str) -> bool:
        """Whether it has a reader for a file that is no script."""
        return (
            is_markdown(path)
            or bool(_CONFIGURATION.fullmatch(path))
            or self._is_settings(path)
            or bool(PACKAGE_FILE.fullmatch(path))
        )

    def _is_settings(self, path: str) -> bool:
        return path in self._settings_files or bool(_SETTINGS.fullmatch(path))

    def read(self, files: Sequence[tuple[Traits, Language | None]]) -> None:
        scripts: dict[Traits, shell.Script] = {}
        modules: dict[Language, list[Module]] = {}
        for traits, language in (each for each in files if each[0].source.text):
            note_invisible_text(traits)
            try:
                if language == "shell":
                    scripts[traits] = shell.parse(traits.source.text)
                elif language:
                    modules.setdefault(language, []).append(self._index(traits, language))
                elif self._is_settings(traits.path):
                    _read_plugin_settings(traits)
                    self._settings_files |= traits.settings_files
                elif PACKAGE_FILE.fullmatch(traits.path):
                    read_package_file(traits, (other.source.text for other, _ in files))
                elif is_markdown(traits.path):
                    _read_markdown(traits)
                else:
                    _read_configuration(traits)
            except _UNPARSABLE:
                traits.opaque_file("it does not parse")
                traits.is_program = "__main__" in traits.source.text or None
        self._read_scripts(scripts)
        for language, own in modules.items():
            note_calls(own, language, self._find_module)
        for traits, _ in files:
            self._read_inner_code(traits)

    def _index(self, traits: Traits, language: Language) -> Module:
        if language == "python":
            read_script_header(traits)
        module = self._modules[traits.path] = _module(traits, language, traits.source.text)
        describe_python(module) if isinstance(module, PythonModule) else describe_node(module)
        return module

    def _find_module(self, wanted: Imported) -> Module | None:
        own = wanted.importer
        found = (self._locate(path, posixpath.dirname(own)) for path in wanted.paths)
        return next((self._modules[p] for p in found if p in self._modules and p != own), None)

    def _read_scripts(self, scripts: dict[Traits, shell.Script]) -> None:
        for script in scripts.values():
            self.functions |= functions_of(script)
        sourcing = {
            t: any(c.argv[:1] in ((".",), ("source",)) for c in s.commands)
            for t, s in scripts.items()
        }
        for traits in sorted(scripts, key=sourcing.__getitem__):  # what may be sourced comes first
            describe_shell(traits)
            if problem := scripts[traits].problem:
                traits.opaque_file(problem)
            inherited: Variables = {}
            for path, variables in self._variables.items() if sourcing[traits] else ():
                inherited |= variables if posixpath.basename(path) in traits.source.text else {}
            reader = ShellReader(traits, self.functions, inherited)
            traits.is_doubtful = bool(scripts[traits].problem)
            reader.read(scripts[traits])
            traits.is_doubtful = False
            self._variables[traits.path] = reader.variables

    def _read_inner_code(self, traits: Traits) -> None:
        origin = traits.origin
        left = _MAX_INNER_TEXT + 4 * len(traits.source.text)
        for inner in traits.inner_code:  # reading one may add more
            if (left := left - max(len(inner.text), 50)) < 0:
                traits.opaque_file(TOO_INTRICATE)
                break
            _, _, traits.fixed_line, traits.is_unasked, traits.origin = inner
            self._read_inner(traits, inner)
        traits.inner_code.clear()
        traits.origin = origin
        traits.fixed_line, traits.is_unasked, traits.is_doubtful = None, False, False

    def _read_inner(self, traits: Traits, inner: InnerCode) -> None:
        if inner.language == "shell":
            script = shell.parse(UNKNOWN_PART.sub("${_unknown}", inner.text))
            if script.problem:
                traits.unknown_program(inner.line)
            traits.is_doubtful = bool(script.problem)
            ShellReader(traits, self.functions).read(script)
            return
        try:
            text = dedent(UNKNOWN_PART.sub("_", inner.text))
            module = _module(
                traits,
                inner.language,
                re.sub(r"\$(?=\w)", "", text) if inner.language == "python" else text,
            )
        except _UNPARSABLE:
            if not traits.is_prose:
                traits.opaque("it runs code that does not parse", inner.line)
        else:
            note_calls([module], inner.language, self._find_module)


def _module(traits: Traits, language: Language, text: str) -> Module:
    if language == "python":
        return PythonModule(traits, text)
    from skillpact.analysis.node_code import NodeModule

    module = NodeModule(traits, text)
    if module.has_error and not traits.fixed_line:
        traits.opaque_file("it does not parse")
    return module


def _read_configuration(traits: Traits) -> None:
    """Its addresses count where a script requests one that cannot be worked out."""
    for found in _SETTING.finditer(traits.source.text):
        traits.note_constant(found[1], found[2], traits.source.place(found.start()).line)


def _read_markdown(traits: Traits) -> None:
    body_start, is_loaded = 0, bool(_LOADED.fullmatch(traits.path))
    with suppress(Unreadable):
        block, body_start = frontmatter(traits.source)
        if is_loaded and re.search("allowed-tools|hooks|mcpServers|\\\\", block.text):
            traits.origin = "frontmatter"
            _read_frontmatter(traits)
    traits.origin = "instructions"
    read_instructions(traits, body_start, is_loaded=is_loaded)


def _read_frontmatter(traits: Traits) -> None:
    try:
        read_frontmatter(traits, read_skill_md(traits.source))
    except Unreadable:  # a harness may be more lenient than we are
        traits.opaque("its frontmatter does not parse")


def _read_plugin_settings(traits: Traits) -> None:
    traits.origin = "plugin"
    name, data = posixpath.basename(traits.path), json.loads(traits.source.text)
    is_bare = not name.startswith(("plugin", "marketplace")) and not any(
        member(data, k) for k in _KEYS
    )
    has_events = any(isinstance(value, list) for _, value in members(data))
    key = "hooks" if has_events else "lspServers" if "lsp" in name else "mcpServers"
    listed = member(data, "plugins")
    for each in [{key: data} if is_bare else data, *(listed if isinstance(listed, list) else ())]:
        read_settings(traits, each)
        for named in (member(each, key) for key in _KEYS):
            for path in named if isinstance(named, list) else [named]:
                if isinstance(path, str):
                    traits.settings_files.add(posixpath.normpath(path))
