"""Plants empty stand-ins for credentials in the sandbox's home.

They are links to a read-only folder, so that a program which walks $WORKDIR does not enter them.
"""

import os
from pathlib import Path

from skillpact.conformance.audit.places import DECOYS, PathScope
from skillpact.conformance.audit.sensitive import CREDENTIALS, is_owned_by
from skillpact.conformance.workspace import Workspace
from skillpact.sandbox.view import HOME, parents
from skillpact.skill.contract import Contract


def plant_decoys(contract: Contract, folder: Path, workspace: Workspace) -> None:
    """None goes where setup put something, or where the skill may rightly read or write."""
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
    workspace.rescan()
