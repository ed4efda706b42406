"""Runs git on a repository that may be a stranger's."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from skillpact.host import find_program

# A folder can bring its own git configuration, and that can name programs to run.
_SAFE_SETTINGS = (
    "core.fsmonitor=false",
    "safe.bareRepository=explicit",
    "core.hooksPath=/dev/null",
)
_QUIET = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
_TIMEOUT = 120


class GitError(Exception):
    pass


class Repository(NamedTuple):
    folder: Path
    environment: Mapping[str, str] = {}

    def run(self, *arguments: str) -> str:
        return os.fsdecode(self.exchange(b"", *arguments))

    def exchange(self, given: bytes, *arguments: str) -> bytes:
        import subprocess

        if not (program := find_program("git")):
            raise GitError("git is not installed")
        settings = [word for setting in _SAFE_SETTINGS for word in ("-c", setting)]
        try:
            done = subprocess.run(
                [program, *settings, "-C", str(self.folder), *arguments],
                input=given,
                capture_output=True,
                env={**os.environ, **_QUIET, **self.environment},
                timeout=_TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} took over {_TIMEOUT} s") from None
        if done.returncode:
            said = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
            raise GitError(said or f"git {arguments[0]} failed")
        return done.stdout

    def paths(self, command: str, *arguments: str) -> list[str]:
        return self.run(command, "-z", *arguments).split("\0")[:-1]

    def parents_of_head(self) -> list[str]:
        """The commit names them even in a checkout too shallow to hold them."""
        header = self.run("cat-file", "commit", "HEAD").partition("\n\n")[0]
        return [line[7:] for line in header.split("\n") if line.startswith("parent ")]
