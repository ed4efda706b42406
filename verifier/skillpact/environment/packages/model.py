"""The packages that a skill asks for, and what came of installing them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from skillpact.environment.results import Requirement
from skillpact.sandbox.view import Link, Mount
from skillpact.skill.source import Place, Problem

NODE_MODULES = "/skillpact/node_modules"  # above both the skill and the work folder


class WantedPackage(NamedTuple):
    """One package, as one place in the skill asks for it."""

    ecosystem: str
    name: str
    text: str  # what the installer is given: a requirement for uv, a range for npm
    place: Place
    is_optional: bool = False
    module: str | None = None  # that the contract says it provides


class LockFile(NamedTuple):
    """A lock file, with the file whose packages it locks."""

    files: Mapping[str, str]  # their texts, by name
    place: Place


class WantedEnvironment(NamedTuple):
    """Packages that have to fit together."""

    packages: tuple[WantedPackage, ...] = ()
    lock: LockFile | None = None

    @property
    def is_empty(self) -> bool:
        return not self.packages and not self.lock


class InstallFailure(Exception):
    """Packages could not be installed."""

    def __init__(self, reason: str, fix: str, package: WantedPackage | None = None) -> None:
        super().__init__(f"{reason}. {fix}")
        self.reason, self.fix, self.package = reason, fix, package


class InstalledPackages:
    """What a skill's commands get beside the caller's programs, and what they lack."""

    def __init__(self, doubts: Iterable[Problem] = ()) -> None:
        self.mounts: list[Mount] = []
        self.links: list[Link] = []
        self.program_folders: list[str] = []  # go first on PATH
        self.variables: dict[str, str] = {}
        self.versions: set[str] = set()  # such as pypi:requests==2.32.3
        self.unmet: list[Requirement] = []
        self.doubts: list[Problem] = [*doubts]  # what may be the cause if a case fails
