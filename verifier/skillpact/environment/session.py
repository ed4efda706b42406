"""What all the skills of a run share: the sandbox, a private folder and the budget of jobs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from skillpact.environment.options import EnvironmentOptions
from skillpact.environment.slots import Slots
from skillpact.sandbox.command import Launcher
from skillpact.sandbox.confined import Confined
from skillpact.sandbox.machine import Machine, probe
from skillpact.sandbox.supervisor import Supervisor
from skillpact.sandbox.system import system_view
from skillpact.sandbox.unconfined import Unconfined
from skillpact.sandbox.view import View
from skillpact.skill.loader import Skill
from skillpact.support import host
from skillpact.trust.private_files import private_files


class Session(NamedTuple):
    """The sandbox and other resources of one run."""

    options: EnvironmentOptions
    supervisor: Supervisor
    machine: Machine
    launcher: Launcher | None  # None when there is no sandbox, and so no skill code may run
    system: View
    private: tuple[str, ...]  # folders that no mount may be, or hold
    slots: Slots

    def new_path(self, purpose: str) -> Path:
        return self.supervisor.janitor.new_path(purpose)

    def snapshot(self, skill: Skill, name: str = "files") -> Skill:
        """A copy for commands to see, without the caller's secrets."""
        return skill.snapshot(self.new_path("skill") / name, private_files(skill))


@contextmanager
def open_session(
    options: EnvironmentOptions, skill_folders: list[Path], *, wants_tracer: bool = False
) -> Iterator[Session]:
    with Supervisor() as supervisor:
        folder = supervisor.janitor.folder
        checkouts = {host.repository_root(skill) or skill for skill in skill_folders}
        places = (host.home(), host.workspace(), folder, *checkouts)
        private = tuple(os.path.realpath(place) for place in places if place)
        system = system_view(folder, private)
        launcher: Launcher | None = Unconfined(supervisor)
        machine = Machine(None, None)
        if options.is_confined:
            machine = probe(supervisor, system, wants_tracer=wants_tracer)
            launcher = Confined(supervisor, machine.tools) if machine.tools else None
        yield Session(options, supervisor, machine, launcher, system, private, Slots(options.jobs))
