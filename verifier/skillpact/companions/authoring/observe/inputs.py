"""The files that example commands work on. They are kept in the skill, so that CI has them too."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from skillpact.analysis.sensitive import PRIVATE_KEY, is_named_for_secrets
from skillpact.skill import contract, skill_md
from skillpact.skill.files import Kind, is_in_git_folder, path_fault, walk
from skillpact.skill.loader import Skill
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.posix_paths import is_within, parents
from skillpact.support.wording import show
from skillpact.trust.private_files import private_files

FOLDER = "tests/inputs"
MAX_BYTES = 64 * 2**20

_DISGUISE = ".input"  # under its own name, each of these would make its folder a skill


class ExampleInputs:
    """Collects the input files of the examples."""

    def __init__(self, skill: Skill, given: Iterable[str], *, may_replace: bool) -> None:
        self.new_files: dict[str, bytes] = {}  # by their path in the skill
        self.folders: list[str] = []  # empty ones, to make in the work folder
        self._skill, self._may_replace = skill, may_replace
        self._sources: dict[str, str] = {}  # in the skill, by their name in the work folder
        self._names: dict[str, str] = {}  # by their real path
        self._disguised: list[str] = []
        self._private = private_files(skill)
        self._room = MAX_BYTES
        for path in given:
            self._take(path)

    def name_of(self, word: str) -> str | None:
        """What a word is called in the work folder, if it leads to a given input."""
        if posixpath.normpath(word).partition("/")[0] in self._names.values():
            return word
        path = os.path.realpath(word)
        for real, name in self._names.items():
            if is_within(path, real):
                return name + path[len(real) :]
        return None

    def take_from_skill(self, path: str, name: str) -> None:
        if path in self._private:
            raise Refusal(
                f"{show(self._skill.shown(path))} may hold secrets, so no test sees it. "
                "Commit it if it is test data."
            )
        self._sources.setdefault(name, path)

    def setup(self) -> Iterator[list[str]]:
        yield from (["mkdir", "-p", f"$WORKDIR/{name}"] for name in dict.fromkeys(self.folders))
        for name, path in self._sources.items():
            if self._sources.keys().isdisjoint(parents(name)):
                if folder := posixpath.dirname(name):
                    yield ["mkdir", "-p", f"$WORKDIR/{folder}"]
                yield ["cp", "-RT", f"$SKILL_DIR/{path}", f"$WORKDIR/{name}"]
        for name in self._disguised:
            yield ["mv", f"$WORKDIR/{name}{_DISGUISE}", f"$WORKDIR/{name}"]

    def _take(self, given: str) -> None:
        source = Path(given) if os.path.exists(given) else self._skill.folder / given
        if not source.exists():
            raise UsageError(f"`--input` names {show(given)}, which does not exist.")
        real, name = source.resolve(), os.path.basename(os.path.abspath(source))
        if self._skill.folder.is_relative_to(real):
            raise UsageError(f"The input {show(given)} holds the skill itself. Name a smaller one.")
        if name in self._sources:
            raise UsageError(f"Two inputs are called {show(name)}. Rename one.")
        self._names[str(real)] = name
        if real.is_relative_to(self._skill.folder):
            self.take_from_skill(real.relative_to(self._skill.folder).as_posix(), name)
            return
        below = [(f"/{path}", kind) for path, kind in walk(real)] if real.is_dir() else []
        for path, kind in below or [("", Kind.FILE if real.is_file() else Kind.SPECIAL)]:
            if kind is not Kind.FOLDER:
                self._keep(Path(f"{real}{path}"), name + path, kind)
        is_disguised = name in self._disguised
        self._disguised = [each for each in self._disguised if each != name]
        self.take_from_skill(f"{FOLDER}/{name}{_DISGUISE * is_disguised}", name)

    def _keep(self, file: Path, name: str, kind: Kind) -> None:
        if kind is not Kind.FILE or is_in_git_folder(name) or path_fault(name):
            raise Refusal(
                f"The input {show(str(file))} cannot be kept in a skill: only plain files can, "
                "outside `.git`. Make it with `--setup`, such as `git init` or `mkdir`."
            )
        self._room -= file.stat().st_size
        if self._room < 0:
            raise Refusal(f"The inputs are over {MAX_BYTES >> 20} MiB. Use smaller ones.")
        path, content = f"{FOLDER}/{name}", file.read_bytes()
        if is_named_for_secrets(name) or PRIVATE_KEY.search(content):
            raise Refusal(
                f"The input {show(str(file))} may hold secrets, and would be published with the "
                "skill. Make a harmless one with `--setup`, or commit one in the skill."
            )
        if file.name.lower() in (skill_md.FILE_NAME.lower(), contract.FILE_NAME):
            self._disguised.append(name)
            path += _DISGUISE
        entries, shown = self._skill.files.entries, show(self._skill.shown(path))
        kinds = {entries.get(folder, Kind.FOLDER) for folder in parents(path)}
        if kinds != {Kind.FOLDER} or entries.get(path, Kind.FILE) is not Kind.FILE:
            raise Refusal(f"Something else is in the way of {shown}. Rename the input.")
        if path not in entries or (self._skill.folder / path).read_bytes() != content:
            if path in entries and not self._may_replace:
                raise Refusal(f"{shown} is another file. Delete it first, or rename the input.")
            self.new_files[path] = content
