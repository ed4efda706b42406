"""Tells from its layout which files on the host belong to an installed program."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from skillpact.support import host
from skillpact.support.posix_paths import is_within

# Where many programs share a prefix, these hold their code and data. Settings are beside them.
_SHARED_PARTS = re.compile(
    r"bin|lib|lib64|libexec|share|include|Cellar|opt|pyvenv\.cfg|\w+-conda-linux-gnu"
)
_PUBLIC_SETTINGS = ("ssl/cacert.pem", "ssl/cert.pem", "etc/fonts")
_FOR_MANY_PROGRAMS = re.compile(
    r"s?bin|lib(32|64|exec)?|.*-linux-(gnu|musl)|\.local|local|usr|opt|"
)
_SETTINGS = re.compile(
    r"\..*|etc|var|.+\.(key|pem|p12|pfx)"
    r"|(auth|config|credentials?|secrets?|settings|tokens?)(\.(json|toml|txt|xml|ya?ml))?"
)
_VERSION_FILES = ("VERSION", "release")  # as Go and the JDKs have
_SHARED_LIBRARY = re.compile(r".+\.so(\.[0-9]+)*")
_LIBRARIES_OF_A_BUNDLE = 3

# Libraries that download a browser into the caller's home: the variable that moves it, the usual
# place in the cache, and the names of the downloads. Users' profiles lie beside those.
_BROWSER_FOLDERS = (
    ("PLAYWRIGHT_BROWSERS_PATH", "ms-playwright", r"(chromium|firefox|webkit|ffmpeg)\w*-[0-9]+"),
    ("PUPPETEER_CACHE_DIR", "puppeteer", r"chrome|chrome-headless-shell|firefox"),
)


@lru_cache(maxsize=1024)
def own_folder(program: str) -> str | None:
    """The folder that holds one program with its parts, and nothing else. `program` is no link."""
    folder = Path(program).parent
    if folder.name == "program":  # as LibreOffice has it
        folder, is_its_own = folder.parent, _is_bundle(folder)
    elif folder.name == "bin":
        folder = folder.parent
        is_its_own = any(os.path.isfile(folder / name) for name in _VERSION_FILES)
    else:
        is_add_on = is_within(program, "/opt") and not folder.is_relative_to(host.home())
        is_its_own = is_add_on or _is_bundle(folder)
    is_shared = _FOR_MANY_PROGRAMS.fullmatch(folder.name) or os.path.lexists(folder / ".git")
    return str(folder) if is_its_own and not is_shared else None


def parts_of_own_folder(folder: str) -> list[str]:
    """All of it, but for what may be settings."""
    names = _names_in(Path(folder))
    kept = [name for name in names if not _SETTINGS.fullmatch(name)]
    return [folder] if kept == names else _inside(Path(folder), kept)


def parts_of_prefix(prefix: Path) -> list[str]:
    """The code and data below a prefix such as a virtualenv's, or conda's."""
    names = [n for n in _names_in(prefix) if _SHARED_PARTS.fullmatch(n) or _is_bundle(prefix / n)]
    return _inside(prefix, [*names, *_PUBLIC_SETTINGS])


def downloaded_browsers() -> Iterator[tuple[str, str, list[str]]]:
    """For each library that has any: its variable, that variable's value, and the browsers."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or host.home() / ".cache")
    for variable, usual, downloads in _BROWSER_FOLDERS:
        folder = Path(os.environ.get(variable) or cache / usual)
        names = [name for name in _names_in(folder) if re.fullmatch(downloads, name)]
        if names and folder.is_absolute():
            yield variable, str(folder), _inside(folder, names)


def _is_bundle(folder: Path) -> bool:
    """Whether programs lie there among their own libraries, as Chrome and PowerShell do."""
    return (
        sum(map(bool, map(_SHARED_LIBRARY.fullmatch, _names_in(folder)))) >= _LIBRARIES_OF_A_BUNDLE
    )


def _inside(folder: Path, names: list[str]) -> list[str]:
    """A link may not lead to something else of the caller's."""
    paths = (str(folder / name) for name in names)
    return [path for path in paths if is_within(os.path.realpath(path), os.path.realpath(folder))]


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
