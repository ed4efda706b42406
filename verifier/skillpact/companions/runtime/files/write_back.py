"""Sorts what a tool did in its stand-ins, and takes it to the real folders: all of it, or none."""

import filecmp
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from skillpact.audit import exemptions
from skillpact.companions.runtime.errors import SkillError, forbidden
from skillpact.companions.runtime.files import transaction
from skillpact.companions.runtime.files.state_folder import StateFolder
from skillpact.companions.runtime.files.transaction import Conflict, FileChange, Stamp
from skillpact.environment.workspace import Entry, Workspace, changes_between
from skillpact.sandbox.view import HOME, OWN_SCRATCH, TMPDIR
from skillpact.skill.globs import matches_any
from skillpact.support.posix_paths import is_within, parents
from skillpact.support.wording import listing


def _never(_: str) -> bool:
    return False


class Stage(NamedTuple):
    """Folders that a tool can write to, and what becomes of each path in them."""

    folders: Mapping[str, Path]  # where each is kept, by the path that it stands for
    is_scratch: Callable[[str], bool]  # may be written, but does not arrive
    stamps: Mapping[str, Stamp] = {}  # of the real files, when they were copied
    may_write: Callable[[str], bool] = _never
    leads_to_writable: Callable[[str], bool] = _never
    may_link_to: Callable[[str], bool] = _never  # by the real path
    home: str = HOME


class SortedChanges(NamedTuple):
    """All that a tool changed."""

    arriving: list[FileChange]
    undeclared: list[str]
    left_over: dict[str, str]  # scratch files, and where each is kept
    temporary: dict[str, str]  # caches, and files in $TMPDIR


class WriteBack:
    """The changes that one call makes to its copies of the caller's files."""

    def __init__(self, stages: Sequence[Stage], cwd: str, named: Collection[str]) -> None:
        """Call it once all is as the tool will find it. No path in `named` is scratch."""
        self._cwd, self._named = cwd, set(named)
        self._stages = [(stage, Workspace(stage.folders)) for stage in stages]
        for _, workspace in self._stages:
            workspace.rescan()
        self._changes: SortedChanges | None = None

    def apply(self, state: StateFolder) -> list[str]:
        """Returns notes for the caller. Raises, and changes nothing, unless all can arrive."""
        arriving, undeclared, left_over, temporary = self.changes()
        removed = [each.path for each in arriving if not each.source]
        if undeclared := undeclared or _copies_of(removed, left_over | temporary):
            raise forbidden(
                f"The tool changed {self.listing(undeclared)}, which it does not declare, or "
                "which is protected."
            )
        to_keep = left_over | (temporary if removed else {})  # a move may have changed the bytes
        kept = state.keep(to_keep) if to_keep else None
        try:
            for path in {exemptions.main_file_of(each.path) for each in arriving}:
                if transaction.is_being_written(path):
                    raise Conflict(path)
            if arriving:
                transaction.commit(arriving, state.journals())
        except Conflict as conflict:
            message = f"Something else is using or has changed {self.listing(conflict.args)}."
            raise SkillError("SKILL_EXECUTION_ERROR", message) from None
        except OSError as error:
            place = self.listing([error.filename]) if error.filename else "A file"
            message = f"{place} cannot be written: {error.strerror}."
            raise SkillError("SKILL_EXECUTION_ERROR", message) from None
        note = f"What the tool left at {self.listing(to_keep)} is not there, but in {kept}."
        return [note] if kept else []

    def changes(self) -> SortedChanges:
        """Call it once the tool has ended."""
        if self._changes is None:
            self._changes = SortedChanges([], [], {}, {})
            for stage, workspace in self._stages:
                self._sort(stage, workspace, self._changes)
        return self._changes

    def listing(self, paths: Iterable[str]) -> str:
        """Paths for a message, as the caller would write them."""
        cwd = self._cwd
        shown = (os.path.relpath(path, cwd) if is_within(path, cwd) else path for path in paths)
        return listing(
            (path.replace(TMPDIR, "$TMPDIR").replace(HOME, "~") for path in shown), limit=5
        )

    def _sort(self, stage: Stage, workspace: Workspace, into: SortedChanges) -> None:
        before, links = workspace.listing, set(workspace.links.values())
        changes = changes_between(before, workspace.rescan())
        for path, entry in sorted(changes.items()):
            old, staged = before.get(path), workspace.host_path(path)
            is_folder = bool(entry and entry.is_folder)
            # A socket or a pipe has no content to lose.
            new = entry if entry and (is_folder or entry.is_file or entry.link) else None
            if not old and not new:
                continue
            if new and new.link and stage.may_write(path) and new.link not in links:
                target = os.path.realpath(os.path.join(os.path.dirname(path), new.link))
                if not stage.may_link_to(target):
                    into.undeclared.append(path)
                    continue
            if stage.may_write(path) or (is_folder and not old and stage.leads_to_writable(path)):
                into.arriving.append(_change(path, old, new, staged, stage))
            elif _is_temporary(path, stage):
                into.temporary.update({path: staged} if new and new.is_file else {})
            elif new and stage.is_scratch(path) and self._named.isdisjoint((path, *parents(path))):
                into.left_over.update({path: staged} if new.is_file else {})
            else:
                into.undeclared.append(path)


def _change(
    path: str, old: Entry | None, new: Entry | None, staged: str, stage: Stage
) -> FileChange:
    before = stage.stamps.get(path) if old else None
    if old and old.is_folder and os.path.isdir(path):
        before = transaction.stamp_at(path)
    if not new:
        return FileChange(path, before, None)
    # A folder that the tool could not see, and so made again, stays as it is.
    keeps_mode = old.mode == new.mode if old else new.is_folder and os.path.isdir(path)
    return FileChange(path, before, staged, None if keeps_mode else new.mode)


def _is_temporary(path: str, stage: Stage) -> bool:
    """What the gate lets pass undeclared."""
    is_in_home = stage.home and is_within(path, stage.home)
    spelt = f"~{path[len(stage.home) :]}" if is_in_home else path[1:]
    main_file = exemptions.main_file_of(path)
    return (
        is_within(path, TMPDIR)
        or is_within(path, OWN_SCRATCH)
        or any(matches_any(cache.patterns, spelt) for cache in exemptions.CACHES)
        or (main_file != path and main_file in stage.stamps)
    )


def _copies_of(removed: Iterable[str], files: Mapping[str, str]) -> list[str]:
    """Those of the files to which one of the caller's was moved."""
    by_size: dict[int, list[str]] = {}
    for path in filter(os.path.isfile, removed if files else ()):
        by_size.setdefault(os.path.getsize(path), []).append(path)
    by_size.pop(0, None)
    return [
        path
        for path, staged in files.items()
        if any(filecmp.cmp(staged, each) for each in by_size.get(os.path.getsize(staged), ()))
    ]
