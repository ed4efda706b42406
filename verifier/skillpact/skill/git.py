"""Runs git on a repository that may be a stranger's."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from skillpact.support.host import find_program, repository_root

# A folder can bring its own git configuration, and that can name programs to run.
_SAFE_SETTINGS = (
    "core.fsmonitor=false",
    "safe.bareRepository=explicit",
    "core.hooksPath=/dev/null",
    "maintenance.auto=false",  # which a partial clone's own fetches would start
)
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
_TIMEOUT = 120


class GitError(Exception):
    """Git failed, or could not be run."""


class Repository(NamedTuple):
    """A git repository, and the environment that git gets there."""

    folder: Path
    environment: Mapping[str, str] = {}

    def run(self, *arguments: str) -> str:
        return os.fsdecode(self.exchange(b"", *arguments))

    def exchange(self, given: bytes, *arguments: str) -> bytes:
        import subprocess

        if not (program := find_program("git")):
            raise GitError("git is not installed")
        wanted = (*_SAFE_SETTINGS, *(f"safe.directory={top}" for top in self._workflows_own()))
        settings = [word for setting in wanted for word in ("-c", setting)]
        try:
            done = subprocess.run(
                [program, *settings, "-C", str(self.folder), *arguments],
                input=given,
                capture_output=True,
                env={**environment_outside_hooks(), **_QUIET, **self.environment},
                timeout=_TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} took over {_TIMEOUT} s") from None
        if done.returncode:
            said = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
            raise GitError(said or f"git {arguments[0]} failed")
        return done.stdout

    def _workflows_own(self) -> set[Path]:
        """The checkouts that the workflow made. In a container job another user owns them."""
        if not (workspace := os.environ.get("GITHUB_WORKSPACE")):
            return set()
        folder = self.folder.resolve()
        tops = filter(None, map(repository_root, (folder, *folder.parents)))
        return {top for top in tops if top.is_relative_to(Path(workspace).resolve())}

    def paths(self, command: str, *arguments: str) -> list[str]:
        return self.run(command, "-z", *arguments).split("\0")[:-1]

    def contents(self, commit: str, files: Iterable[Path]) -> dict[Path, bytes]:
        """Of those files that the commit has. The folder must be the repository's top."""
        inside = [f for f in files if f.is_relative_to(self.folder) and "\n" not in str(f)]
        names = "".join(f"{commit}:{file.relative_to(self.folder).as_posix()}\n" for file in inside)
        batch = ("cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks")
        answers, found = io.BytesIO(self.exchange(os.fsencode(names), *batch)), {}
        for file in inside:
            kind, _, size = answers.readline().strip().rpartition(b" ")
            if size.isdigit():
                content = answers.read(int(size) + 1)[:-1]
                if kind == b"blob":
                    found[file] = content
        return found

    def parents_of_head(self) -> list[str]:
        """The commit names them even in a checkout too shallow to hold them."""
        header = self.run("cat-file", "commit", "HEAD").partition("\n\n")[0]
        return [line[7:] for line in header.split("\n") if line.startswith("parent ")]


def environment_outside_hooks() -> dict[str, str]:
    """Our environment, less the variables by which a hook's repository would replace a folder's."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATIONS}


def is_checkout_of(content: bytes, path: str) -> bool:
    """Whether the file is as it was committed, but for the line endings that git may convert."""
    if not os.path.isfile(path) or os.path.getsize(path) > 2 * len(content):
        return False
    return Path(path).read_bytes().replace(b"\r\n", b"\n") == content.replace(b"\r\n", b"\n")
