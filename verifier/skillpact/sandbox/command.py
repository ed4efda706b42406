"""A command to run, and how it ended."""

import threading
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from skillpact.sandbox.events import Observer
from skillpact.sandbox.output import Output
from skillpact.sandbox.view import WORKDIR, View

PROXY_PORT = 18080
UNDECLARED_HOST = "it is not declared"  # one of the reasons for which the proxy refuses


class Cancelled(Exception):
    """The command was ended because nobody wants its result any more."""


class Tracing(NamedTuple):
    """Who receives a command's events, and which ones."""

    observer: Observer
    links: Mapping[str, str]  # those in the writable mounts when the command starts
    includes_looks: bool = False  # `stat` and its like, which double the tracer's cost
    includes_loading: bool = False  # programs' reads of their own installation
    includes_writes: bool = False  # `write` and its like, with which some resolvers send a query
    infers_parents: bool = False  # from the order of the trace, which is fast but may fail


class Egress(NamedTuple):
    """Which hosts the proxy lets a command reach."""

    allows: Callable[[str], bool]
    local_refusal: str | None  # why local addresses are closed, or None when they are open
    ports: frozenset[int] | None = None  # None for any
    own_servers: frozenset[tuple[str, int]] = frozenset()  # the caller's, open even if local

    @classmethod
    def of(
        cls, allows: Callable[[str], bool], *, declares_local: bool, allows_local: bool
    ) -> "Egress":
        if not declares_local:
            return cls(allows, 'the contract does not declare "@local"')
        return cls(allows, None if allows_local else "the caller has not given `--allow-local`")


class Restrictions(NamedTuple):
    """For a command that runs on the caller's files. Its view needs `landlock.with_launcher`."""

    programs: tuple[str, ...] | None  # the files and folders that it may run; None for any
    shows_real_folders: bool  # in which a program of the host may listen on a socket


class Command(NamedTuple):
    """A command, with all that the sandbox needs to run it."""

    argv: tuple[str, ...]
    environment: Mapping[str, str]
    view: View
    timeout: float
    tracing: Tracing | None = None
    egress: Egress | None = None
    cancel: threading.Event | None = None
    cwd: str = WORKDIR
    stdin: int | None = None  # a descriptor to read from
    on_stdout: Callable[[bytes], None] | None = None  # told each piece as it comes
    max_stdout_bytes: int | None = None
    on_stderr: Callable[[bytes], None] | None = None
    restrictions: Restrictions | None = None


class Outcome(NamedTuple):
    """How a command ended, and what it printed."""

    exit_code: int | None  # None when it did not start, or was stopped
    stdout: Output
    stderr: Output
    seconds: float
    failure: str | None = None  # why there is no exit code
    was_stopped: bool = False  # by a limit
    timed_out: bool = False
    trace_fault: str | None = None
    hosts_allowed: tuple[str, ...] = ()
    hosts_refused: Mapping[str, str] = {}  # each with the reason

    def close(self) -> None:
        self.stdout.close()
        self.stderr.close()


class Launcher(Protocol):
    """Runs commands, in a sandbox or without one."""

    def run(self, command: Command) -> Outcome: ...
