"""What the caller decides about the place in which skills run. A contract can widen none of it."""

from collections.abc import Mapping
from typing import NamedTuple


class EnvironmentOptions(NamedTuple):
    """The caller's options for the environment of all skills."""

    jobs: int = 1
    pass_env: tuple[str, ...] = ()
    skills_path: tuple[str, ...] = ()
    known_skills: Mapping[str, str] = {}  # the folders of the run's other skills, by name
    extra_folders: tuple[str, ...] = ()  # shown read-only in the sandbox
    allow_local: bool = False
    timeout_scale: float = 1.0
    is_confined: bool = True
