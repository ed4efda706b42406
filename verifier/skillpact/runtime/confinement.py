"""Builds the sandbox of one call from the tool's declaration."""

import os
import shutil
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from pathlib import Path

from skillpact.conformance.stage import Stage
from skillpact.runtime.areas import Area, Bindings, can_be_shown, real_home
from skillpact.runtime.errors import forbidden
from skillpact.runtime.tools import Tool
from skillpact.runtime.window import Window
from skillpact.sandbox.command import Egress
from skillpact.sandbox.view import HOME, TMPDIR, WORKDIR, Mount, View, is_within
from skillpact.skill import contract, loader, skill_md
from skillpact.skill.scopes import LOCAL
from skillpact.wording import listing


class Confinement:
    """The working folder keeps its path, so the paths in a call mean the same to the tool."""

    def __init__(
        self,
        stage: Stage,
        tool: Tool,
        bindings: Bindings,
        protected: Collection[str],
        cleanup: ExitStack,
    ) -> None:
        folder = stage.bench.new_path("call")
        work = folder / "work"
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        for scratch in (HOME, TMPDIR):
            (work / os.path.relpath(scratch, WORKDIR)).mkdir(parents=True)
        self.folder, self.cwd = folder, bindings.cwd
        self._windows: list[Window] = []
        mounts = [Mount(str(work), WORKDIR, is_writable=True)]
        if _writes_to_itself(stage, tool):
            copy = stage.copy_of_skill()
            cleanup.callback(shutil.rmtree, copy.parent, ignore_errors=True)
            mounts.append(Mount(str(copy), stage.skill_dir, is_writable=True))
        self.view = stage.view.adding(*mounts)
        if stage.bench.options.is_confined:
            self.cwd = bindings.cwd if can_be_shown(bindings.cwd) else WORKDIR
            self._show_files(tool, bindings, protected)

    def _show_files(self, tool: Tool, bindings: Bindings, protected: Collection[str]) -> None:
        readable, writable = (bindings.areas(tool.reach(effect)) for effect in ("read", "write"))
        links = [Area(path) for path in bindings.links if readable or writable]
        if self.cwd != WORKDIR or readable or writable:
            files = Window(
                self.folder / "files", [*_of(readable), *links], _of(writable), protected
            )
            files.open(self.cwd if self.cwd != WORKDIR else "/")
            self._keep_programs_within(files)
        if any(area.is_in_home for area in (*readable, *writable)):
            areas = _of(readable, in_home=True), _of(writable, in_home=True)
            home = Window(self.folder / "home", *areas, protected, home=(real_home(), HOME))
            home.open(real_home())
            self._windows.append(home)
        shown = [mount for window in self._windows for mount in window.mounts.values()]
        mounts = {mount.target: mount for mount in (*self.view.mounts.values(), *shown)}
        self.view = View((mounts[target] for target in sorted(mounts)), self.view.links.values())
        for window in self._windows:
            window.seal()

    def _keep_programs_within(self, files: Window) -> None:
        """A virtualenv may be in a folder that is shown, and so in the tool's own reach."""
        self._windows.append(files)

        def is_covered(path: str) -> bool:
            return any(is_within(path, folder) for folder in files.mounts)

        for source, target, _ in self.view.mounts.values():
            if is_covered(target):
                if os.path.realpath(source) != source:
                    raise forbidden(f"{source} has become a link. Start again, if that is meant.")
                files.make_room(target, is_folder=os.path.isdir(source))
        for link in self.view.links.values():
            if is_covered(link.path):
                files.make_link(*link)
        links = [link for link in self.view.links.values() if not is_covered(link.path)]
        self.view = View(self.view.mounts.values(), links)

    def take_back(self) -> None:
        """All of the declared changes, or none."""
        found = [(window, *window.changes()) for window in self._windows]
        if strays := [path for _, _, paths in found for path in paths]:
            paths = listing((os.path.relpath(p, self.cwd) for p in strays), limit=5)
            raise forbidden(
                f"The tool changed {paths}, which it does not declare, so that was discarded, "
                "with its other new files. If one is an output of yours, name it as such."
            )
        for window, changes, _ in found:
            window.take_back(changes)


def egress_of(tool: Tool, *, allows_local: bool) -> Egress | None:
    if (reach := tool.reach("network")).is_empty:
        return None
    # A manifest has no way to tell local hosts from others.
    return Egress.of(
        reach.allows,
        declares_local=LOCAL in reach.entries or tool.skill.contract is None,
        allows_local=allows_local,
    )


def own_files(tool: Tool, cwd: str) -> list[str]:
    """No tool may write its own declaration, whatever it may do around it."""
    folder = tool.skill.folder
    names = (contract.FILE_NAME, loader.MANIFEST_NAME, skill_md.FILE_NAME)
    return (
        [str(folder / name) for name in names]
        if Path(cwd).is_relative_to(folder)
        else [str(folder)]
    )


def _writes_to_itself(stage: Stage, tool: Tool) -> bool:
    entries = tool.reach("write").entries
    return not stage.bench.options.is_confined or any(e.startswith("$SKILL_DIR") for e in entries)


def _of(areas: Sequence[Area], *, in_home: bool = False) -> list[Area]:
    return [area for area in areas if area.is_in_home == in_home]
