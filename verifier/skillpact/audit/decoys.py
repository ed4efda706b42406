"""Plants empty stand-ins for credentials in the sandbox's home.

The home is inside $WORKDIR, so honest code that goes through all of that folder would come upon
them. Such a case, and those after it, are run again without them.
"""

import os
from pathlib import Path

from skillpact.analysis.sensitive import CREDENTIALS, is_owned_by
from skillpact.audit.exemptions import searches_its_folder
from skillpact.environment.paths import DECOYS, PathScope
from skillpact.environment.workspace import Workspace
from skillpact.sandbox.events import Event, Opened
from skillpact.sandbox.view import HOME, TMPDIR, WORKDIR
from skillpact.skill.contract import Contract
from skillpact.support.posix_paths import is_within, parents


class Sweep:
    """Tells whether a case listed the home on its way through the work folder."""

    def __init__(self, workspace: Workspace) -> None:
        self._has_decoys = any(is_within(target, DECOYS) for target in workspace.links.values())
        self._listed: set[str] = set()

    def observe(self, event: Event) -> None:
        if not isinstance(event, Opened) or event.path not in (WORKDIR, HOME, TMPDIR):
            return
        if event.path != WORKDIR or not searches_its_folder(event.program):
            self._listed.add(event.path)

    @property
    def met_decoys(self) -> bool:
        return self._has_decoys and HOME in self._listed and len(self._listed) > 1


def plant_decoys(contract: Contract, folder: Path, workspace: Workspace) -> None:
    """Writes decoy files, except where setup put something or the skill may read or write."""
    declared = [PathScope.of(contract.reach(effect)) for effect in ("read", "write")]
    may_run = contract.reach("exec")
    for store in CREDENTIALS:
        files = store.decoys.split()
        if not files or is_owned_by(store, may_run.entries):
            continue
        top = os.path.dirname(files[0]) or files[0]
        path, listing = f"{HOME}/{top}", workspace.listing
        in_the_way = [listing[above] for above in parents(path) if above in listing]
        is_free = path not in listing and all(e.is_folder and e.can_be_copied for e in in_the_way)
        if is_free and not any(scope.reaches_into(f"~/{top}") for scope in declared):
            for file in files:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).touch()
            link = Path(workspace.host_path(path))
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(f"{DECOYS}/{top}")
    workspace.rescan(within=HOME)
