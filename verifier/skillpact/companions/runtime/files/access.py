"""Decides, path by path, what one call may see and change of the caller's files."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from skillpact.audit import exemptions
from skillpact.companions.runtime.bindings import Bindings, is_for_arguments, real_home
from skillpact.companions.runtime.files import git_folders, protected_paths
from skillpact.companions.runtime.files.path_rules import PathRules
from skillpact.companions.runtime.files.path_sets import PathSet, PathSets
from skillpact.companions.runtime.tools import Tool
from skillpact.environment.paths import PathScope
from skillpact.policy.model import Policy
from skillpact.skill import contract, loader, skill_md
from skillpact.skill.globs import matches_any
from skillpact.skill.scopes import PATH_EFFECTS, Effect
from skillpact.support.posix_paths import is_within, parents

_GIT_WITHOUT_OBJECTS = (".git/*", ".git/refs/**", ".git/info/**")


class FileAccess:
    """The tool's scopes, less what is secret, denied, or runs code later."""

    def __init__(
        self, tool: Tool, bindings: Bindings, policy: Policy | None, ours: Collection[str] = ()
    ) -> None:
        """No tool may write the paths in `ours`."""
        self._tool, self.bindings, home = tool, bindings, real_home()
        self.declared = {effect: bindings.path_sets(tool.reach(effect)) for effect in PATH_EFFECTS}
        self.rules = {effect: PathRules(policy, effect, bindings) for effect in PATH_EFFECTS}
        self.startup = protected_paths.StartupPaths(bindings.cwd, home)
        # These lift the protection, so the call is approved only once the user has heard of them.
        self.named_secrets = {
            effect: [each for each in path_sets if protected_paths.names_a_secret(each, home)]
            for effect, path_sets in self.declared.items()
        }
        self.named_startup = list(filter(self.startup.are_named_by, self.declared["write"]))
        self.writable = _with_repository(self.declared["write"], bindings.cwd)
        self.readable = _with_repository(
            [*self.declared["read"], *_implied(tool, bindings)], bindings.cwd
        )
        chosen = (PathSet(path) for path in bindings.chosen)
        self._revealed = PathSets(
            [*self.named_secrets["read"], *self.named_secrets["write"], *chosen]
        )
        self._unlocked, self._readable = PathSets(self.named_startup), PathSets(self.readable)
        self._read_only = {*ours, *_own_files(tool, bindings.cwd)}
        self._run_later = set(filter(None, [git_folders.hooks_folder(bindings.cwd)]))

    def is_named_by_the_contract(self, effect: Effect, path_set: PathSet) -> bool:
        """Rather than by the arguments, or by the choice of the working folder."""
        cwd = self.bindings.cwd
        is_cwd_protected = self.startup.includes(cwd) or protected_paths.is_secret(f"{cwd}/x")
        if is_cwd_protected and self.bindings.is_in_cwd(path_set):
            return False
        entries = (
            e
            for e in self._tool.reach(effect).entries
            if not is_for_arguments(e) and e.strip("/") != "**"
        )
        return any(path_set in self.bindings.bound(entry) for entry in entries)

    def hidden_in_skill(self, files: Iterable[str]) -> Iterator[str]:
        """The caller's secrets may lie in the skill's folder, which may be the whole project."""
        tool, folder = self._tool, str(self._tool.skill.folder)
        shipped = tool.contract.integrity.files if tool.contract.integrity else {}
        entries = (*tool.reach("read").entries, *tool.reach("write").entries)
        named = PathScope(e for e in entries if "SKILL_DIR" in e and protected_paths.is_secret(e))
        is_the_project = is_within(self.bindings.cwd, folder)
        for name in files:
            is_secret = protected_paths.is_secret(path := f"{folder}/{name}")
            is_denied = (is_secret or is_the_project) and self.rules["read"].denying(path)
            if is_denied or (
                is_secret and name not in shipped and not named.allows(f"$SKILL_DIR/{name}")
            ):
                yield name

    def hides(self, path: str, *, is_folder: bool) -> bool:
        """For a path that a scope would show."""
        if self.rules["read"].denying(path, is_folder=is_folder):
            return True
        if is_folder:
            return False
        if self.rules["read"].denies_by_default(path) and not self._readable.matches(path):
            return True
        return protected_paths.is_secret(path) and not self._revealed.matches(path)

    def protects(self, path: str, *, is_folder: bool = False) -> bool:
        """For a path that a scope would let be written. A folder: whether all of it is."""
        along = (path, *parents(path))
        if not self._read_only.isdisjoint(along):
            return True
        if self.rules["write"].denying(path, is_folder=is_folder):
            return True
        if self._unlocked.matches(path) or (is_folder and self._unlocked.enters(path)):
            return False
        return self.startup.includes(path) or not self._run_later.isdisjoint(along)

    def note_link(self, link: str) -> None:
        """A hook or a setting may be a link to an ordinary file, which then runs later too."""
        if self.startup.includes(link) and "/node_modules/" not in link:
            target = os.path.realpath(link)
            if not is_within(self.bindings.cwd, target):
                self._run_later.add(target)


def _implied(tool: Tool, bindings: Bindings) -> Iterator[PathSet]:
    """What the gate lets a tool read undeclared: its skill, and its programs' own settings."""
    if not (tool.reach("read").is_empty and tool.reach("write").is_empty):
        yield from map(PathSet, bindings.links)
    folder = str(tool.skill.folder)
    for path in bindings.inputs:
        if is_within(path, folder) and os.path.isfile(path) and "/.git/" not in path[len(folder) :]:
            yield PathSet(path)
    programs = tool.reach("exec").entries if tool.skill.has_contract_file else ()
    for settings in exemptions.OWN_CONFIGURATION:
        if any(matches_any(settings.programs, each) for each in programs):
            for pattern in (each.removeprefix("**/") for each in settings.patterns.split()):
                parts = _GIT_WITHOUT_OBJECTS if pattern == ".git/**" else [pattern]
                path_sets = (PathSet.of(bindings.cwd, f"/{each}") for each in parts)
                yield from (each for each in path_sets if os.path.exists(each.base))


def _with_repository(path_sets: list[PathSet], cwd: str) -> list[PathSet]:
    """In a linked worktree, what a scope says of `.git` goes for the repository that it names."""
    if not (repository := git_folders.linked_repository(cwd)):
        return path_sets
    is_granted = any(each.holds(f"{cwd}/.git") for each in path_sets)
    return [*path_sets, *[PathSet(repository, "**")] * is_granted]


def _own_files(tool: Tool, cwd: str) -> list[str]:
    """Its skill; or where it is to work in that folder, its declaration and its entry point."""
    folder = tool.skill.folder
    if not Path(cwd).is_relative_to(folder):
        return [str(folder)]
    entries = (word.removeprefix("$SKILL_DIR/") for word in tool.argv if "$SKILL_DIR/" in word)
    names = (contract.FILE_NAME, loader.MANIFEST_NAME, skill_md.FILE_NAME, *entries)
    return [os.path.realpath(folder / name) for name in names]
