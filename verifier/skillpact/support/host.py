"""The caller's checkout, and the programs that we ourselves run on this machine."""

import os
from pathlib import Path
from shutil import which


def repository_root(folder: Path) -> Path | None:
    """The top of the checkout that holds `folder`, which must be absolute."""

    def is_one(git: Path) -> bool:  # other tools' sandboxes leave `.git` folders without a HEAD
        is_closed = os.path.isdir(git) and not os.access(git, os.X_OK)
        return os.path.isfile(git) or os.path.lexists(git / "HEAD") or is_closed

    return next((each for each in (folder, *folder.parents) if is_one(each / ".git")), None)


def home() -> Path:
    """The user's home folder. It need not exist, or be ours to read."""
    return Path(os.path.expanduser("~"))


def own_folder(variable: str, usual: str) -> Path:
    """Ours, in one of the XDG base folders."""
    named = os.environ.get(variable, "")
    return (Path(named) if os.path.isabs(named) else home() / usual) / "skillpact-verifier"


def processors() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return usable or 1


def workspace() -> Path | None:
    named = os.environ.get("GITHUB_WORKSPACE")
    return Path(named).resolve() if named else repository_root(Path.cwd())


def path_in_repository(file: str) -> str:
    """A file's path from the top of its repository, by which GitHub knows it.

    With `path:`, actions/checkout puts that top below the workspace. A submodule has none.
    """
    folder = Path(os.path.realpath(os.path.dirname(file) or "."))
    root = workspace() or Path.cwd()
    if not folder.is_relative_to(root):
        return file
    tops = filter(None, map(repository_root, (*reversed(folder.parents), folder)))
    top = next((each for each in tops if each.is_relative_to(root)), root)
    return (folder / os.path.basename(file)).relative_to(top).as_posix()


def search_path() -> list[str]:
    """The caller's PATH without relative entries, which lead wherever a stranger's files are."""
    entries = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return list(dict.fromkeys(os.path.normpath(e) for e in entries if os.path.isabs(e)))


def trusted_search_path() -> str:
    """Leaves out the workspace too, where a pull request could plant its own `git` or `bwrap`."""
    top = workspace()
    is_checkout = top is not None and top.parent != top and top != home()
    inside = f"{top}{os.sep}" if is_checkout else None
    return os.pathsep.join(
        entry
        for entry in search_path()
        if not (inside and f"{os.path.realpath(entry)}{os.sep}".startswith(inside))
    )


def find_program(name: str) -> str | None:
    return which(name, path=trusted_search_path())
