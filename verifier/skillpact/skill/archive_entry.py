"""What the readers of all kinds of archive have in common: their entries and their limits."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skillpact.skill.files import Kind

MAX_ENTRIES = 30_000
MAX_BYTES = 4 * 2**30
CHUNK = 2**16

FileToPack = tuple[str, Path, int]  # its name in the archive, where it is, and its mode


class ArchiveEntry(NamedTuple):
    """One file or folder of an archive, as its header describes it."""

    name: str
    kind: Kind
    size: int
    mode: int
    chunks: Iterator[bytes]  # its content, never more than `size`; read it before the next entry
