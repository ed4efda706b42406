"""Builds the sandbox of one call from the tool's declaration, and takes its changes back."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from skillpact.companions.runtime.bindings import can_be_shown, real_home
from skillpact.companions.runtime.errors import forbidden
from skillpact.companions.runtime.files.access import FileAccess
from skillpact.companions.runtime.files.mount_plan import MountPlan, Surroundings, TooMuchToCopy
from skillpact.companions.runtime.files.stand_ins import StandIns
from skillpact.companions.runtime.files.state_folder import StateFolder
from skillpact.companions.runtime.files.write_back import Stage, WriteBack
from skillpact.companions.runtime.tools import Tool
from skillpact.companions.runtime.verified import Verified
from skillpact.environment.paths import PathScope
from skillpact.environment.workspace import TooLarge
from skillpact.sandbox import landlock
from skillpact.sandbox.command import Egress
from skillpact.sandbox.view import HOME, SCRATCH_FOLDERS, TMPDIR, WORKDIR, Mount, View
from skillpact.skill.contract import FILE_NAME
from skillpact.skill.files import Kind
from skillpact.skill.loader import MANIFEST_NAME
from skillpact.skill.scopes import LOCAL
from skillpact.support.posix_paths import is_within, parents
from skillpact.trust.coverage import Coverage

# Where a mounted folder costs the tool its Unix sockets, more is copied.
_SMALL_WITHOUT_LANDLOCK = 2000


class Confinement:
    """The working folder keeps its path, so the paths in a call mean the same to the tool."""

    def __init__(
        self, verified: Verified, tool: Tool, access: FileAccess, view: View, cleanup: ExitStack
    ) -> None:
        """`view` has the programs and the skill."""
        self._state, self._cleanup = StateFolder(), cleanup
        session = verified.environment.session
        self.folder, self.cwd = session.new_path("call"), access.bindings.cwd
        cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        work = self.folder / "work"
        for scratch in (HOME, TMPDIR):
            (work / os.path.relpath(scratch, WORKDIR)).mkdir(parents=True)
        self.view = view.adding(Mount(str(work), WORKDIR, is_writable=True))
        self._stages = [Stage({WORKDIR: work}, is_scratch=lambda _: True)]
        self._plans: list[MountPlan] = []
        is_confined = session.options.is_confined
        if is_confined:
            self.view = landlock.with_launcher(self.view)
            self._state.settle()
            private = (str(session.supervisor.janitor.folder), str(self._state.path))
            self._show_files(tool, access, private)
        if not is_confined or writes_its_skill(tool):
            self._show_copy_of_skill(verified, tool, access)
        self._hidden = [path for plan in self._plans for path in plan.hidden]
        if is_confined:
            self._hide_in_skill(verified, access)
        self._write_back = WriteBack(self._stages, self.cwd, access.bindings.outside.values())

    @property
    def shows_real_folders(self) -> bool:
        return any(os.path.isdir(path) for plan in self._plans for path in plan.mounts)

    def notes(self) -> Iterator[str]:
        """What the caller has to know in order to judge the tool's answer."""
        listing = self._write_back.listing
        if hidden := dict.fromkeys(self._hidden):
            yield f"Hidden from the tool, as secret or denied: {listing(hidden)}."
        if unlisted := [path for plan in self._plans for path in plan.unlisted]:
            yield f"The tool was not shown the many names in {listing(unlisted)}."

    def take_back(self) -> list[str]:
        """Makes the tool's changes real, and returns notes. Raises SkillError."""
        if planted := self._remove_planted():
            raise forbidden(planted)
        return self._write_back.apply(self._state)

    def aftermath(self) -> str:
        """What has become of the changes of a call that failed."""
        listing = self._write_back.listing
        live = {path for plan in self._plans for path, writable in plan.mounts.items() if writable}
        if tops := sorted(path for path in live if live.isdisjoint(parents(path))):
            said = (
                f"Anything in {listing(tops)} may have changed: it is too large to work on a copy."
            )
            return f"{said} {self._remove_planted()}".strip()
        with suppress(TooLarge, OSError):
            changes = self._write_back.changes()
            paths = [*(each.path for each in changes.arriving), *changes.undeclared]
            if paths := [*paths, *changes.left_over]:
                return f"Its changes to {listing(paths)} were discarded."
        return ""

    def _remove_planted(self) -> str:
        """No mount can keep a tool from making a new hook in a live folder."""
        planted = [path for plan in self._plans if plan.is_live for path in plan.planted()]
        if not planted:
            return ""
        kept = self._state.keep({path: path for path in planted})
        names = self._write_back.listing(planted)
        return f"The tool made {names}, which is protected. That was moved to {kept}."

    def _show_files(self, tool: Tool, access: FileAccess, private: tuple[str, ...]) -> None:
        around = Surroundings(private, self.view.mounts.keys())
        if landlock.version() < landlock.FOR_SOCKETS:
            around = around._replace(small_folder=_SMALL_WITHOUT_LANDLOCK)
        try:
            self._plans = _plans(access, around, is_live=False)
        except TooMuchToCopy:
            self._plans = _plans(access, around, is_live=True)
        if not can_be_shown(self.cwd):
            self.cwd = WORKDIR
        elif tool.skill.has_contract_file and not is_within(real_home(), self.cwd):
            self._plans[0].add_names(self.cwd)  # as the gate lets any tool list and `stat`
        places = ("files", ("", "")), ("home", (real_home(), HOME))
        shown: list[Mount] = []
        for plan, (name, home) in zip(self._plans, places, strict=False):
            stand_ins = StandIns(plan, self.folder / name, home)
            self._cleanup.callback(stand_ins.reopen)
            if name == "files":
                self._keep_programs_within(stand_ins, {*plan.stand_ins, *plan.mounts})
            shown += stand_ins.mounts(self.cwd)
            self._stages.append(stand_ins.stage())
        mounts = {mount.target: mount for mount in (*self.view.mounts.values(), *shown)}
        self.view = View((mounts[target] for target in sorted(mounts)), self.view.links.values())

    def _keep_programs_within(self, stand_ins: StandIns, shown: set[str]) -> None:
        """A virtualenv may be in a folder that is shown, and so in the tool's own reach."""

        def is_covered(path: str) -> bool:
            return not shown.isdisjoint(parents(path))

        for source, target, _ in self.view.mounts.values():
            if is_covered(target):
                if os.path.realpath(source) != source:
                    raise forbidden(f"{source} has become a link. Start again, if that is meant.")
                stand_ins.make_room(target, is_folder=os.path.isdir(source))
        for link in self.view.links.values():
            if is_covered(link.path):
                stand_ins.make_link(*link)
        links = [link for link in self.view.links.values() if not is_covered(link.path)]
        self.view = View(self.view.mounts.values(), links)

    def _hide_in_skill(self, verified: Verified, access: FileAccess) -> None:
        (empty := self.folder / "empty").touch()
        files = (name for name, kind in verified.skill.files.entries.items() if kind is Kind.FILE)
        for name in access.hidden_in_skill(files):
            target = f"{verified.environment.skill_dir}/{name}"
            if os.path.isfile(self.view.host_path(target) or ""):
                self.view = self.view.adding(Mount(str(empty), target))
                self._hidden.append(f"{verified.skill.folder}/{name}")

    def _show_copy_of_skill(self, verified: Verified, tool: Tool, access: FileAccess) -> None:
        """Its data goes back to the skill's folder. Its code and its hashed files do not."""
        copy, folder = verified.environment.copy_of_skill(), str(tool.skill.folder)
        self._cleanup.callback(shutil.rmtree, copy.parent, ignore_errors=True)
        self.view = self.view.adding(Mount(str(copy), verified.environment.skill_dir, True))
        entries = (e for e in tool.reach("write").entries if "SKILL_DIR" in e)
        scope, coverage = PathScope(entries), Coverage(verified.skill, tool.contract)
        integrity = tool.contract.integrity
        is_live = any(plan.is_live for plan in self._plans)

        def is_declared(path: str) -> bool:
            return scope.allows(f"$SKILL_DIR{path[len(folder) :]}")

        def is_data(path: str) -> bool:
            name = path[len(folder) + 1 :]
            is_hashed = integrity and (name in integrity.files or not coverage.is_excluded(name))
            is_code = coverage.is_protected(name) or name in (FILE_NAME, MANIFEST_NAME)
            is_barred = access.rules["write"].denying(path) or ".git" in Path(name).parts
            return is_declared(path) and not (is_hashed or is_code or is_barred or is_live)

        self._stages.append(
            Stage(
                folders={folder: copy},
                is_scratch=lambda path: is_declared(path) or not self._plans,
                stamps={f"{folder}/{p}": (s[0], s[1], s[2]) for p, s in verified.stamps.items()},
                may_write=is_data,
                leads_to_writable=lambda p: scope.reaches_into(f"$SKILL_DIR{p[len(folder) :]}"),
            )
        )


def writes_its_skill(tool: Tool) -> bool:
    return any("SKILL_DIR" in entry.partition("/")[0] for entry in tool.reach("write").entries)


def egress_of(tool: Tool, *, allows_local: bool) -> Egress | None:
    if (reach := tool.reach("network")).is_empty:
        return None
    # A manifest has no way to tell local hosts from others.
    declares_local = LOCAL in reach.entries or not tool.skill.has_contract_file
    return Egress.of(reach.allows, declares_local=declares_local, allows_local=allows_local)


def _plans(access: FileAccess, around: Surroundings, *, is_live: bool) -> list[MountPlan]:
    """One for the host's own paths, and one for the home if the tool declares anything there."""
    cwd, plans = access.bindings.cwd, [MountPlan(access, around, is_live=is_live)]
    plans[0].add([*SCRATCH_FOLDERS, *[cwd] * can_be_shown(cwd)])
    if any(each.is_in_home for each in (*access.readable, *access.writable)):
        plans.append(
            MountPlan(access, around._replace(home=real_home(), taken=()), is_live=is_live)
        )
        plans[1].add([real_home()])
    return plans
