"""What the caller decides about the place in which skills run. A contract can widen none of it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from skillpact.support import host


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
    install: bool = False  # the packages that each skill needs
    public_indexes_only: bool = False  # for a stranger, whose test could print a private package
    on_install: Callable[[str], None] = lambda _: None  # told what is under way, or "" at its end


def package_cache() -> Path:
    """The folder in which installed packages are kept between runs."""
    return host.own_folder("XDG_CACHE_HOME", ".cache") / "environments"
