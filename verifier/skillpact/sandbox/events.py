"""What a confined command did. Paths are the sandbox's own, absolute and free of links."""

from collections.abc import Callable
from typing import Final, Literal, NamedTuple


class Program:
    """One start of a program. Its threads, and its forks until they start another, share it."""

    def __init__(
        self, file: str, name: str | None, argv: tuple[str, ...], parent: "Program | None"
    ) -> None:
        self.file: Final = file
        self.name: Final = name  # what it was called by, if that is an installed, read-only file
        self.argv: Final = argv
        self.parent: Final = parent

    @property
    def label(self) -> str:
        return self.name or self.file.rpartition("/")[2]


class Started(NamedTuple):
    """A program was started."""

    program: Program
    interpreter: str  # that the first line of a read-only script names, or empty


class NotFound(NamedTuple):
    """An attempt to start a program that the sandbox does not hold."""

    program: Program
    path: str


class Opened(NamedTuple):
    """A program opened a file, or tried to."""

    program: Program
    path: str
    error: str | None  # such as "ENOENT"
    reads: bool
    writes: bool = False
    creates: bool = False  # if the file was absent
    truncates: bool = False
    appends: bool = False
    is_exclusive: bool = False

    @property
    def may_change(self) -> bool:
        return self.writes or self.creates or self.truncates


Verb = Literal["create", "mkdir", "change", "remove", "move", "link"]


class Changed(NamedTuple):
    """A program changed a path without opening it, or tried to."""

    program: Program
    verb: Verb
    path: str
    error: str | None
    source: str = ""  # of a move or a hard link


class Looked(NamedTuple):
    """A question about a path, such as `stat`, that touches no content."""

    program: Program
    path: str


class Contacted(NamedTuple):
    """A program tried to reach a host."""

    program: Program
    host: str
    port: int | None  # None for a look-up


class UnreadQuery:
    """A socket was connected to a name server. Only a trace with writes shows what it sent."""


class ManyThreads:
    """One program has so many threads that the tracer slows with each new one."""


class UnknownParent:
    """The order of the trace does not show which process made another. This breaks the trace."""


class Bound(NamedTuple):
    """The command has a socket of its own on this port."""

    port: int


Event = (
    Started
    | NotFound
    | Opened
    | Changed
    | Looked
    | Contacted
    | Bound
    | UnreadQuery
    | ManyThreads
    | UnknownParent
)
Observer = Callable[[Event], None]
