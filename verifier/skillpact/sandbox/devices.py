"""Keeps a command that root started from changing the host's device files."""

import ctypes

_CLONE_NEWNS = 0x20000
_REMOUNT_READ_ONLY = 0x1 | 0x2 | 0x20 | 0x1000  # MS_RDONLY, MS_NOSUID, MS_REMOUNT, MS_BIND


def protect_from_this_thread() -> None:
    """Root owns /dev/null and its like, so even without capabilities it could `chmod` them.

    The calling thread gets mounts of its own, in which /dev is read-only. The devices still
    work. Inside an unprivileged container this fails, and /dev is the container's own.
    """
    libc = ctypes.CDLL(None)
    if libc.unshare(_CLONE_NEWNS) == 0:
        libc.mount(None, b"/dev", None, ctypes.c_ulong(_REMOUNT_READ_ONLY), None)
