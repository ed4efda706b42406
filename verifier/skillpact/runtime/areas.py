"""From the entries of a scope to the places on this machine that they stand for in one call."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillpact import host
from skillpact.runtime.errors import invalid
from skillpact.sandbox.view import SCRATCH_FOLDERS, is_within
from skillpact.skill.globs import glob
from skillpact.skill.named_paths import Named
from skillpact.skill.scopes import Reach, has_traversal
from skillpact.wording import show

MAX_PATHS = 500

# The sandbox has its own of these, and no declaration gets the host's.
_NEVER = ("/proc", "/dev", "/sys", "/run", "/var/run", "/etc", "/skillpact")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix")
_VARIABLE = re.compile(r"\$\{?([A-Z_]+)\}?|~(?=/|$)")


class Area(NamedTuple):
    """The paths at or below `base` whose rest fits a glob. The base is literal."""

    base: str
    rest: str = ""  # empty for the base alone
    is_in_home: bool = False  # declared as such, so the tool looks for it in its own home

    @property
    def is_whole(self) -> bool:
        return self.rest == "**"

    def matches(self, path: str) -> bool:
        if path == self.base:
            return self.rest in ("", "**")
        return is_within(path, self.base) and glob(self.rest).matches(self._below(path))

    def holds(self, folder: str) -> bool:
        """Whether it matches the folder and all that is in it."""
        return f"/{self.rest}".endswith("/**") and self.matches(folder)

    def enters(self, folder: str) -> bool:
        """Whether it may match something in the folder."""
        if not is_within(folder, self.base):
            return is_within(self.base, folder)
        steps = self._below(folder).split("/") if folder != self.base else []
        patterns = self.rest.split("/") if self.rest else []
        for pattern, step in zip(patterns, steps, strict=False):
            if pattern == "**" or not glob(pattern).matches(step):
                return pattern == "**"
        return len(patterns) > len(steps)

    def _below(self, path: str) -> str:
        return path[len(self.base) + 1 :]


class Bindings(NamedTuple):
    """Real paths, free of links."""

    cwd: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # by which the call names some of them

    def areas(self, reach: Reach) -> list[Area]:
        entries = ["**"] if reach.is_unlimited else reach.entries
        found = (area for entry in entries if not has_traversal(entry) for area in self._of(entry))
        return [area for area in dict.fromkeys(found) if self._can_show(area.base)]

    def is_callers(self, area: Area) -> bool:
        """Whether it lies in what the caller has named."""
        named = (self.cwd, *self.inputs, *self.outputs)
        return not area.is_in_home and any(is_within(area.base, path) for path in named)

    def _of(self, entry: str) -> Iterator[Area]:
        variable = _VARIABLE.match(entry)
        name, rest = (variable[1] or "HOME", entry[variable.end() :]) if variable else ("", entry)
        if entry in ("**", "/**"):
            yield from (Area(path, "**") for path in (self.cwd, *self.inputs, *self.outputs))
        elif name in ("INPUT", "OUTPUT"):
            paths = self.inputs if name == "INPUT" else self.outputs
            yield from (_area(path, rest or "/**") for path in paths)
        elif name == "INPUT_DIR":
            folders = (p if os.path.isdir(p) else os.path.dirname(p) for p in self.inputs)
            yield from (_area(folder, rest or "/**") for folder in folders)
        elif rest[:1] == "/" and name in ("", "HOME", "WORKDIR"):
            base = {"": "", "HOME": real_home(), "WORKDIR": self.cwd}[name]
            yield _area(base, rest)._replace(is_in_home=name == "HOME")
        elif not name and not entry.startswith(("remote:", "$")):
            yield _area(self.cwd, f"/{entry}")

    def _can_show(self, base: str) -> bool:
        if base in ("", "/") or any(is_within(base, folder) for folder in _NEVER):
            return False
        is_ours = any(is_within(base, folder) for folder in (*_SYSTEM, *SCRATCH_FOLDERS))
        named = (self.cwd, real_home(), *map(os.path.dirname, (*self.inputs, *self.outputs)))
        return not is_ours or any(is_within(base, path) for path in named if path != "/")


def bind(cwd: str, named: Iterable[Named], given: Iterable[Named]) -> Bindings:
    """`given` paths are the caller's own word, and may be anywhere.

    `named` ones are guesses from the arguments, and count only within the working folder. One
    that exists is an input, unless a flag or a key says otherwise.
    """
    inputs, outputs, links = dict[str, None](), dict[str, None](), dict[str, None]()
    for text, is_for_output in given:
        path = os.path.realpath(os.path.join(cwd, text))
        if not is_for_output and not os.path.exists(path):
            raise invalid(f"The input {show(text)} does not exist.")
        (outputs if is_for_output else inputs)[path] = None
    for text, is_for_output in dict.fromkeys(named):
        spelt = os.path.normpath(os.path.join(cwd, text))
        path = os.path.realpath(spelt)
        if is_within(path, cwd) and len(inputs) + len(outputs) < MAX_PATHS:
            (inputs if os.path.exists(path) and not is_for_output else outputs)[path] = None
            links |= dict.fromkeys([spelt] if spelt != path and is_within(spelt, cwd) else [])
    return Bindings(cwd, tuple(inputs), tuple(outputs), tuple(links))


def working_folder(named: str | None) -> str:
    folder = os.path.realpath(named or ".")
    if not os.path.isdir(folder):
        raise invalid(f"The working folder {show(named)} is not a folder.")
    return folder


def can_be_shown(cwd: str) -> bool:
    return cwd not in ("/", *_SYSTEM) and not any(is_within(cwd, folder) for folder in _NEVER)


def real_home() -> str:
    return os.path.realpath(host.home())


def _area(base: str, rest: str) -> Area:
    if rest[:1] != "/":  # as in $OUTPUT.log
        base, name = os.path.split(base)
        rest = f"/{name.replace('*', '?')}{rest}"
    steps = rest[1:].split("/")
    while steps and glob(steps[0]).is_literal:
        base = f"{base.rstrip('/')}/{steps.pop(0)}"
    return Area(base, "/".join(steps))
