"""The file system as a confined command sees it."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from skillpact.support.posix_paths import is_within

WORKDIR = "/skillpact/work"
HOME = f"{WORKDIR}/.home"
TMPDIR = f"{WORKDIR}/.tmp"
SKILLS = "/skillpact/skills"
SCRATCH_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
OWN_SCRATCH = "/tmp/skillpact"  # for the caches of tools that the verifier sets up

_MAX_LINKS = 40  # the kernel's own limit
_MAX_REMEMBERED = 10_000


class Mount(NamedTuple):
    """A path of the host, shown at a path in the sandbox."""

    source: str  # on the host
    target: str
    is_writable: bool = False


class Link(NamedTuple):
    """A symbolic link that is made in the sandbox."""

    path: str
    target: str


class Resolved(NamedTuple):
    """A path with its links followed, and the links on the way."""

    path: str
    detours: tuple[str, ...] = ()  # the links followed, and the folders left again by ".."
    aliases: tuple[str, ...] = ()  # the links among those that stood for the file itself


def resolve(path: str, read_link: Callable[[str], str | None], *, follow: bool = True) -> Resolved:
    """Walks an absolute path as the kernel would. `follow` is about its last step."""
    pending, current = path.split("/")[::-1], ""
    detours: list[str] = []
    aliases: list[str] = []
    links_followed = 0
    while pending:
        step = pending.pop()
        if step == "..":
            detours.append(current or "/")
            current = current.rpartition("/")[0]
        elif step not in ("", "."):
            here = f"{current}/{step}"
            target = read_link(here) if (pending or follow) else None
            if target is None or links_followed == _MAX_LINKS:
                current = here
                continue
            links_followed += 1
            detours.append(here)
            if not pending:
                aliases.append(here)
            current = "" if target.startswith("/") else current
            pending += target.split("/")[::-1]
    return Resolved(current or "/", tuple(detours), tuple(aliases))


class View:
    """An allow-list: nothing of the host shows but these mounts."""

    def __init__(self, mounts: Iterable[Mount] = (), links: Iterable[Link] = ()) -> None:
        self.mounts = {mount.target: mount for mount in mounts}
        self.links = {link.path: link for link in links}
        # A command can replace these, so only its trace tells where they lead.
        self.scratch_links = {
            path: target for path, target in self.links.values() if is_within(path, OWN_SCRATCH)
        }
        self._deepest_first = sorted(((f"{t}/", m) for t, m in self.mounts.items()), reverse=True)
        self._fixed_links: dict[str, str | None] = {}

    def adding(self, *mounts: Mount) -> "View":
        return View([*self.mounts.values(), *mounts], self.links.values())

    def mount_of(self, path: str) -> Mount | None:
        inside = f"{path}/"
        return next(
            (mount for start, mount in self._deepest_first if inside.startswith(start)), None
        )

    def is_read_only(self, path: str) -> bool:
        mount = self.mount_of(path)
        return mount is not None and not mount.is_writable

    def host_path(self, resolved: str) -> str | None:
        """Where a path without links is on the host, if it is there at all."""
        mount = self.mount_of(resolved)
        return mount.source + resolved[len(mount.target) :] if mount else None

    def has(self, path: str) -> bool:
        """Whether a command would find something there, in one of the mounts."""
        return os.path.lexists(self.host_path(resolve(path, self.read_link).path) or "")

    def read_link(self, path: str) -> str | None:
        """The target of a link that no command can change."""
        if path in self._fixed_links:
            return self._fixed_links[path]
        is_fixed = path in self.links and path not in self.scratch_links
        target = self.links[path].target if is_fixed else None
        if self.is_read_only(path):
            with suppress(OSError, ValueError):
                target = os.readlink(self.host_path(path) or "")
        if len(self._fixed_links) < _MAX_REMEMBERED:
            self._fixed_links[path] = target
        return target
