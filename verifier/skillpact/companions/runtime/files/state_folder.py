"""The folder for what outlives a call: journals, and files that had no other place to go."""

import os
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skillpact.companions.runtime.files import transaction
from skillpact.sandbox.view import WORKDIR
from skillpact.support import host

KEPT_DAYS = 7


class StateFolder:
    """It is made only once there is something to put into it."""

    def __init__(self) -> None:
        usual = host.own_folder("XDG_STATE_HOME", ".local/state") / "calls"
        self.path = Path(os.path.realpath(usual))

    def settle(self) -> None:
        transaction.settle_all(self.path)

    def journals(self) -> Path:
        with suppress(OSError):
            self.path.mkdir(0o700, parents=True, exist_ok=True)
        if not os.access(self.path, os.W_OK):
            self.path = Path(tempfile.mkdtemp(prefix="skillpact-calls-"))
        return self.path

    def keep(self, files: Mapping[str, str]) -> str:
        """Moves files, given by the path that the tool knew, into a new folder."""
        for earlier in self.journals().glob("kept-*"):
            with suppress(OSError):
                if earlier.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                    shutil.rmtree(earlier)
        folder = tempfile.mkdtemp(prefix="kept-", dir=self.path)
        for path, source in files.items():
            target = Path(folder + path.removeprefix(WORKDIR))
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)
        return folder
