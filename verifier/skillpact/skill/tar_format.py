"""Reads and writes .tar.gz files."""

import gzip
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from skillpact.skill.archive_entry import CHUNK, ArchiveEntry, FileToPack
from skillpact.skill.files import Kind
from skillpact.support.wording import show

_SLACK = 2**18  # for the headers before an entry, or the padding after the last


def write(files: Iterable[FileToPack], archive: Path) -> None:
    with (
        archive.open("xb") as target,
        gzip.GzipFile("", "wb", 6, target, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        for name, file, mode in files:
            member = tarfile.TarInfo(name)
            member.size, member.mode = file.stat().st_size, mode
            with file.open("rb") as content:
                tar.addfile(member, content)


def read(archive: Path) -> Iterator[ArchiveEntry]:
    """Raises ValueError for a file that is damaged, or that can be read in two ways."""
    try:
        with _BoundedStream(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            for member in tar:
                if tar.pax_headers.keys() - {"comment"}:
                    raise ValueError("it has a header that overrides all its entries")
                _require_one_meaning(member, stream.last_block)
                stream.limit = member.offset_data + member.size + _SLACK
                chunks = _content(tar, member)
                yield ArchiveEntry(member.name, _kind(member), member.size, member.mode, chunks)
            # This library stops at a damaged header. Other unpackers go on, to files unchecked.
            stream.seek(tar.offset)
            if any(chunk.strip(b"\0") for chunk in iter(lambda: stream.read(CHUNK), b"")):
                raise ValueError("there is more after its last entry")
    except (tarfile.TarError, gzip.BadGzipFile) as error:
        raise ValueError(str(error)) from None


class _BoundedStream(gzip.GzipFile):
    """The library takes a header into memory whatever its size, so it may read only so far."""

    last_block = b""
    limit = _SLACK

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0 or self.tell() + size > self.limit:
            raise ValueError("one of its headers, or its padding, is too large")
        self.last_block = super().read(size)
        return self.last_block


def _require_one_meaning(member: tarfile.TarInfo, header: bytes) -> None:
    """Unpackers disagree about a name given twice, so they could install what we never saw."""
    has_several_extensions = member.offset_data - member.offset > 4 * tarfile.BLOCKSIZE
    has_prefix_outside_ustar = header[257:265] != tarfile.POSIX_MAGIC and any(header[345:500])
    overrides_size = any(key == "size" or key.startswith("GNU.") for key in member.pax_headers)
    if has_several_extensions or has_prefix_outside_ustar or overrides_size:
        raise ValueError(
            f"the headers of {show(member.name)} are too long, or can be read in two ways"
        )


def _kind(member: tarfile.TarInfo) -> Kind:
    is_file = member.isfile() and not member.issparse()
    return Kind.FOLDER if member.isdir() else Kind.FILE if is_file else Kind.SPECIAL


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    try:
        file = cast(IO[bytes], tar.extractfile(member))
        yield from iter(lambda: file.read(CHUNK), b"")
    except (tarfile.TarError, gzip.BadGzipFile) as error:
        raise ValueError(str(error)) from None
