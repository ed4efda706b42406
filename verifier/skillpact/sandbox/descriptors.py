"""Two system calls that `os` lacks in a Python built for old systems, such as conda's."""

import os

_PIDFD_OPEN = 434
_MEMFD_CREATE = {"x86_64": 319, "aarch64": 279}
_CLOSE_ON_EXEC = 1


def memory_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("skillpact")
    return _call(_MEMFD_CREATE[os.uname().machine], b"skillpact", _CLOSE_ON_EXEC)


def process_handle(pid: int) -> int:
    return os.pidfd_open(pid) if hasattr(os, "pidfd_open") else _call(_PIDFD_OPEN, pid, 0)


def _call(*arguments: int | bytes) -> int:
    import ctypes

    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
