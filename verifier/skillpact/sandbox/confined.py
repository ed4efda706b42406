"""Runs a command in bubblewrap, with strace watching from outside."""

import fcntl
import json
import os
import select
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from skillpact.sandbox import seccomp
from skillpact.sandbox.command import Command, Outcome
from skillpact.sandbox.descriptors import memory_file, process_handle
from skillpact.sandbox.limits import Watch, descendants
from skillpact.sandbox.supervisor import Process, Supervisor, kill_group
from skillpact.sandbox.system import HOSTNAME, USER_ID
from skillpact.sandbox.trace import TraceReader
from skillpact.sandbox.tracer import tracer_options
from skillpact.sandbox.view import SCRATCH_FOLDERS

if TYPE_CHECKING:
    from skillpact.sandbox.proxy import Proxy

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--clearenv", "--hostname", HOSTNAME),
    *("--uid", str(USER_ID), "--gid", str(USER_ID), "--proc", "/proc", "--dev", "/dev"),
)
_PIPE_BYTES = 2**20


class Tools(NamedTuple):
    """The paths of the programs that make up the sandbox."""

    bwrap: str
    strace: str | None
    around_strace: tuple[str, ...] = ()  # the start of a command that makes it faster


class Confined:
    """The launcher that uses the sandbox."""

    def __init__(self, supervisor: Supervisor, tools: Tools) -> None:
        self.supervisor = supervisor
        self.tools = tools

    def run(self, command: Command) -> Outcome:
        if fault := _unusable_word(command):
            return self.supervisor.not_started(f"cannot start: {fault}")
        with ExitStack() as resources:
            return _Launch(self.supervisor, self.tools, command, resources).run()


class _Launch:
    def __init__(
        self, supervisor: Supervisor, tools: Tools, command: Command, resources: ExitStack
    ) -> None:
        self._supervisor = supervisor
        self._tools = tools
        self._command = command
        self._resources = resources
        self._inherited: list[int] = []
        self._trace: tuple[int, TraceReader] | None = None
        self._proxy: Proxy | None = None
        self._status_text = b""
        self._status, status_writer = self._pipe()
        os.set_blocking(self._status, False)
        self._options = ["--json-status-fd", self._inherit(status_writer)]
        self._go_ahead: int | None = None

    def run(self) -> Outcome:
        command, supervisor = self._command, self._supervisor
        environment = {**self._open_proxy(), **command.environment}
        self._options += ["--add-seccomp-fd", self._inherit_bytes(_filter()), *_ISOLATION]
        argv = [*self._restrict(), *command.argv]
        self._options += _mount_options(command, supervisor.limits.scratch_bytes)
        self._options += [word for item in environment.items() for word in ("--setenv", *item)]
        # The options go through a file, so that no list of processes shows a secret.
        options = self._inherit_bytes(b"".join(os.fsencode(word) + b"\0" for word in self._options))
        writable = [mount.source for mount in command.view.mounts.values() if mount.is_writable]
        outcome = supervisor.run(
            command,
            [*self._tracer(), self._tools.bwrap, "--args", options, "--", *argv],
            {},
            descriptors=self._inherited,
            on_tick=self._tick,
            find_breach=Watch(supervisor.limits, writable).breach,
            end_tree=self._end_tree,
        )
        return self._complete(outcome)

    def _complete(self, outcome: Outcome) -> Outcome:
        self._read_trace()
        # bubblewrap's own failures look like exit status 1, but it reports only real ones here.
        exit_code = self._read_status().get("exit-code")
        if not outcome.failure:
            said = outcome.stderr.tail(300).strip().removeprefix("bwrap: ").removeprefix("execvp ")
            failure = f"cannot start {said or 'the sandbox'}" if exit_code is None else None
            outcome = outcome._replace(exit_code=exit_code, failure=failure)
        if self._trace:
            self._trace[1].finish(was_stopped=outcome.exit_code is None)
            outcome = outcome._replace(trace_fault=self._trace[1].fault)
        if self._proxy:
            allowed, refused = self._proxy.hosts()
            outcome = outcome._replace(hosts_allowed=allowed, hosts_refused=refused)
        return outcome

    def _restrict(self) -> list[str]:
        """Returns the words to put before the command."""
        if not (restrictions := self._command.restrictions):
            return []
        from skillpact.sandbox import landlock

        if restrictions.shows_real_folders and landlock.version() < landlock.FOR_SOCKETS:
            refusals = seccomp.compile_filter(os.uname().machine, seccomp.NO_UNIX_SOCKETS)
            self._options += ["--add-seccomp-fd", self._inherit_bytes(refusals)]
        return landlock.launcher(restrictions.programs)

    def _tracer(self) -> list[str]:
        tracing, tools = self._command.tracing, self._tools
        if not tracing or not tools.strace:
            return []
        # A named pipe, because a descriptor given to strace would reach the command too.
        path = self._resources.enter_context(self._named_pipe())
        pipe = self._own(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
        with suppress(PermissionError):  # a smaller pipe is only slower
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._trace = pipe, TraceReader(self._command.view, tracing)
        return [*tools.around_strace, tools.strace, *tracer_options(tracing), "-o", path]

    def _open_proxy(self) -> dict[str, str]:
        """The command is held back until the proxy listens inside its network namespace."""
        if not self._command.egress:
            return {}
        from skillpact.sandbox import proxy

        self._proxy = self._resources.enter_context(
            proxy.Proxy(self._command.egress, self._supervisor.listeners)
        )
        hold, self._go_ahead = self._pipe()
        self._options += ["--block-fd", self._inherit(hold)]
        return proxy.ENVIRONMENT

    def _tick(self, process: Process) -> bool:
        self._read_trace()
        if self._proxy and self._go_ahead is not None and "child-pid" in self._read_status():
            self._proxy.listen_in([task.pid for task in descendants(process.pid)])
            os.write(self._go_ahead, b"1")
            self._go_ahead = None
        return self._go_ahead is not None

    def _end_tree(self, process: Process) -> None:
        """Waits for the sandbox's first process, which the kernel lets die last."""
        if is_running := process.poll() is None:
            pids = [task.pid for task in descendants(process.pid)[:3]]
        else:  # strace ends last
            pids = [] if self._trace else [self._read_status().get("child-pid", 0)]
        handles = []
        for pid in pids:
            with suppress(OSError):
                handles.append(self._own(process_handle(pid)))
                if is_running:  # one that is just starting would outlive its group
                    os.kill(pid, signal.SIGKILL)
        kill_group(process)
        for handle in handles:
            waiter = select.poll()
            waiter.register(handle, select.POLLIN)
            waiter.poll(10_000)

    def _read_trace(self) -> None:
        """Called on a timer: waking for each line would cost more than the tracing does."""
        if self._trace:
            with suppress(BlockingIOError):
                self._trace[1].feed(os.read(self._trace[0], _PIPE_BYTES))

    def _read_status(self) -> dict[str, int]:
        with suppress(BlockingIOError):
            self._status_text += os.read(self._status, 2**12)
        lines = self._status_text.split(b"\n")[:-1]
        return {key: value for line in lines for key, value in json.loads(line).items()}

    @contextmanager
    def _named_pipe(self) -> Iterator[str]:
        path = self._supervisor.janitor.new_path("trace")
        os.mkfifo(path, 0o600)
        try:
            yield str(path)
        finally:
            path.unlink(missing_ok=True)

    def _pipe(self) -> tuple[int, int]:
        reader, writer = os.pipe()
        return self._own(reader), self._own(writer)

    def _own(self, descriptor: int) -> int:
        self._resources.callback(os.close, descriptor)
        return descriptor

    def _inherit(self, descriptor: int) -> str:
        self._inherited.append(descriptor)
        return str(descriptor)

    def _inherit_bytes(self, content: bytes) -> str:
        descriptor = self._own(memory_file())
        os.pwrite(descriptor, content, 0)
        return self._inherit(descriptor)


def _mount_options(command: Command, scratch_bytes: int) -> list[str]:
    options = []
    for folder in SCRATCH_FOLDERS:
        options += ["--size", str(scratch_bytes), "--tmpfs", folder]
    for source, target, is_writable in command.view.mounts.values():
        options += ["--bind" if is_writable else "--ro-bind", source, target]
    for path, target in command.view.links.values():
        options += ["--symlink", target, path]
    for folder in ("/proc", "/dev", "/"):
        options += ["--remount-ro", folder]
    return [*options, "--chdir", command.cwd]


@cache
def _filter() -> bytes:
    return seccomp.compile_filter(os.uname().machine)


def _unusable_word(command: Command) -> str | None:
    """A NUL would end one of bubblewrap's options and begin another."""
    if any("\0" in word for word in (*command.argv, *command.environment.values())):
        return "an argument or a variable holds a NUL character"
    if any(not name or "=" in name or "\0" in name for name in command.environment):
        return 'the name of a variable is empty, or holds "=" or a NUL character'
    return None
