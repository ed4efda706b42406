"""What all the skills of a run share: the sandbox, a private folder and the budget of jobs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from skillpact.environment.options import EnvironmentOptions
from skillpact.environment.slots import Slots
from skillpact.sandbox.command import Launcher
from skillpact.sandbox.confined import Confined
from skillpact.sandbox.machine import Machine, probe
from skillpact.sandbox.supervisor import Supervisor
from skillpact.sandbox.system import system_view
from skillpact.sandbox.unconfined import Unconfined
from skillpact.skill.loader import Skill
from skillpact.support import host
from skillpact.trust.private_files import snapshot_for_tests

if TYPE_CHECKING:
    from skillpact.environment.packages.npm_installer import NpmInstaller
    from skillpact.environment.packages.python_installer import PythonInstaller


class Session:
    """The sandbox and other resources of one run."""

    def __init__(
        self,
        options: EnvironmentOptions,
        supervisor: Supervisor,
        private: tuple[str, ...],
        *,
        wants_tracer: bool,
    ) -> None:
        self.options, self.supervisor = options, supervisor
        self.private = private  # folders that no mount may be, or hold
        self.system = system_view(supervisor.janitor.folder, private)
        self.slots = Slots(options.jobs)
        self.machine = Machine(None, None)
        # None when there is no sandbox, and so no skill code may run.
        self.launcher: Launcher | None = Unconfined(supervisor)
        if options.is_confined:
            self.machine = probe(supervisor, self.system, wants_tracer=wants_tracer)
            self.launcher = Confined(supervisor, tools) if (tools := self.machine.tools) else None

    @cached_property
    def python_installer(self) -> "PythonInstaller":
        from skillpact.environment.packages.python_installer import PythonInstaller

        return PythonInstaller(self, "pypi")

    @cached_property
    def npm_installer(self) -> "NpmInstaller":
        from skillpact.environment.packages.npm_installer import NpmInstaller

        return NpmInstaller(self, "npm")

    def new_path(self, purpose: str) -> Path:
        return self.supervisor.janitor.new_path(purpose)

    def snapshot(self, skill: Skill, name: str = "files") -> Skill:
        """A copy for commands to see, without the caller's secrets."""
        return snapshot_for_tests(skill, self.new_path("skill") / name)


@contextmanager
def open_session(
    options: EnvironmentOptions, skill_folders: list[Path], *, wants_tracer: bool = False
) -> Iterator[Session]:
    with Supervisor() as supervisor:
        folder = supervisor.janitor.folder
        checkouts = {host.repository_root(skill) or skill for skill in skill_folders}
        places = (host.home(), host.workspace(), folder, *checkouts)
        private = tuple(os.path.realpath(place) for place in places if place)
        yield Session(options, supervisor, private, wants_tracer=wants_tracer)
