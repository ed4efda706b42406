"""Writes that leave either the old file or the whole new one."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def replace(path: Path, content: bytes) -> None:
    """Writes `path`, keeping the mode of the file that it replaces."""
    target = path.resolve()
    with _staged(target, content, 0o666) as staged:
        if target.exists():
            staged.chmod(stat.S_IMODE(target.stat().st_mode))
        staged.replace(target)


def create(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Writes a new file. Raises FileExistsError rather than overwrite anything."""
    with _staged(path, content, mode) as staged:
        os.link(staged, path)


@contextmanager
def _staged(target: Path, content: bytes, mode: int) -> Iterator[Path]:
    staged = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield staged
    finally:
        staged.unlink(missing_ok=True)
