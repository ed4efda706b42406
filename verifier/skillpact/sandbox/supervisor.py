"""Sees one process tree through: collects its output, holds it to its limits, and ends it."""

import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from skillpact.sandbox.command import Cancelled, Command, Outcome
from skillpact.sandbox.janitor import Janitor
from skillpact.sandbox.limits import Limits
from skillpact.sandbox.listeners import Listeners
from skillpact.sandbox.output import Output

_TICK_MILLISECONDS = 20
_WATCH_SECONDS = 0.25

Process = subprocess.Popen[bytes]


class Supervisor:
    """Starts and watches commands, and owns the private folder. Use it as a context manager."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.janitor = Janitor()
        self.listeners = Listeners()
        self.interrupted = threading.Event()
        self._starter = ThreadPoolExecutor(1, initializer=_prepare_starter)

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *_: object) -> None:
        self.interrupted.set()
        self._starter.shutdown()
        self.listeners.close()
        self.janitor.close()

    def run(
        self,
        command: Command,
        argv: Sequence[str],
        environment: Mapping[str, str],
        *,
        cwd: str = "/",
        descriptors: Sequence[int] = (),
        on_tick: Callable[[Process], bool] = lambda _: False,  # returns whether it is in a hurry
        find_breach: Callable[[int], str | None] = lambda _: None,
        end_tree: Callable[[Process], None] | None = None,
    ) -> Outcome:
        self._raise_if_cancelled(command)
        started = time.monotonic()

        def start() -> Process:
            return subprocess.Popen(
                argv,
                env=environment,
                cwd=cwd,
                stdin=subprocess.DEVNULL if command.stdin is None else command.stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=descriptors,
                start_new_session=True,
            )

        try:
            process = self._starter.submit(start).result()
        except OSError as error:
            return self.not_started(f"cannot start {command.argv[0]}: {error.strerror}")
        stdout = Output(self.janitor.folder, command.on_stdout)
        stderr = Output(self.janitor.folder, command.on_stderr)
        with process:
            self.janitor.note(process.pid, is_live=True)
            try:
                breach = self._attend(process, command, (stdout, stderr), on_tick, find_breach)
            finally:
                (end_tree or kill_group)(process)
                self.janitor.note(process.pid, is_live=False)
        exit_code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        seconds = time.monotonic() - started
        return Outcome(
            None if breach else exit_code,
            stdout,
            stderr,
            seconds,
            breach,
            bool(breach),
            bool(breach) and seconds > command.timeout,
        )

    def not_started(self, failure: str) -> Outcome:
        return Outcome(None, Output(self.janitor.folder), Output(self.janitor.folder), 0, failure)

    def _attend(
        self,
        process: Process,
        command: Command,
        outputs: tuple[Output, Output],
        on_tick: Callable[[Process], bool],
        find_breach: Callable[[int], str | None],
    ) -> str | None:
        """Returns when the process has ended, or with the limit that it broke."""
        pipes = (pipe.fileno() for pipe in (process.stdout, process.stderr) if pipe)
        open_pipes = dict(zip(pipes, outputs, strict=True))
        poller = select.poll()
        for pipe in open_pipes:
            poller.register(pipe, select.POLLIN)
        deadline = time.monotonic() + command.timeout
        next_watch = time.monotonic() + _WATCH_SECONDS
        is_hurried = command.egress is not None
        while True:
            has_ended = process.poll() is not None
            patience = _TICK_MILLISECONDS if open_pipes and not is_hurried else 1
            ready = poller.poll(0 if has_ended else patience)
            for pipe, _ in ready:
                if chunk := os.read(pipe, 2**16):
                    open_pipes[pipe].write(chunk)
                else:
                    poller.unregister(pipe)
                    del open_pipes[pipe]
            if has_ended and not ready:
                return None
            self._raise_if_cancelled(command)
            is_hurried = on_tick(process)
            if excess := self._excess(command, *outputs):
                return f"stopped: it printed over {excess}"
            if time.monotonic() > deadline:
                return f"timeout: it did not end within {command.timeout:g} s"
            if time.monotonic() > next_watch:
                if breach := find_breach(process.pid):
                    return f"stopped: {breach}"
                next_watch = time.monotonic() + _WATCH_SECONDS

    def _excess(self, command: Command, stdout: Output, stderr: Output) -> str | None:
        if command.max_stdout_bytes is not None and stdout.size > command.max_stdout_bytes:
            return f"{command.max_stdout_bytes:,} bytes"
        is_over = stdout.size + stderr.size > self.limits.output_bytes
        return f"{self.limits.output_bytes >> 20} MiB" if is_over else None

    def _raise_if_cancelled(self, command: Command) -> None:
        if self.interrupted.is_set() or (command.cancel and command.cancel.is_set()):
            raise Cancelled


def kill_group(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _prepare_starter() -> None:
    if os.geteuid() == 0 and os.uname().sysname == "Linux":
        from skillpact.sandbox.devices import protect_from_this_thread

        protect_from_this_thread()
