"""The folders of installed packages, each named for all that decides its content."""

import fcntl
import hashlib
import json
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from skillpact.sandbox.command import Cancelled
from skillpact.sandbox.view import Mount
from skillpact.support import atomic

_LAYOUT = 1  # a change of what the folders hold needs the next number
_POLL_SECONDS = 0.05


class Stored(NamedTuple):
    """A complete folder, and what its maker noted about it."""

    folder: Path
    facts: dict[str, Any]

    @property
    def mount(self) -> Mount:
        """At its own path, which the scripts in a virtual environment name."""
        return Mount(str(self.folder), str(self.folder))


class PackageStore:
    """A folder counts once the file of facts stands beside it, where no installer can write."""

    def __init__(self, root: Path, interrupted: threading.Event) -> None:
        self._root, self._interrupted = root, interrupted

    def find(self, terms: object) -> Stored | None:
        return self.at(self._folder(terms))

    def at(self, folder: Path) -> Stored | None:
        try:
            facts = json.loads(folder.with_suffix(".json").read_bytes())
        except (OSError, ValueError):
            return None
        return Stored(folder, facts) if folder.is_dir() else None

    def obtain(self, terms: object, fill: Callable[[Path], dict[str, Any]]) -> Stored:
        """`fill` is called unless the folder is there. Others who want it meanwhile wait."""
        if found := self.find(terms):
            return found
        folder = self._folder(terms)
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._locked(folder.with_suffix(".lock")):
            if found := self.find(terms):
                return found
            folder.with_suffix(".json").unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)  # what a killed run left
            folder.mkdir()
            try:
                facts = fill(folder)
                atomic.create(folder.with_suffix(".json"), json.dumps(facts).encode())
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            return Stored(folder, facts)

    def replace(self, terms: object, facts: dict[str, Any]) -> None:
        """Notes facts alone."""
        (folder := self._folder(terms)).mkdir(exist_ok=True)
        atomic.replace(folder.with_suffix(".json"), json.dumps(facts).encode())

    def _folder(self, terms: object) -> Path:
        text = json.dumps([_LAYOUT, str(self._root), terms])
        return self._root / hashlib.sha256(text.encode()).hexdigest()[:32]

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        with path.open("a") as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if self._interrupted.wait(_POLL_SECONDS):
                        raise Cancelled from None
            yield
