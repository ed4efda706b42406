"""A skill as one reproducible .tar.gz file, and the safe way to open a stranger's."""

import gzip
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

from skillpact.skill.files import is_in_git_folder, path_fault
from skillpact.support.errors import Refusal
from skillpact.support.wording import show

MAX_ENTRIES = 30_000
MAX_BYTES = 4 * 2**30

_CHUNK = 2**16
_SLACK = 2**18  # for the headers before an entry, or the padding after the last
_LONGEST_NAME = 255


def pack(folder: Path, paths: Iterable[str], archive: Path) -> None:
    """The same files give the same bytes: no times, owners or order of the machine get in."""
    with (
        archive.open("xb") as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        for path in sorted(paths):
            status = (folder / path).stat()
            member = tarfile.TarInfo(f"{folder.name}/{path}")
            member.size, member.mode = status.st_size, _plain_mode(status.st_mode)
            with (folder / path).open("rb") as content:
                tar.addfile(member, content)


def unpack(archive: Path | str, destination: Path) -> Path:
    """Returns the archive's one folder. It may hold only plain files, at plain paths."""
    try:
        with _BoundedStream(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            for number, member in enumerate(tar, 1):
                if tar.pax_headers.keys() - {"comment"}:
                    raise ValueError("it has a header that overrides all its entries")
                if number > MAX_ENTRIES:
                    raise ValueError(f"it has over {MAX_ENTRIES:,} entries")
                _require_one_meaning(member, stream.last_block)
                stream.limit = member.offset_data + member.size + _SLACK
                _extract(tar, member, destination)
            # This library stops at a damaged header. Other unpackers go on, to files unchecked.
            stream.seek(tar.offset)
            if any(chunk.strip(b"\0") for chunk in iter(lambda: stream.read(_CHUNK), b"")):
                raise ValueError("there is more after its last entry")
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise Refusal(f"{archive} cannot be unpacked: two entries have one path.") from None
    except (
        ValueError,
        EOFError,
        RecursionError,
        tarfile.TarError,
        zlib.error,
        gzip.BadGzipFile,
    ) as error:
        raise Refusal(f"{archive} cannot be unpacked: {error}.") from None
    tops = list(destination.iterdir()) if destination.is_dir() else []
    if len(tops) != 1 or not tops[0].is_dir():
        raise Refusal(f"{archive} must hold one folder, named as its skill, and nothing beside it.")
    return tops[0]


@contextmanager
def unpacked(archive: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="skillpact-") as scratch:
        yield unpack(archive, Path(scratch))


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


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, destination: Path) -> None:
    path = member.name.removeprefix("./")
    if path == "." and member.isdir():
        return
    fault = path_fault(path) or ("is git's own" if is_in_git_folder(path) else None)
    if any(len(os.fsencode(name)) > _LONGEST_NAME for name in path.split("/")):
        fault = f"has a name of over {_LONGEST_NAME} bytes"
    if not member.isdir() and (not member.isfile() or member.issparse()):
        fault = "is a link, or not a regular file"
    if not 0 <= member.size <= MAX_BYTES - member.offset_data or (member.isdir() and member.size):
        fault = f"has a false size, or takes the archive over {MAX_BYTES >> 30} GiB"
    if fault:
        raise ValueError(f"{show(member.name)} {fault}")
    target = destination / path
    (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
    if member.isfile():
        with target.open("xb") as file:
            shutil.copyfileobj(cast(IO[bytes], tar.extractfile(member)), file, _CHUNK)
        os.chmod(target, _plain_mode(member.mode))


def _plain_mode(mode: int) -> int:
    return 0o755 if mode & stat.S_IXUSR else 0o644
