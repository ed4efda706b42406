"""Builds the sandbox of one call from the tool's declaration."""

import os
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from skillpact.companions.runtime.bindings import Bindings, can_be_shown, real_home
from skillpact.companions.runtime.errors import SkillError, forbidden
from skillpact.companions.runtime.mount_plan import Guarded, MountPlan
from skillpact.companions.runtime.path_sets import PathSet
from skillpact.companions.runtime.tools import Tool
from skillpact.companions.runtime.write_back import WriteBack
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.sandbox.command import Egress
from skillpact.sandbox.view import HOME, TMPDIR, WORKDIR, Mount, View
from skillpact.skill import contract, loader, skill_md
from skillpact.skill.scopes import LOCAL
from skillpact.support.posix_paths import parents
from skillpact.support.wording import listing


class Confinement:
    """The working folder keeps its path, so the paths in a call mean the same to the tool."""

    def __init__(
        self,
        environment: SkillEnvironment,
        tool: Tool,
        bindings: Bindings,
        ours: Collection[str],
        cleanup: ExitStack,
    ) -> None:
        """No tool may write the paths in `ours`."""
        self.folder, self.cwd = environment.session.new_path("call"), bindings.cwd
        cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        work, is_confined = self.folder / "work", environment.session.options.is_confined
        for scratch in (HOME, TMPDIR):
            (work / os.path.relpath(scratch, WORKDIR)).mkdir(parents=True)
        self.view = environment.view.adding(Mount(str(work), WORKDIR, is_writable=True))
        if not is_confined or any(e.startswith("$SKILL_DIR") for e in tool.reach("write").entries):
            copy = environment.copy_of_skill()
            cleanup.callback(shutil.rmtree, copy.parent, ignore_errors=True)
            self.view = self.view.adding(Mount(str(copy), environment.skill_dir, is_writable=True))
        self._write_backs: list[WriteBack] = []
        if is_confined:
            private = str(environment.session.supervisor.janitor.folder)
            self._show_files(tool, bindings, Guarded({*ours, *_own_files(tool, self.cwd)}, private))

    def take_back(self) -> None:
        if strays := [path for each in self._write_backs for path in each.strays()]:
            raise forbidden(
                f"The tool changed {self._listing(strays)}, which it does not declare. "
                "That was discarded, with its other new files."
            )
        if conflicts := [path for each in self._write_backs for path in each.conflicts()]:
            message = f"Something else is using or has changed {self._listing(conflicts)}, so "
            message += "the tool's changes were discarded. Call it again."
            raise SkillError("SKILL_EXECUTION_ERROR", message)
        for each in self._write_backs:
            each.apply()

    def _listing(self, paths: Iterable[str]) -> str:
        return listing((os.path.relpath(path, self.cwd) for path in paths), limit=5)

    def _show_files(self, tool: Tool, bindings: Bindings, guarded: Guarded) -> None:
        readable, writable = (
            bindings.path_sets(tool.reach(effect)) for effect in ("read", "write")
        )
        readable += [PathSet(path) for path in bindings.links if readable or writable]
        windows = [MountPlan(self.folder / "files", _of(readable), _of(writable), guarded)]
        windows[0].open(self.cwd if can_be_shown(self.cwd) else "/")
        self.cwd = self.cwd if can_be_shown(self.cwd) else WORKDIR
        self._keep_programs_within(windows[0])
        if any(path_set.is_in_home for path_set in (*readable, *writable)):
            path_sets = _of(readable, in_home=True), _of(writable, in_home=True)
            windows.append(
                MountPlan(self.folder / "home", *path_sets, guarded, home=(real_home(), HOME))
            )
            windows[1].open(real_home())
        shown = (mount for plan in windows for mount in plan.mounts.values())
        mounts = {mount.target: mount for mount in (*self.view.mounts.values(), *shown)}
        self.view = View((mounts[target] for target in sorted(mounts)), self.view.links.values())
        self._write_backs = list(map(WriteBack, windows))

    def _keep_programs_within(self, plan: MountPlan) -> None:
        """A virtualenv may be in a folder that is shown, and so in the tool's own reach."""

        def is_covered(path: str) -> bool:
            return not plan.mounts.keys().isdisjoint(parents(path))

        for source, target, _ in self.view.mounts.values():
            if is_covered(target):
                if os.path.realpath(source) != source:
                    raise forbidden(f"{source} has become a link. Start again, if that is meant.")
                plan.make_room(target, is_folder=os.path.isdir(source))
        for link in self.view.links.values():
            if is_covered(link.path):
                plan.make_link(*link)
        links = [link for link in self.view.links.values() if not is_covered(link.path)]
        self.view = View(self.view.mounts.values(), links)


def egress_of(tool: Tool, *, allows_local: bool) -> Egress | None:
    if (reach := tool.reach("network")).is_empty:
        return None
    # A manifest has no way to tell local hosts from others.
    declares_local = LOCAL in reach.entries or not tool.skill.has_contract_file
    return Egress.of(reach.allows, declares_local=declares_local, allows_local=allows_local)


def _own_files(tool: Tool, cwd: str) -> list[str]:
    """Its skill; or where it is to work in that folder, its declaration and its entry point."""
    folder = tool.skill.folder
    if not Path(cwd).is_relative_to(folder):
        return [str(folder)]
    entries = (word.removeprefix("$SKILL_DIR/") for word in tool.argv if "$SKILL_DIR/" in word)
    names = (contract.FILE_NAME, loader.MANIFEST_NAME, skill_md.FILE_NAME, *entries)
    return [os.path.realpath(folder / name) for name in names]


def _of(path_sets: Sequence[PathSet], *, in_home: bool = False) -> list[PathSet]:
    return [path_set for path_set in path_sets if path_set.is_in_home == in_home]
