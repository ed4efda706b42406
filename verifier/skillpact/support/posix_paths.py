"""Questions about paths that are written with slashes, and need not exist."""

from collections.abc import Iterator


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def parents(path: str) -> Iterator[str]:
    """The folders above `path`, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path
