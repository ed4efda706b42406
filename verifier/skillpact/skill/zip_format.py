"""Reads and writes .zip and .skill files.

A zip describes each entry twice, before its data and in a directory at the end. Unpackers differ in
which they believe, so the two have to agree, and no byte may lie outside the entries.
"""

import shutil
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from skillpact.skill.archive_entry import CHUNK, MAX_ENTRIES, ArchiveEntry, FileToPack
from skillpact.skill.files import MAX_PATH_BYTES, Kind
from skillpact.support.wording import show

_LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_END_RECORD = struct.Struct("<4s8xI4xH")
_END_MARK, _DESCRIPTOR_MARK = b"PK\5\6", b"PK\7\x08"
_ENCRYPTED, _SIZES_FOLLOW, _UTF8_NAME = 0x61, 0x08, 0x800
_OTHER_NAME_OR_MODE = (0x7075, 0x756E, 0x6C78)  # extra fields that only some unpackers obey
_IN_ZIP64_FIELD = 0xFFFFFFFF
_MAX_DIRECTORY_BYTES = MAX_ENTRIES * (MAX_PATH_BYTES + 200)
_UNIX = 3


def write(files: Iterable[FileToPack], archive: Path) -> None:
    with zipfile.ZipFile(archive, "x") as packed:
        for name, file, mode in files:
            info = zipfile.ZipInfo(name)  # dated 1980, the earliest that the format has
            info.create_system, info.external_attr = _UNIX, (stat.S_IFREG | mode) << 16
            info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, file.stat().st_size
            with file.open("rb") as content, packed.open(info, "w") as target:
                shutil.copyfileobj(content, target, CHUNK)


def read(archive: Path) -> Iterator[ArchiveEntry]:
    """Raises ValueError for a file that is damaged, or that can be read in two ways."""
    try:
        with archive.open("rb") as file:
            _check_end_record(file)
            with zipfile.ZipFile(file) as directory:
                infos, directory_start = directory.infolist(), directory.start_dir
            if len(infos) > MAX_ENTRIES:
                raise ValueError(f"it has over {MAX_ENTRIES:,} entries")
            file.seek(0)
            for info in sorted(infos, key=lambda info: info.header_offset):
                _read_local_header(file, info)
                chunks, mode = _content(file, info), info.external_attr >> 16
                name = info.orig_filename.removesuffix("/")
                yield ArchiveEntry(name, _kind(info, mode), info.file_size, mode, chunks)
                for _ in chunks:  # nobody has read a folder's
                    pass
            if file.tell() != directory_start:
                raise ValueError("there is more after its last entry")
    except (zipfile.BadZipFile, struct.error, NotImplementedError) as error:
        raise ValueError(str(error)) from None


def _check_end_record(file: IO[bytes]) -> None:
    """The library takes the directory into memory whatever its size."""
    file.seek(max(0, file.seek(0, 2) - _END_RECORD.size - 2**16))
    tail = file.read()
    if (start := tail.rfind(_END_MARK)) < 0:
        raise ValueError("it is not a zip file")
    _, directory_bytes, comment_bytes = _END_RECORD.unpack_from(tail, start)
    if start + _END_RECORD.size + comment_bytes != len(tail):
        raise ValueError("there is more after its last entry")
    if tail[max(0, start - 20) : start].startswith(b"PK\6\7"):  # zip64, with a size of its own
        (directory_bytes,) = struct.unpack_from("<Q", tail, start - 36)
    if directory_bytes > _MAX_DIRECTORY_BYTES:
        raise ValueError("its directory is too large")


def _read_local_header(file: IO[bytes], info: zipfile.ZipInfo) -> None:
    if file.tell() != info.header_offset:
        raise ValueError(f"{show(info.filename)} overlaps an entry, or follows unlisted data")
    mark, flags, method, *numbers, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(
        file.read(_LOCAL_HEADER.size)
    )
    name, extra = file.read(name_bytes), file.read(extra_bytes)
    if flags & _ENCRYPTED or method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{show(info.filename)} is encrypted, or not compressed with deflate")
    if not name.isascii() and not flags & _UTF8_NAME:
        shown = show(name.decode(errors="replace"))
        raise ValueError(f"the name {shown} is not marked as UTF-8, so unpackers differ on it")
    listed = (info.CRC, info.compress_size, info.file_size)
    unknown = (0, _IN_ZIP64_FIELD) if flags & _SIZES_FOLLOW else (_IN_ZIP64_FIELD,)
    large = dict(_extra_fields(extra)).get(1, b"")
    is_consistent = (
        (mark, flags, method) == (b"PK\3\4", info.flag_bits, info.compress_type)
        and all(own in (other, *unknown) for own, other in zip(numbers, listed, strict=True))
        and large in (b"", bytes(16), struct.pack("<QQ", info.file_size, info.compress_size))
        and name == info.orig_filename.encode()
        and not any(kind in _OTHER_NAME_OR_MODE for kind, _ in _extra_fields(extra + info.extra))
        # Whoever reads such an entry from the start of the file has to guess where it ends.
        and not (flags & _SIZES_FOLLOW and method == zipfile.ZIP_STORED and info.file_size)
    )
    if not is_consistent:
        raise ValueError(f"the headers of {show(info.filename)} can be read in two ways")


def _extra_fields(extra: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start < len(extra):
        kind, size = struct.unpack_from("<HH", extra, start)
        yield kind, extra[start + 4 : (start := start + 4 + size)]


def _kind(info: zipfile.ZipInfo, mode: int) -> Kind:
    is_folder = info.orig_filename.endswith("/")
    if stat.S_IFMT(mode) not in (0, stat.S_IFDIR if is_folder else stat.S_IFREG):
        return Kind.SPECIAL
    return Kind.FOLDER if is_folder else Kind.FILE


def _content(file: IO[bytes], info: zipfile.ZipInfo) -> Iterator[bytes]:
    damaged = ValueError(f"{show(info.filename)} has a false size or checksum")
    size = checksum = 0
    for chunk in _decompressed(file, info):
        size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
        if size > info.file_size:
            raise damaged
        yield chunk
    if (size, checksum) != (info.file_size, info.CRC):
        raise damaged
    if info.flag_bits & _SIZES_FOLLOW and not _skip_descriptor(file, info):
        raise damaged


def _decompressed(file: IO[bytes], info: zipfile.ZipInfo) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-15) if info.compress_type == zipfile.ZIP_DEFLATED else None
    for start in range(0, info.compress_size, CHUNK):
        if not (data := file.read(min(CHUNK, info.compress_size - start))):
            raise ValueError("it has an unexpected end")
        if not inflater:
            yield data
            continue
        while chunk := inflater.decompress(data, CHUNK):
            yield chunk
            data = inflater.unconsumed_tail
        if inflater.unused_data:
            raise ValueError(f"there is more after the data of {show(info.filename)}")
    if inflater and not inflater.eof:
        raise ValueError(f"the data of {show(info.filename)} has an unexpected end")


def _skip_descriptor(file: IO[bytes], info: zipfile.ZipInfo) -> bool:
    """Moves past the sizes that follow an entry's data, if they are the listed ones."""
    start, found = file.tell(), file.read(24)
    for mark in (_DESCRIPTOR_MARK, b""):
        for form in ("<IQQ", "<III")[: 1 + (info.compress_size < _IN_ZIP64_FIELD)]:
            expected = mark + struct.pack(form, info.CRC, info.compress_size, info.file_size)
            if found.startswith(expected):
                file.seek(start + len(expected))
                return True
    return False
