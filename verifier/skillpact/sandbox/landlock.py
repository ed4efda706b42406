"""Limits the programs and sockets that a confined command can use, through Landlock.

Landlock forbids mounting, so it is switched on inside the finished sandbox, by a launcher.
"""

import os
import sys
from functools import cache
from pathlib import Path

from skillpact.sandbox.view import Mount, View

FOR_PROGRAMS = 2  # Linux 5.19. Before that, no file could be moved to another folder.
FOR_SOCKETS = 9  # Linux 7.1

_CREATE_RULESET, _VERSION = 444, 1
_LAUNCHER = "/skillpact/launcher.py"


@cache
def version() -> int:
    """That of the kernel's Landlock; 0 without it."""
    import ctypes

    arguments = map(ctypes.c_long, (_CREATE_RULESET, 0, 0, _VERSION))
    return max(0, int(ctypes.CDLL(None).syscall(*arguments)))


def with_launcher(view: View) -> View:
    """Adds the launcher, and the Python that runs it."""
    libraries = (os.path.realpath(f"{sys.base_prefix}/{name}") for name in ("lib", "lib64"))
    for path in (*libraries, os.path.realpath(sys.executable)):
        if os.path.exists(path) and view.host_path(path) != path:
            view = view.adding(Mount(path, path))
    return view.adding(Mount(str(Path(__file__).with_name("landlock_launcher.py")), _LAUNCHER))


def launcher(programs: tuple[str, ...] | None) -> list[str]:
    """The words to put before a command that may start only `programs`, or any if None."""
    blocks_sockets = version() >= FOR_SOCKETS
    if programs is None and not blocks_sockets:
        return []
    python = os.path.realpath(sys.executable)
    return [python, "-ISB", _LAUNCHER, "sockets" * blocks_sockets, *(programs or "/"), "--"]
