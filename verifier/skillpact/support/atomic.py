"""Writes that leave either the old file or the whole new one."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def replace(path: Path, content: bytes) -> None:
    """Writes `path`, keeping the mode and the owner of the file that it replaces."""
    target = path.resolve()
    with _staged(target, content, 0o666) as staged:
        if target.exists():
            old = target.stat()
            with suppress(OSError, AttributeError):  # only root may give a file away
                os.lchown(staged, -1, old.st_gid)
                os.lchown(staged, old.st_uid, -1)
            staged.chmod(stat.S_IMODE(old.st_mode))
        staged.replace(target)


def create(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Writes a new file. Raises FileExistsError rather than overwrite anything."""
    with _staged(path, content, mode) as staged:
        os.link(staged, path)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Makes others who lock `path` wait. The lock is on its folder, since the file is replaced."""
    with ExitStack() as cleanup:
        with suppress(ImportError, OSError):  # Windows and some network drives have no such lock
            import fcntl

            folder = os.open(path.resolve().parent, os.O_RDONLY)
            cleanup.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def staging_path(target: Path) -> Path:
    """Beside the target, since a rename cannot cross file systems."""
    return target.with_name(f".skillpact-{os.urandom(6).hex()}.tmp")


def is_leftover(path: str) -> bool:
    """Whether this is the unfinished file of a write that was killed."""
    return path.endswith(".tmp") and bool(re.search(r"(^|/)\.skillpact-[0-9a-f]{12}\.tmp$", path))


@contextmanager
def _staged(target: Path, content: bytes, mode: int) -> Iterator[Path]:
    staged = staging_path(target)
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield staged
    except OSError as error:  # it would name the staged file, or none at all
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        with suppress(OSError):
            staged.unlink()
