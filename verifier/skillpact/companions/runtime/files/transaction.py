"""Changes a set of real files all at once or not at all, however the process ends.

1. Each new file is written under a spare name, near its place.
2. Each old file is renamed to another spare name, and the new one takes its place.
3. The old files are deleted.

A journal has one line before each phase, from which `settle` undoes the first two or ends the last.
"""

import fcntl
import glob
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from skillpact.support import atomic
from skillpact.support.posix_paths import parents

Stamp = tuple[int, int, int]

_SETTLE = (
    f"import sys; sys.path.append(sys.argv[1]); import {__name__} as t; t.settle(sys.argv[2], True)"
)


class FileChange(NamedTuple):
    """What is to become of one real path."""

    path: str
    before: Stamp | None  # what must still be there; None for nothing
    source: str | None  # the file, link or folder to put there; None to remove
    mode: int | None = None  # None keeps that of the file which it replaces


class Conflict(Exception):
    """Something else has changed a path, or is writing to it. The argument is the path."""


def stamp_of(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns


def stamp_at(path: str) -> Stamp | None:
    try:
        return stamp_of(os.lstat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def commit(changes: Sequence[FileChange], journals: Path) -> None:
    """Makes all the changes, or raises and leaves everything as it was."""
    modes = {c.path: c.mode for c in changes if c.source and _is_folder(c.source)}
    removals = sorted((c for c in changes if not c.source), key=lambda c: c.path, reverse=True)
    others = (c for c in changes if c.source and not (c.path in modes and _is_folder(c.path)))
    steps = [*removals, *sorted(others, key=lambda each: each.path)]
    paths = {each.path for each in steps}
    spares = [(each.path, _spare(each.path, paths), _spare(each.path, paths)) for each in steps]
    is_durable = any(each.before for each in steps)  # only then could a power cut lose anything
    with _journal(journals) as journal:
        _append(journal, {"spares": spares, "modes": modes}, is_durable=is_durable)
        for change, (_, new, _) in zip(steps, spares, strict=True):
            with _blaming(change.path):
                _prepare(change, new)
        for _, new, _ in spares if is_durable else ():
            _flush(new)
        _append(journal, [stamp_at(new) for _, new, _ in spares], is_durable=is_durable)
        for change, (_, new, old) in zip(steps, spares, strict=True):
            with _blaming(change.path):
                _swap(change, new, old)
        _append(journal, "complete", is_durable=False)
        if is_durable:
            with suppress(OSError):  # it is too late to fail
                os.fsync(journal.fileno())


def settle_all(journals: Path) -> None:
    """Settles what a power cut has left unfinished."""
    for journal in journals.glob("*.journal"):
        settle(str(journal), False)


def settle(path: str, waits: bool) -> None:
    """Undoes or completes the transaction of a journal, unless it is still under way."""
    with suppress(FileNotFoundError, BlockingIOError), open(path, "rb") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
        if os.fstat(journal.fileno()).st_nlink:
            _settle(path)


def is_being_written(path: str) -> bool:
    """Whether a program holds the file open to write, and so would write to the replaced one."""
    if not os.path.isfile(path) or os.path.islink(path):
        return False
    try:
        with open(path, "rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # a broken lease must not end us
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:  # another's file, or a file system without leases
        return any(_writes_to(link, path) for link in glob.glob("/proc/[0-9]*/fd/*"))
    return False


def _writes_to(descriptor: str, path: str) -> bool:
    with suppress(OSError):
        return os.readlink(descriptor) == path and bool(os.lstat(descriptor).st_mode & stat.S_IWUSR)
    return False


@contextmanager
def _journal(folder: Path) -> Iterator[BinaryIO]:
    """A second process settles the journal if this one is killed."""
    path = str(folder / f"{os.urandom(8).hex()}.journal")
    settler = [sys.executable, "-ISB", "-c", _SETTLE, str(Path(__file__).parents[4]), path]
    with (
        subprocess.Popen(
            ["/bin/sh", "-c", 'trap "" INT TERM HUP; read -r _ || exec "$@"', "sh", *settler],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        ) as guard,
        open(path, "xb", buffering=0) as journal,
    ):
        fcntl.flock(journal, fcntl.LOCK_EX)
        try:
            yield journal
        finally:
            with suppress(OSError):  # the second process tries again, and so does the next call
                _settle(path)
                guard.communicate(b"\n")


def _append(journal: BinaryIO, value: Any, *, is_durable: bool) -> None:
    line = f"{json.dumps(value)}\n".encode()
    while line:
        line = line[os.write(journal.fileno(), line) :]
    if is_durable:
        os.fsync(journal.fileno())


def _spare(path: str, changing: set[str]) -> str:
    """A name in the nearest folder that stays, and so on the same file system."""
    top = [path, *(each for each in parents(path) if each in changing)][-1]
    if os.path.realpath(folder := os.path.dirname(top)) != folder or not os.path.isdir(folder):
        raise Conflict(folder)
    return str(atomic.staging_path(Path(top)))


def _prepare(change: FileChange, new: str) -> None:
    if not change.source:
        return
    if _is_folder(change.source):
        os.mkdir(new)
        return
    if not os.path.islink(change.source):
        os.chmod(change.source, 0o600)
    shutil.copy2(change.source, new, follow_symlinks=False)
    old = os.lstat(change.path) if stamp_at(change.path) else None
    if old:
        with suppress(PermissionError):
            os.lchown(new, old.st_uid, old.st_gid)
    if not os.path.islink(new):
        with suppress(PermissionError):  # a file system without modes
            os.chmod(new, (old.st_mode if old and not change.mode else change.mode or 0) & 0o777)


def _flush(new: str) -> None:
    if os.path.isfile(new) and not os.path.islink(new) and os.access(new, os.R_OK):
        with open(new, "rb") as file:
            os.fsync(file.fileno())


def _swap(change: FileChange, new: str, old: str) -> None:
    path = change.path
    if stamp_at(path) != change.before:
        raise Conflict(path)
    if _is_folder(path) and os.listdir(path):  # it holds files that the tool never saw
        if change.source:
            raise Conflict(path)
        return
    if change.before:
        os.rename(path, old)
        # Only now can nobody open it any more.
        if stamp_at(old) != change.before or is_being_written(old):
            raise Conflict(path)
    if change.source and not _move_to_free_place(new, path):
        raise Conflict(path)


def _move_to_free_place(source: str, path: str) -> bool:
    try:
        os.link(source, path, follow_symlinks=False)
    except OSError:  # a folder, or a file system without hard links
        if os.path.lexists(path):
            return False
        os.rename(source, path)
    else:
        os.unlink(source)
    return True


def _settle(journal: str) -> None:
    """Any number of attempts, each cut short anywhere, come to the same end."""
    lines = [json.loads(line) for line in Path(journal).read_bytes().split(b"\n")[:-1]]
    spares = lines[0]["spares"] if lines else []
    if len(lines) == 2:
        for (path, _, old), stamp in reversed(list(zip(spares, lines[1], strict=True))):
            _undo(path, old, tuple(stamp) if stamp else None)
    for _, new, old in spares:
        _delete(new)
        if len(lines) == 3:
            _delete(old)
    for folder, mode in sorted(lines[0]["modes"].items(), reverse=True) if len(lines) == 3 else ():
        if _is_folder(folder) and mode is not None:
            with suppress(PermissionError):
                os.chmod(folder, os.lstat(folder).st_mode & 0o7000 | mode & 0o777)
    os.unlink(journal)


def _undo(path: str, old: str, placed: tuple[int, ...] | None) -> None:
    if placed and stamp_at(path) == placed:
        _delete(path)
    if os.path.lexists(old) and stamp_at(old) == stamp_at(path):  # an earlier attempt got this far
        os.unlink(old)
    elif os.path.lexists(old) and not _move_to_free_place(old, path):
        os.rename(old, f"{path}.{os.urandom(3).hex()}.orig")  # someone has put their own there


def _delete(path: str) -> None:
    """A folder stays if someone has put something into it."""
    if not _is_folder(path):
        Path(path).unlink(missing_ok=True)
    elif not os.listdir(path):
        os.rmdir(path)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # it would name a spare file
        raise OSError(error.errno, error.strerror, path) from None
