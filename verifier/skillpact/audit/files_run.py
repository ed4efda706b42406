"""Collects the skill's own files that a case started or loaded."""

import re

from skillpact.audit import exemptions
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.sandbox.events import Opened
from skillpact.skill.files import Kind

_BYTECODE = re.compile(r"(?<![^/])__pycache__/([^/.]+)\.[^/]*pyc$")


class FilesRun:
    """It holds only files of the snapshot, and so is no larger than the skill."""

    def __init__(self, environment: SkillEnvironment) -> None:
        self.paths: set[str] = set()
        self._folder = f"{environment.skill_dir}/"
        self._entries = environment.skill.files.entries

    def observe_open(self, event: Opened) -> None:
        is_utility = event.program.name in exemptions.TEST_UTILITIES.split()
        if event.reads and not event.error and not event.truncates and not is_utility:
            self.add(event.path)

    def add(self, file: str) -> None:
        if file.startswith(self._folder):
            path = _BYTECODE.sub(r"\1.py", file.removeprefix(self._folder))
            if self._entries.get(path) is Kind.FILE:
                self.paths.add(path)
