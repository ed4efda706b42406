"""The files that a tool may run: what it declares, and what the gate lets pass beside that."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from skillpact.analysis.shell.inline import SHELLS, inline_script
from skillpact.analysis.shell.launchers import NAMES, program_name
from skillpact.audit import exemptions
from skillpact.companions.runtime.tools import Tool
from skillpact.policy.matching import deciding_rule, is_everything
from skillpact.policy.model import Policy
from skillpact.sandbox.command import Command
from skillpact.sandbox.view import HOME, TMPDIR, resolve
from skillpact.skill.files import Kind
from skillpact.skill.globs import matches_any
from skillpact.support.shebang import interpreter_of

# They do no more than a shell does itself.
_ALWAYS = "sh env basename dirname echo expr false printf seq sleep test [ true tr"
_LOADER = re.compile(rb"/[^\0]*/ld[^\0/]*\.so[^\0/]*")
_LIBRARY_FOLDERS = ("lib", "lib64", "libexec", "lib/*-linux-gnu", "bin", "pkg", "..")


def launchers_of(tool: Tool) -> list[str]:
    """The programs on a tool's command line, such as `timeout`, `uv` and `python3`."""
    before_script = takewhile(lambda word: "$SKILL_DIR" not in word, tool.argv[1:])
    return [tool.argv[0], tool.engine, *(w for w in before_script if program_name(w) in NAMES)]


def allowed_programs(tool: Tool, command: Command, policy: Policy | None) -> tuple[str, ...] | None:
    """Files and folders as the sandbox names them; None for any."""
    reach = tool.reach("exec")
    if reach.is_unlimited:
        return None
    finder = _Finder(command, policy)
    names = [command.argv[0], *launchers_of(tool), *reach.entries]
    names += ["python3", "python"] if reach.allows("uv") or "uv" in names else []
    is_inline = os.path.basename(tool.argv[0]) in SHELLS and inline_script(tool.argv)
    for name in (*names, *(exemptions.TEST_UTILITIES.split() if is_inline else ())):
        finder.add(name)
    finder.add_plain(_ALWAYS.split())
    finder.add_plain(p.program for p in exemptions.PROBES if finder.has_any(p.programs))
    skill_dir = command.environment["SKILL_DIR"]
    for path, kind in tool.skill.files.entries.items():
        if kind is Kind.FILE and os.access(file := tool.skill.folder / path, os.X_OK):
            interpreter = interpreter_of(str(file)) or ""
            finder.add_plain([interpreter] if interpreter.startswith("/") else [])
    return (skill_dir, *finder.found)


class _Finder:
    def __init__(self, command: Command, policy: Policy | None) -> None:
        self.found: dict[str, None] = {}
        self._command, self._view, self._policy = command, command.view, policy
        self._names: set[str] = set()

    def add(self, name: str) -> None:
        """A program, with its interpreter and its helpers."""
        for file in self._new_files(name):
            interpreter = interpreter_of(self._view.host_path(file) or "")
            if interpreter:
                self.add(interpreter)
            is_installed = not file.startswith(self._command.environment["SKILL_DIR"])
            is_script = os.path.basename(interpreter or "") in SHELLS and is_installed
            helpers = list(_helpers(os.path.basename(name), file))
            self.found |= dict.fromkeys(helpers)
            if is_script or helpers:
                self.add_plain(exemptions.SCRIPT_UTILITIES.split())

    def add_plain(self, names: Iterable[str]) -> None:
        """Programs that nobody declared, and that the policy does not name."""
        for name in names:
            if self._policy:
                rule, pattern = deciding_rule(self._policy.rules["exec"], os.path.basename(name))
                if rule.decision != "allow" and pattern and not is_everything("exec", pattern):
                    continue
            self.found |= dict.fromkeys(self._files(name))

    def has_any(self, patterns: str) -> bool:
        return any(matches_any(patterns, os.path.basename(name)) for name in self._names)

    def _new_files(self, name: str) -> Iterator[str]:
        if name not in self._names:
            self._names.add(name)
            for file in self._files(name):
                self.found[file] = None
                yield file

    def _files(self, name: str) -> Iterator[str]:
        """Also notes the loader of each."""
        for path in self._candidates(name):
            file = resolve(path, self._view.read_link).path
            if os.path.isfile(on_host := self._view.host_path(file) or ""):
                if os.access(on_host, os.R_OK):
                    with open(on_host, "rb") as content:
                        start = content.read(4096)
                    loader = _LOADER.search(start) if start.startswith(b"\x7fELF") else None
                    self.found |= {os.fsdecode(loader[0]): None} if loader else {}
                yield file

    def _candidates(self, name: str) -> Iterator[str]:
        variables = self._command.environment
        if "/" in name:
            yield from self._by_path(name)
        elif not re.search(r"[*?]", name):
            yield from (f"{folder}/{name}" for folder in variables["PATH"].split(":"))
        else:
            for folder in variables["PATH"].split(":"):
                matching = glob.glob(name.replace("[", "[[]"), root_dir=folder)
                yield from (f"{folder}/{each}" for each in matching)

    def _by_path(self, entry: str) -> Iterator[str]:
        """A program that the tool has yet to make is allowed by the folder that it will be in."""
        cwd = self._command.cwd
        places = {"WORKDIR": cwd, "TMPDIR": TMPDIR, "HOME": HOME, "~": HOME}
        places["SKILL_DIR"] = self._command.environment["SKILL_DIR"]
        path = re.sub(r"^(?:\$\{?(\w+)\}?|(~))", lambda m: places.get(m[1] or m[2], cwd), entry)
        path = os.path.join(cwd, path)
        folder = path
        while folder != "/" and not os.path.exists(self._view.host_path(folder) or ""):
            folder = os.path.dirname(folder)
        mount = self._view.mount_of(folder)
        if mount and (mount.is_writable or re.search(r"[*?]", entry)):
            self.found[folder] = None
        yield path


def _helpers(name: str, file: str) -> Iterator[str]:
    """Those in the program's own installation."""
    prefix = glob.escape(os.path.dirname(os.path.dirname(file)))
    for helper in exemptions.HELPERS:
        for pattern in helper.patterns.split() if matches_any(helper.programs, name) else ():
            rest = re.sub(r"/\*+$", "", pattern)
            if not pattern.startswith("/**/"):
                yield from glob.glob(rest)
                continue
            for folder in (*_LIBRARY_FOLDERS, "../.."):
                yield from map(os.path.normpath, glob.glob(f"{prefix}/{folder}/{rest[4:]}"))
