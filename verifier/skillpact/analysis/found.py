"""What reading a skill's files shows. Each fact has a line, and none is a judgement."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from skillpact.skill.scopes import EFFECTS, Effect
from skillpact.skill.source import Place

FoundKind = Literal[
    "network", "exec", "read", "write", "variable", "package", "grant", "hook", "opaque"
]
Origin = Literal["code", "instructions", "frontmatter", "plugin"]


class Listed(NamedTuple):
    """A package, with its version or constraint as it was written."""

    ecosystem: str
    name: str
    version: str = ""
    text: str = ""  # all of it, with any extras and marker
    launcher: str = ""  # `uv run`, `uvx` or `npx`, where one fetches it for a command


class Found(NamedTuple):
    """One thing that a file can do."""

    kind: FoundKind
    target: str | None  # None: it cannot be worked out
    origin: Origin
    place: Place
    # What starts a hook, or why something is opaque.
    detail: str = ""
    is_certain: bool = True  # otherwise it only may follow from what is written
    is_secret: bool = False  # a variable, or a path that holds secrets or runs code later
    is_unasked: bool = False  # a hook does it, or it brings code that is then run
    package: Listed | None = None
    path: str = ""  # of its file, within the skill
    identity: str = ""  # what tells it from others of its kind, where the target does not
    is_declared: bool = False  # by the contract, once it has been held against one
    is_not_run: bool = False  # the contract marks its file as a template or a sample

    @property
    def effect(self) -> Effect | None:
        return self.kind if self.kind in EFFECTS else None


class Analysis(NamedTuple):
    """All that was found in one skill or plugin."""

    found: tuple[Found, ...] = ()
    programs: tuple[str, ...] = ()  # its files that are meant to be started
    has_code: bool = False
    interpreters: frozenset[str] = frozenset()  # that its own scripts need
    used_by: Mapping[str, set[str]] = {}  # for each file, those that start or include it
    files_read: frozenset[Path] = frozenset()  # their real paths, which may be outside its folder
    digest_of: Callable[[str], str] = str  # of one of its files or folders
