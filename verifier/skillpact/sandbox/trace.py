"""Reads strace's output as a stream: joins split calls, and follows the tree of processes."""

import re
from collections import Counter
from functools import lru_cache

from skillpact.sandbox.calls import EXEC_CALLS, FORK_CALLS, Calls, Process, Unresolvable
from skillpact.sandbox.command import Tracing
from skillpact.sandbox.events import ManyThreads, UnknownParent
from skillpact.sandbox.parents import Parents
from skillpact.sandbox.strace_syntax import SystemCall, parse_call
from skillpact.sandbox.view import View

_MAX_HELD_CHARACTERS = 8 * 2**20
_MANY_THREADS = 120
_UNFINISHED = " <unfinished ...>"
_THREAD_EXEC = re.compile(r" <pid changed to (\d+) \.\.\.>$")
_START_UP = re.compile(r"^(\d+) ++((?:execve|clone|<\.\.\. execve|\+\+\+).*)", re.MULTILINE)
_CHILD = re.compile(r"(\d+) in strace's PID NS")


class TraceReader:
    """Reads strace's output. After `finish`, `fault` says why events are missing, or is None."""

    def __init__(self, view: View, tracing: Tracing) -> None:
        self.fault: str | None = None
        self._calls = Calls(view, tracing.links, tracing.observer)
        self._emit = tracing.observer
        self._parents = Parents() if tracing.infers_parents else None
        self._census_at = _MANY_THREADS
        installed = (target for target, mount in view.mounts.items() if not mount.is_writable)
        self._lines = _lines_of_interest(() if tracing.includes_loading else tuple(installed))
        self._partial_line = ""
        self._launcher: str | None = None
        self._has_ended = False
        self._root: Process | None = None
        self._processes: dict[str, Process] = {}
        self._unfinished: dict[str, str] = {}
        # A child can speak before the call that made it returns. Its lines wait here.
        self._held: dict[str, list[str]] = {}
        self._held_characters = 0

    def feed(self, chunk: bytes) -> None:
        text, _, self._partial_line = (self._partial_line + chunk.decode("latin-1")).rpartition(
            "\n"
        )
        if len(self._partial_line) > _MAX_HELD_CHARACTERS:
            self.fault, self._partial_line = "a line of the trace is too long", ""
        offset = 0
        while not self._root and (start_up := _START_UP.search(text, offset)):
            self._take(*start_up.groups())
            offset = start_up.end()
        if self._root:
            for pid, line in self._lines.findall(text, offset):
                self._take(pid, line)

    def finish(self, *, was_stopped: bool) -> None:
        while self._held and self._root:  # their parents died while making them
            self._adopt(next(iter(self._held)), self._root.fork(shares_folder=False))
        for pid in list(self._unfinished):
            self._take(pid, "+++ exited")
        self._calls.finish()
        if not was_stopped and not (self._root and self._has_ended):
            self.fault = self.fault or "the trace ends before the command does"

    def _take(self, pid: str, line: str) -> None:
        self._launcher = self._launcher or pid
        if pid == self._launcher:
            self._has_ended = line.startswith("+++ exited")
        elif self._root is None:
            self._take_before_start(pid, line)
        elif pid not in self._processes and not self._infer_parent(pid):
            self._hold(pid, line)
        elif line.startswith("+++"):
            self._take_exit(pid, line)
        else:
            if self._parents and line.startswith(FORK_CALLS):
                self._parents.begin(pid, self._processes[pid], shares_folder="CLONE_FS" in line)
            if call := self._join(pid, line):
                self._dispatch(self._processes[pid], call)
                if self._parents and not self._parents.end(pid, has_failed=bool(call.error)):
                    self._doubt_parent()

    def _infer_parent(self, pid: str) -> bool:
        if self._parents and (process := self._parents.new_process()):
            self._processes[pid] = process
        elif self._parents:
            self._doubt_parent()
        return pid in self._processes

    def _doubt_parent(self) -> None:
        self.fault, self._parents = "the origin of a process is in doubt", None
        self._emit(UnknownParent())

    def _take_before_start(self, pid: str, line: str) -> None:
        """All is bubblewrap's own work, up to the first program that it starts."""
        if pid not in self._processes:
            self._processes[pid] = Process.before_start()
        if line.startswith(("execve(", "<... execve")):
            call = self._join(pid, line)
            if call and not call.error:
                self._root = self._processes[pid]
                self._dispatch(self._root, call)
                self._processes = dict.fromkeys(self._processes, self._root)

    def _hold(self, pid: str, line: str) -> None:
        if self._held_characters > _MAX_HELD_CHARACTERS:
            self.fault = "a process of unknown origin did too much to keep track of"
        else:
            self._held.setdefault(pid, []).append(line)
            self._held_characters += len(line)

    def _adopt(self, pid: str, process: Process) -> None:
        self._processes[pid] = process
        if len(self._processes) > self._census_at:
            self._census_at += _MANY_THREADS // 4
            threads = Counter(each.folder for each in self._processes.values())
            if max(threads.values()) > _MANY_THREADS:
                self._emit(ManyThreads())
        for line in self._held.pop(pid, ()):
            self._held_characters -= len(line)
            self._take(pid, line)

    def _take_exit(self, pid: str, line: str) -> None:
        if line.startswith("+++ superseded"):
            return
        # A call that was under way may still have had its effect.
        cut_short = parse_call(self._unfinished.pop(pid, "") + ") = ?")
        if cut_short and cut_short.name not in FORK_CALLS:
            self._dispatch(self._processes[pid], cut_short)
        self._processes.pop(pid, None)

    def _join(self, pid: str, line: str) -> SystemCall | None:
        if line.endswith(_UNFINISHED):
            self._unfinished[pid] = line.removesuffix(_UNFINISHED)
            return None
        if line.endswith("...>") and (thread_exec := _THREAD_EXEC.search(line)):
            # The thread takes over its leader's id, and the result that follows is made up.
            self._unfinished[thread_exec[1]] = line[: thread_exec.start()]
            self._processes[thread_exec[1]] = self._processes.pop(pid)
            return None
        if line.startswith("<... "):
            name, _, rest = line[5:].partition(" resumed>")
            start = self._unfinished.pop(pid, "")
            if name in EXEC_CALLS and not start.startswith(name):
                start = self._take_exec_of_a_thread(pid, name)
            if not start:
                return None
            line = start + rest
        if (call := parse_call(line)) is None and not line.startswith("???("):
            self.fault = f"a line of the trace cannot be read: {line[:80]}"
        return call

    def _take_exec_of_a_thread(self, leader: str, name: str) -> str:
        """When other lines come between, strace does not say which thread's exec this ends."""
        threads = [pid for pid, start in self._unfinished.items() if start.startswith(name)]
        folder = self._processes[leader].folder
        thread = next((pid for pid in threads if self._processes[pid].folder is folder), None)
        if thread is None:
            self.fault = "a program was started by an unknown thread"
            return ""
        self._processes[leader] = self._processes.pop(thread)
        return self._unfinished.pop(thread)

    def _dispatch(self, process: Process, call: SystemCall) -> None:
        if call.name in FORK_CALLS:
            if child := _CHILD.search(call.result):
                self._adopt(child[1], process.fork(shares_folder="CLONE_FS" in call.arguments))
            return
        try:
            self._calls.interpret(process, call)
        except Unresolvable:
            self.fault = f"the tracer could not read the path of a call to {call.name}"
        except ValueError:  # a broken escape, or a NUL in a path
            self.fault = f"a call to {call.name} in the trace cannot be read"


@lru_cache
def _lines_of_interest(read_only_folders: tuple[str, ...]) -> re.Pattern[str]:
    """Most lines are programs reading their own installation. Those never reach Python."""
    folders = [f for f in read_only_folders if not f.startswith(("/skillpact/", "/etc"))]
    installed = "(?:" + "|".join(map(re.escape, [*folders, "/lib", "/lib64"])) + ")"
    path = rf'(?:AT_FDCWD<[^>\n]*+>, )?"{installed}(?:/(?!\.\.)[^"/\\\n]*+)*"'
    read_only = r"O_RDONLY(?:\|O_(?:CLOEXEC|NONBLOCK|DIRECTORY))*"
    read = rf"openat\({path}, {read_only}\) += (?:-1 |\d+<{installed}/)"
    look = rf"(?:newfstatat|statx|stat|access|readlink)\({path}.*\) += "
    of_descriptor = r'(?:newfstatat|statx)\(\d+<[^>\n]*+>, "", .*\) += '
    write = r"writev?\(\d+<(?:/|pipe:|anon_inode:)"
    dull = "|".join([read, look, of_descriptor, write, "--- "])
    return re.compile(rf"^(\d+) ++(?!{dull})(.*)", re.MULTILINE)
