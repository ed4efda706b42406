"""The caller's settings as the base of a change has them, so that editing them approves nothing."""

import os
from contextlib import suppress
from pathlib import Path

from skillpact.gate.base import open_base
from skillpact.gate.request import BaseRevision, Request
from skillpact.skill.discovery import find_skills, is_archive
from skillpact.skill.git import GitError, is_checkout_of
from skillpact.support import host
from skillpact.support.errors import Refusal


def trust_config_doubt(request: Request) -> str | None:
    """Why no signature may rest on it: whoever writes that file can sign as any identity."""
    for file in request.threshold.roots.files:
        with suppress(Refusal):  # the base does not have it
            approved = approved_content(file, request)
            if approved is None or is_checkout_of(approved, file):
                continue
        return f"the trust configuration {file} is not as the base has it"
    return None


def approved_content(path: str, request: Request) -> bytes | None:
    """The file as the base has it, or None for one that the change cannot have touched."""
    if not (comparison := request.approved):
        return None
    named = Path(os.path.abspath(path))
    for top in _changed_folders(request):
        inside = _way_from(top, named)
        if inside is not None and not _is_in_another_clone(top / inside, top):
            return _read(path, top / inside, top, comparison)
    return None


def _changed_folders(request: Request) -> list[Path]:
    """The checkouts that hold the skills, and the workspace, the innermost first."""
    named = [path for path in request.paths if not is_archive(path)]
    skills = [*request.paths, *find_skills(named, request.exclude)]  # `.` may lie above a checkout
    tops = {host.repository_root(Path(os.path.abspath(path))) for path in skills}
    folders = {top.resolve() for top in (*tops, host.workspace() or Path.cwd()) if top}
    return sorted(folders, key=lambda folder: -len(folder.parts))


def _read(path: str, file: Path, top: Path, comparison: BaseRevision) -> bytes:
    try:
        # The base as it is now: an old branch must not bring an old policy along.
        with open_base(str(top), comparison._replace(from_fork_point=False)) as base:
            content = base.read([file]).get(file)
    except GitError as error:
        raise Refusal(
            f"The policy {path} is read from the base {comparison.revision}, "
            f"which cannot be had ({error})."
        ) from None
    if content is None:
        raise Refusal(
            f"The policy {path} is not in the base {comparison.revision}, and a change cannot "
            "bring its own. Merge the policy first, or keep it outside the repository."
        )
    return content


def _way_from(top: Path, named: Path) -> Path | None:
    """Links that lead to the repository are followed, and none within it."""
    for folder in (*reversed(named.parents), named):
        if (real := folder.resolve()).is_relative_to(top):
            return real.relative_to(top) / named.relative_to(folder)
    return None


def _is_in_another_clone(file: Path, top: Path) -> bool:
    """No commit can hold a `.git` folder, so the workflow made that clone."""
    own_top = host.repository_root(file.parent) or top
    is_below = own_top != top and own_top.is_relative_to(top)
    return is_below and (own_top / ".git").is_dir() and file.resolve() == file
