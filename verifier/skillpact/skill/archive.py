"""A skill as one reproducible archive, and the safe way to open a stranger's."""

import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from skillpact.skill.archive_entry import MAX_BYTES, MAX_ENTRIES, ArchiveEntry
from skillpact.skill.files import Kind, is_in_git_folder, path_fault
from skillpact.support.errors import Refusal
from skillpact.support.wording import listing, show

_LONGEST_NAME = 255


def pack(folder: Path, paths: Iterable[str], archive: Path) -> None:
    """The same files give the same bytes: no times, owners or order of the machine get in."""
    files = [
        (f"{folder.name}/{path}", folder / path, _plain_mode((folder / path).stat().st_mode))
        for path in sorted(paths)
    ]
    _format_of(archive).write(files, archive)


def unpack(archive: Path | str, destination: Path) -> Path:
    """Returns the archive's one folder. It may hold only plain files, at plain paths."""
    try:
        room = MAX_BYTES
        for number, entry in enumerate(_format_of(Path(archive)).read(Path(archive)), 1):
            if number > MAX_ENTRIES:
                raise ValueError(f"it has over {MAX_ENTRIES:,} entries")
            _extract(entry, room, destination)
            room -= entry.size
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise Refusal(f"{archive} cannot be unpacked: two entries have one path.") from None
    except (ValueError, EOFError, RecursionError, zlib.error) as error:
        raise Refusal(f"{archive} cannot be unpacked: {error}.") from None
    tops = list(destination.iterdir()) if destination.is_dir() else []
    if len(tops) != 1 or not tops[0].is_dir():
        held = listing(sorted(show(each.name) for each in tops)) or "nothing"
        raise Refusal(
            f"{archive} must hold one folder, named as its skill, and nothing beside it. "
            f"It holds {held}."
        )
    return tops[0]


@contextmanager
def unpacked(archive: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="skillpact-") as scratch:
        yield unpack(archive, Path(scratch))


def _format_of(archive: Path) -> ModuleType:
    """The name decides where it can, as for whoever unpacks it: one file can be of both kinds."""
    from skillpact.skill import tar_format, zip_format

    if archive.suffix in (".gz", ".tgz", ".zip", ".skill"):
        return zip_format if archive.suffix in (".zip", ".skill") else tar_format
    with archive.open("rb") as file:
        return zip_format if file.read(2) == b"PK" else tar_format


def _extract(entry: ArchiveEntry, room: int, destination: Path) -> None:
    path, is_folder = entry.name.removeprefix("./"), entry.kind is Kind.FOLDER
    if path == "." and is_folder and not entry.size:
        return
    fault = path_fault(path) or ("is git's own" if is_in_git_folder(path) else None)
    if any(len(os.fsencode(name)) > _LONGEST_NAME for name in path.split("/")):
        fault = f"has a name of over {_LONGEST_NAME} bytes"
    if not is_folder and entry.kind is not Kind.FILE:
        fault = "is a link, or not a regular file"
    if not 0 <= entry.size <= room or (is_folder and entry.size):
        fault = f"has a false size, or takes the archive over {MAX_BYTES >> 30} GiB"
    if fault:
        raise ValueError(f"{show(entry.name)} {fault}")
    target = destination / path
    (target if is_folder else target.parent).mkdir(parents=True, exist_ok=True)
    if not is_folder:
        with target.open("xb") as file:
            file.writelines(entry.chunks)
        os.chmod(target, _plain_mode(entry.mode))


def _plain_mode(mode: int) -> int:
    return 0o755 if mode & stat.S_IXUSR else 0o644
