"""Bounds on what a command may use, and the watch that is kept on them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple


class Limits(NamedTuple):
    """The most that one command may use."""

    output_bytes: int = 256 * 2**20
    tasks: int = 1024  # processes and threads
    disk_bytes: int = 4 * 2**30
    scratch_bytes: int = 2**30  # for each of /tmp and the like, which live in memory
    files: int = 250_000
    share_of_memory: float = 0.75


class Task(NamedTuple):
    """One process's threads and memory."""

    pid: int
    threads: int
    resident_pages: int


def descendants(ancestor: int) -> list[Task]:
    """The processes below one, nearest first."""
    children: dict[int, list[Task]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            fields = file.read(1024).rpartition(b")")[2].split()
            task = Task(int(name), int(fields[17]), int(fields[21]))
            children.setdefault(int(fields[1]), []).append(task)
    found = children.pop(ancestor, [])
    for task in found:
        found += children.pop(task.pid, [])
    return found


class Watch:
    """Tells when a running command passes a limit."""

    def __init__(self, limits: Limits, writable_folders: Sequence[str]) -> None:
        self._limits = limits
        self._folders = writable_folders
        self._disk_at_start = os.statvfs(writable_folders[0])

    def breach(self, pid: int) -> str | None:
        limits, tasks = self._limits, descendants(pid)
        if sum(task.threads for task in tasks) > limits.tasks:
            return f"it ran over {limits.tasks:,} processes and threads"
        pages = sum(task.resident_pages for task in tasks)
        if pages > limits.share_of_memory * os.sysconf("SC_PHYS_PAGES"):
            return f"it took over {limits.share_of_memory:.0%} of the machine's memory"
        return self._disk_breach(tasks)

    def _disk_breach(self, tasks: list[Task]) -> str | None:
        """Free space is quick to ask for, but others use the disk too, so it is only a hint."""
        limits, before, now = self._limits, self._disk_at_start, os.statvfs(self._folders[0])
        bytes_lost = (before.f_bfree - now.f_bfree) * now.f_frsize
        files_lost = before.f_ffree - now.f_ffree
        if bytes_lost <= limits.disk_bytes and files_lost <= limits.files:
            return None
        sizes = {status.st_ino: status.st_blocks * 512 for status in self._files_in_use(tasks)}
        # A command can hide files from that count, but not for long.
        if len(sizes) > limits.files or files_lost > 4 * limits.files:
            return f"it made over {limits.files:,} files"
        if sum(sizes.values()) > limits.disk_bytes or bytes_lost > 4 * limits.disk_bytes:
            return f"it wrote over {limits.disk_bytes >> 20:,} MiB"
        return None

    def _files_in_use(self, tasks: list[Task]) -> Iterator[os.stat_result]:
        pending = list(self._folders)
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        for task in tasks:
            with suppress(OSError), os.scandir(f"/proc/{task.pid}/fd") as descriptors:
                yield from (s for s in (each.stat() for each in descriptors) if s.st_nlink == 0)
