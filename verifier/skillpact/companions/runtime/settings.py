"""What the caller decides about running tools. No skill can widen any of it."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from skillpact.companions.runtime.audit_log import Record
from skillpact.companions.runtime.tools import Tool
from skillpact.environment.options import EnvironmentOptions
from skillpact.policy.model import Policy


class Question(NamedTuple):
    """A request for the user's approval of a call."""

    tool: Tool
    reasons: tuple[str, ...]


class Settings(NamedTuple):
    """The caller's settings for running tools."""

    cwd: str | None = None  # the working folder; by default the current one
    allow: Collection[str] = ()  # capabilities that need no question
    approved: Collection[str] = ()  # tools that need none
    policy: Policy | None = None
    ask: Callable[[Question], bool] | None = None  # without it, the answer is no
    veto: Callable[[Tool, Any], str | None] | None = None  # a reason to deny these arguments
    audit_log: str | None = None  # by default in the user's state folder
    on_record: Callable[[Record], None] | None = None
    pass_env: tuple[str, ...] = ()
    skills_path: tuple[str, ...] = ()
    allow_local: bool = False
    is_confined: bool = True
    extra_folders: tuple[str, ...] = ()  # shown read-only
    install: bool = False  # the packages that a skill needs, on its first call
    added_folders: tuple[str, ...] = ()  # whose files the arguments may name, beside those of `cwd`

    @property
    def options(self) -> EnvironmentOptions:
        return EnvironmentOptions(
            jobs=4,
            pass_env=self.pass_env,
            skills_path=self.skills_path,
            extra_folders=self.extra_folders,
            is_confined=self.is_confined,
            install=self.install,
        )
