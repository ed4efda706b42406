"""What the variables of a scope stand for in one call."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from skillpact.companions.runtime.errors import forbidden, invalid
from skillpact.companions.runtime.files.path_sets import PathSet
from skillpact.sandbox.view import SCRATCH_FOLDERS
from skillpact.skill.named_paths import Named
from skillpact.skill.scopes import Reach, has_traversal
from skillpact.support import host
from skillpact.support.posix_paths import is_within, parents
from skillpact.support.wording import show

MAX_PATHS = 10_000
HOW_TO_LEAD_OUT = "Name it with `--input` or `--output`, or its folder with `--add-dir`."

# The sandbox has its own of these, and no declaration gets the host's.
_NEVER = ("/proc", "/dev", "/sys", "/run", "/var/run", "/etc", "/skillpact")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix")
_VARIABLE = re.compile(r"\$\{?([A-Z_]+)\}?|~(?=/|$)")


class Bindings:
    """What a contract's path variables stand for in one call: real paths, free of links."""

    def __init__(self, cwd: str, chosen: Iterable[Named] = (), added: Iterable[str] = ()) -> None:
        """`chosen` paths are the caller's own word. Arguments may lead into `added` folders."""
        self.cwd = cwd
        self.inputs: dict[str, None] = {}
        self.outputs: dict[str, None] = {}
        self.links: list[str] = []  # by which the call names some of them
        self.guessed_inputs: list[str] = []  # as the call spells them
        self.outside: dict[str, str] = {}  # the words that lead out, and where to
        self.admitted: set[str] = set()  # those of their paths that are in reach
        self._added = [os.path.realpath(folder) for folder in added]
        self.chosen = {self._add(each) for each in chosen}

    def state(self, named: Iterable[Named]) -> None:
        """For paths that the arguments state as such."""
        for each in named:
            if not self._admit(each.path, self.real(each.path)):
                why = f"{show(each.path)} is outside the working folder, {self.cwd}."
                raise forbidden(f"{why} {HOW_TO_LEAD_OUT}")
            self._add(each)

    def guess(self, named: Iterable[Named]) -> None:
        """For any text that may be a path. One that exists is an input, unless its flag says no."""
        for text, is_for_output in dict.fromkeys(named):
            path = self.real(text)
            if path in self.inputs or path in self.outputs or not self._admit(text, path):
                continue
            if os.path.exists(path) and not is_for_output:
                self._add(Named(text, False))
                self.guessed_inputs.append(text)
            elif len(self.outputs) < MAX_PATHS:  # past that, a write to it is refused as undeclared
                self._add(Named(text, True))

    @property
    def left_outside(self) -> list[str]:
        return [text for text, path in self.outside.items() if path not in self.admitted]

    def real(self, text: str) -> str:
        if "\0" in text:
            raise invalid("A path holds a NUL character.")
        return os.path.realpath(os.path.join(self.cwd, text))

    def path_sets(self, reach: Reach) -> list[PathSet]:
        entries = ["**"] if reach.is_unlimited else reach.entries
        found = (
            each for entry in entries if not has_traversal(entry) for each in self.bound(entry)
        )
        return [path_set for path_set in dict.fromkeys(found) if self._can_show(path_set.base)]

    def is_chosen(self, path_set: PathSet) -> bool:
        """Whether the caller has put it within reach, by a flag or on a command line."""
        along = (path_set.base, *parents(path_set.base))
        is_named = not self.chosen.isdisjoint(along) or not self.admitted.isdisjoint(along)
        return is_named and not path_set.is_in_home

    def is_in_cwd(self, path_set: PathSet) -> bool:
        return not path_set.is_in_home and is_within(path_set.base, self.cwd)

    def _admit(self, text: str, path: str) -> bool:
        """Anyone may make a new file in the folder for temporary ones."""
        if is_within(path, self.cwd):
            return True
        if not can_be_shown(path) or any(is_within(path, folder) for folder in _SYSTEM):
            return False
        self.outside[text] = path
        nearest = next(filter(os.path.lexists, (path, *parents(path))), "/")
        is_temporary = nearest != path and nearest in _temporary_folders()
        if is_temporary or any(is_within(path, folder) for folder in self._added):
            self.admitted.add(path)
        return path in self.admitted

    def _add(self, named: Named) -> str:
        path, spelt = self.real(named.path), os.path.normpath(os.path.join(self.cwd, named.path))
        if not named.is_for_output and not os.path.exists(path):
            raise invalid(f"The input {show(named.path)} does not exist.")
        (self.outputs if named.is_for_output else self.inputs)[path] = None
        if len(self.inputs) > MAX_PATHS:
            raise invalid(f"The call names over {MAX_PATHS:,} files. Name their folder instead.")
        if spelt != path and is_within(spelt, self.cwd):
            self.links.append(spelt)
        return path

    def bound(self, entry: str) -> Iterator[PathSet]:
        """What one entry of a scope stands for."""
        variable = _VARIABLE.match(entry)
        name, rest = (variable[1] or "HOME", entry[variable.end() :]) if variable else ("", entry)
        if entry in ("**", "/**"):
            yield from (PathSet(path, "**") for path in (self.cwd, *self.chosen, *self.admitted))
        elif name in ("INPUT", "OUTPUT"):
            paths = self.inputs if name == "INPUT" else self.outputs
            yield from (PathSet.of(path, rest or "/**") for path in paths)
        elif name == "INPUT_DIR":
            yield from (PathSet.of(folder, rest or "/**") for folder in self.input_folders)
        elif rest.startswith("/") and name in ("", "HOME", "WORKDIR"):
            base = {"": "", "HOME": real_home(), "WORKDIR": self.cwd}[name]
            yield PathSet.of(base, rest)._replace(is_in_home=name == "HOME")
        elif not name and not entry.startswith(("remote:", "$")):
            yield PathSet.of(self.cwd, f"/{entry}")

    @property
    def input_folders(self) -> list[str]:
        return list(
            dict.fromkeys(p if os.path.isdir(p) else os.path.dirname(p) for p in self.inputs)
        )

    @cached_property
    def _callers_folders(self) -> set[str]:
        return {self.cwd, real_home(), *map(os.path.dirname, self.chosen)}

    def _can_show(self, base: str) -> bool:
        along = (base, *parents(base))
        if base in ("", "/") or not set(_NEVER).isdisjoint(along):
            return False
        if base in SCRATCH_FOLDERS:  # as a scope, this means the tool's own
            return base in (self.cwd, *self.chosen, *self.admitted)
        return set(_SYSTEM).isdisjoint(along) or not self._callers_folders.isdisjoint(along)


@cache
def _temporary_folders() -> set[str]:
    named = os.environ.get("TMPDIR", "")
    return set(map(os.path.realpath, ("/tmp", "/var/tmp", *[named] * os.path.isabs(named))))


def is_for_arguments(entry: str) -> bool:
    return entry.replace("{", "").startswith(("$INPUT", "$OUTPUT"))


def working_folder(named: str | None) -> str:
    folder = os.path.realpath(named or ".")
    if not os.path.isdir(folder):
        raise invalid(f"The working folder {show(named)} is not a folder.")
    return folder


def can_be_shown(cwd: str) -> bool:
    return cwd not in ("/", *_SYSTEM) and not any(is_within(cwd, folder) for folder in _NEVER)


def real_home() -> str:
    return os.path.realpath(host.home())
