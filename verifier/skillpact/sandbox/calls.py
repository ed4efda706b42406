"""The meaning of each traced system call, as events. Names cover x86-64 and arm64."""

import os
import re
from collections.abc import Mapping

from skillpact.sandbox import events
from skillpact.sandbox.events import Observer, Program, Verb
from skillpact.sandbox.socket_calls import SOCKET_CALLS, WRITE_CALLS, SocketCalls
from skillpact.sandbox.strace_syntax import SystemCall, operands
from skillpact.sandbox.view import SKILLS, WORKDIR, Resolved, View, resolve
from skillpact.support.posix_paths import is_within
from skillpact.support.shebang import interpreter_of

FORK_CALLS = ("clone", "clone3", "fork", "vfork")
EXEC_CALLS = ("execve", "execveat")
_OPEN_CALLS = ("open", "openat", "openat2", "creat")
_FOLDER_CALLS = ("chdir", "fchdir", "unshare")
_CHANGE_CALLS: dict[str, Verb] = {
    **dict.fromkeys(("mkdir", "mkdirat"), "mkdir"),
    **dict.fromkeys(("mknod", "mknodat", "symlink", "symlinkat"), "create"),
    **dict.fromkeys(("unlink", "unlinkat", "rmdir"), "remove"),
    **dict.fromkeys(("rename", "renameat", "renameat2"), "move"),
    **dict.fromkeys(("link", "linkat"), "link"),
    **dict.fromkeys(("chmod", "fchmod", "fchmodat", "truncate"), "change"),
    **dict.fromkeys(("chown", "fchown", "lchown", "fchownat"), "change"),
    **dict.fromkeys(("utime", "utimes", "futimesat", "utimensat"), "change"),
    **dict.fromkeys(("setxattr", "fsetxattr", "lsetxattr"), "change"),
    **dict.fromkeys(("removexattr", "fremovexattr", "lremovexattr"), "change"),
}
EFFECT_CALLS = (
    *FORK_CALLS,
    *EXEC_CALLS,
    *_OPEN_CALLS,
    *_FOLDER_CALLS,
    *_CHANGE_CALLS,
    *SOCKET_CALLS,
)
LOOK_CALLS = (
    *("stat", "lstat", "newfstatat", "statx", "statfs", "access", "faccessat", "faccessat2"),
    *("readlink", "readlinkat", "getxattr", "lgetxattr", "listxattr", "llistxattr"),
    *("inotify_add_watch", "name_to_handle_at"),
)

_PROCESS_LINK = re.compile(r"/proc/(?:self|thread-self)/(cwd|root|exe|fd/\d+)")
_BEFORE_START = Program("", None, (), None)
_MAX_LINKS = 100_000


class Unresolvable(Exception):
    """A call succeeded on a path that the trace does not show."""


class Folder:
    """A current folder. Threads share one."""

    def __init__(self, path: str) -> None:
        self.path = path


class Process:
    """What is known of one traced process."""

    def __init__(self, program: Program, folder: Folder) -> None:
        self.program = program
        self.folder = folder
        self.handles: dict[str, str] = {}  # files opened to be used as /proc/self/fd/N

    @classmethod
    def before_start(cls) -> "Process":
        return cls(_BEFORE_START, Folder(WORKDIR))

    def fork(self, *, shares_folder: bool) -> "Process":
        return Process(self.program, self.folder if shares_folder else Folder(self.folder.path))


class Calls:
    """Interprets system calls as events."""

    def __init__(self, view: View, links: Mapping[str, str], observer: Observer) -> None:
        self._view = view
        # The trace is read a little late, so links in writable places are known from it alone.
        self._links = {"/dev/fd": "/proc/self/fd", **view.scratch_links, **links}
        self._emit = observer
        self._sockets = SocketCalls(observer)

    def interpret(self, process: Process, call: SystemCall) -> None:
        if call.name in _OPEN_CALLS:
            self._open(process, call)
        elif call.name in _CHANGE_CALLS:
            self._change(process, call, _CHANGE_CALLS[call.name])
        elif call.name in EXEC_CALLS:
            self._exec(process, call)
        elif call.name in _FOLDER_CALLS:
            self._change_folder(process, call)
        elif call.name in SOCKET_CALLS or call.name in WRITE_CALLS:
            for name in self._sockets.interpret(process.program, call):
                self._socket_file(process, call, name)
        else:
            for path in _paths(process, call)[:1]:
                self._emit(events.Looked(process.program, self._resolve(process, path).path))

    def finish(self) -> None:
        self._sockets.finish()

    def _resolve(self, process: Process, path: str, *, follow: bool = True) -> Resolved:
        def read_link(here: str) -> str | None:
            if here.startswith("/proc/") and (own := _PROCESS_LINK.fullmatch(here)):
                known = {"cwd": process.folder.path, "root": "/", "exe": process.program.file}
                return known.get(own[1]) or process.handles.get(own[1])
            return self._links.get(here) or self._view.read_link(here)

        resolved = resolve(path, read_link, follow=follow)
        for detour in resolved.detours:
            self._emit(events.Looked(process.program, detour))
        return resolved

    def _open(self, process: Process, call: SystemCall) -> None:
        flags = "O_WRONLY|O_CREAT|O_TRUNC" if call.name == "creat" else call.flags
        paths = _paths(process, call, is_rooted="RESOLVE_IN_ROOT" in flags)
        opened = call.result_file
        if opened is None and call.result[0].isdigit():
            raise Unresolvable
        follow = "O_NOFOLLOW" not in flags and "O_EXCL" not in flags
        named = self._resolve(process, paths[0], follow=follow).path if paths else ""
        path = opened or named  # the kernel's word goes before ours
        if not path.startswith("/"):
            return
        if "O_PATH" in flags or "O_TMPFILE" in flags:
            if opened and len(process.handles) < 1024:
                process.handles[f"fd/{call.result.partition('<')[0]}"] = opened
            self._emit(events.Looked(process.program, named))
            return
        self._emit(
            events.Opened(
                process.program,
                path,
                call.error,
                reads="O_WRONLY" not in flags,
                writes="O_RDONLY" not in flags,
                creates="O_CREAT" in flags,
                truncates="O_TRUNC" in flags,
                appends="O_APPEND" in flags,
                is_exclusive="O_EXCL" in flags and "O_CREAT" in flags,
            )
        )

    def _change(self, process: Process, call: SystemCall, verb: Verb) -> None:
        is_symlink = call.name.startswith("symlink")
        paths = _paths(process, call, skip=is_symlink)
        needed = 2 if verb in ("move", "link") else 1
        if len(paths) < needed:
            if call.result == "0":
                raise Unresolvable
            return
        if not paths[needed - 1].startswith("/"):  # a socket or a pipe
            return
        follow = verb == "change" and call.name[0] != "l" and "NOFOLLOW" not in call.flags
        path = self._resolve(process, paths[needed - 1], follow=follow).path
        source = ""
        if needed == 2:
            source = self._resolve(process, paths[0], follow="_FOLLOW" in call.flags).path
        is_exchange = "RENAME_EXCHANGE" in call.flags
        if call.error is None:
            target = next(operands(call.arguments)).text if is_symlink else None
            self._track_links(verb, path, source, target, is_exchange)
        self._emit(events.Changed(process.program, verb, path, call.error, source))
        if is_exchange:
            self._emit(events.Changed(process.program, verb, source, call.error, path))

    def _track_links(
        self, verb: Verb, path: str, source: str, target: str | None, is_exchange: bool
    ) -> None:
        links = self._links
        if verb == "move":
            moves = [(source, path), (path, source)] if is_exchange else [(source, path)]
            moved = {
                after + link[len(before) :]: links.pop(link)
                for before, after in moves
                for link in [link for link in links if is_within(link, before)]
            }
            links.pop(path, None)
            links.update(moved)
        elif verb == "remove":
            links.pop(path, None)
        elif target := target or links.get(source):
            if len(links) >= _MAX_LINKS:
                raise Unresolvable
            links[path] = target

    def _exec(self, process: Process, call: SystemCall) -> None:
        paths, program = _paths(process, call), process.program
        if not paths:
            if call.error is None:
                raise Unresolvable
            return
        file, _, aliases = self._resolve(process, paths[0])
        if call.error:
            self._emit(events.Looked(program, file))
            if call.error == "ENOENT":
                self._emit(events.NotFound(program, paths[0]))
            return
        names = [path for path in (*aliases, file) if self._is_installed(path)]
        name = names[0].rpartition("/")[2] if self._is_installed(file) else None
        if aliases and aliases[0].endswith("/exe") and file == program.file:
            name = program.name
        strings = [operand.text for operand in operands(call.arguments) if not operand.descriptor]
        parent = None if program is _BEFORE_START else program
        process.program = Program(file, name, tuple(strings[1:]), parent)
        process.handles = {}
        self._emit(events.Started(process.program, self._interpreter(file)))

    def _is_installed(self, path: str) -> bool:
        return self._view.is_read_only(path) and not is_within(path, SKILLS)

    def _interpreter(self, file: str) -> str:
        script = self._view.host_path(file) if self._view.is_read_only(file) else None
        return os.path.basename(interpreter_of(script) or "") if script else ""

    def _change_folder(self, process: Process, call: SystemCall) -> None:
        if call.name == "unshare":
            if call.error is None and "CLONE_FS" in call.arguments:
                process.folder = Folder(process.folder.path)
        elif paths := _paths(process, call):
            path = self._resolve(process, paths[0]).path
            self._emit(events.Looked(process.program, path))
            if call.error is None:
                process.folder.path = path
        elif call.result == "0":
            raise Unresolvable

    def _socket_file(self, process: Process, call: SystemCall, name: str) -> None:
        path = self._resolve(process, _join(process.folder.path, name)).path
        if call.name == "bind":
            self._emit(events.Changed(process.program, "create", path, call.error))
        else:
            self._emit(events.Looked(process.program, path))


def _paths(
    process: Process, call: SystemCall, *, skip: bool = False, is_rooted: bool = False
) -> list[str]:
    """A call's first two paths, each joined to the descriptor or folder that it is relative to.

    In a rooted call, absolute paths are relative to it too.
    """
    paths: list[str] = []
    base: str | None = None
    for text, descriptor in operands(call.arguments):
        if skip:
            skip = False
        elif descriptor:
            if descriptor == "AT_FDCWD":
                process.folder.path = text
            base = text
        elif call.name[0] == "f" and call.name.endswith("xattr"):
            break  # the strings of these calls are no paths
        else:
            paths.append(
                _join(base or process.folder.path, text.lstrip("/") if is_rooted else text)
            )
            base = None
            if len(paths) == 2:
                break
    return [*paths, base] if base else paths


def _join(folder: str, name: str) -> str:
    if name.startswith("/") or not name:
        return name or folder
    return f"{folder}/{name}"
