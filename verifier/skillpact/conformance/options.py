"""What the caller decides about a test run. A contract can widen none of it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

AuditMode = Literal["fail", "warn", "off"]  # the first is the default


class TestOptions(NamedTuple):
    jobs: int = 1
    only: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    skills_path: tuple[str, ...] = ()
    known_skills: Mapping[str, str] = {}  # the folders of the run's other skills, by name
    extra_folders: tuple[str, ...] = ()  # shown read-only in the sandbox
    audit: AuditMode = "fail"
    check_idempotent: bool = False
    allow_local: bool = False
    network_skip_reason: str | None = None
    timeout_scale: float = 1.0
    is_confined: bool = True
