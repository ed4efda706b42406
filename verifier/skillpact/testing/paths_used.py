"""Which paths of the work folder a case depended on, as far as its trace shows."""

import posixpath
import stat
from collections.abc import Collection

from skillpact.audit.exemptions import searches_its_folder
from skillpact.environment.workspace import Changes, Entry
from skillpact.sandbox import events
from skillpact.sandbox.view import HOME, TMPDIR, WORKDIR
from skillpact.support.posix_paths import is_within, parents

_MAX_PATHS = 20_000
# Python asks about a folder on its search path three times in a row, and then lists it.
_LOOKS_BEFORE_IMPORT = 3
_IMPORTABLE = (".py", ".pyc", ".so")


class PathsUsed:
    """Collects the paths that one case used."""

    def __init__(self, *, wants_looks: bool) -> None:
        """Without the looks, which are costly to trace, any earlier change may have mattered."""
        self.wants_looks = wants_looks
        self._is_in_doubt = not wants_looks
        self._looked_at: set[str] = set()
        self._listed: set[str] = set()
        self._trees: set[str] = set()  # moved or removed, so all below them matters
        self._overwritten: set[str] = set()  # emptied before anything else was done with them
        self._searched_for_modules = False
        self._looks_in_a_row = 0

    def observe(self, event: events.Event) -> None:
        match event:
            case events.Looked(path=path):
                self._looks_in_a_row = self._looks_in_a_row + 1 if path == WORKDIR else 0
                self.look_at(path)
            case events.Opened():
                self._open(event)
                self._looks_in_a_row = 0
            case events.Changed(verb=verb, path=path, source=source):
                for each in filter(None, (path, source)):
                    if self.look_at(each) and verb in ("move", "remove", "change"):
                        self._trees.add(each)
            case events.Started(program=program):
                # The kernel opens a script's interpreter with no call for us to see.
                self._is_in_doubt |= is_within(program.file, WORKDIR)

    def look_at(self, path: str) -> bool:
        if is_within(path, "/proc") and ("/fd/" in path or "/cwd" in path or "/root" in path):
            self._is_in_doubt |= not path.endswith(("/fd/0", "/fd/1", "/fd/2"))
        self._is_in_doubt |= len(self._looked_at) > _MAX_PATHS
        if self._is_in_doubt or not is_within(path, WORKDIR):
            return False
        self._looked_at.add(path)
        return True

    def _open(self, event: events.Opened) -> None:
        path, program = event.path, event.program
        is_first_touch = path not in self._looked_at
        if not self.look_at(path) or event.error:
            return
        if event.creates and event.truncates and not event.is_exclusive:
            if is_first_touch:
                self._overwritten.add(path)
        elif (
            path == WORKDIR
            and self._looks_in_a_row >= _LOOKS_BEFORE_IMPORT
            and searches_its_folder(program)
            and not self._searched_for_modules
        ):
            self._searched_for_modules = True
        else:
            self._listed.add(path)

    def is_affected_by(self, earlier: Changes, own: Changes, existing: Collection[str]) -> bool:
        """Whether the case might have gone otherwise, had the `earlier` changes come first."""
        if not earlier or self._is_in_doubt:
            return bool(earlier)
        # A folder's time, size and count of links change with what is in it. Every program asks
        # about the three that it starts with.
        folders = {posixpath.dirname(path) for path in earlier} - {WORKDIR, HOME, TMPDIR}
        if not folders.isdisjoint(self._looked_at):
            return True
        for path in self._looked_at:
            if path in earlier and not self._hides(path, earlier[path], own.get(path)):
                return True
            if any(folder in earlier for folder in parents(path)):
                return True
        if not (self._listed or self._trees or self._searched_for_modules):
            return False
        return any(self._is_seen_from_above(path, earlier[path], existing) for path in earlier)

    def _hides(self, path: str, earlier: Entry | None, own: Entry | None) -> bool:
        """Overwriting a plain file leaves the same as creating it does."""
        is_alike = earlier is not None and own is not None and earlier.mode == own.mode
        is_writable = own is not None and own.is_file and bool(own.mode & stat.S_IWUSR)
        return path in self._overwritten and path not in self._trees and is_alike and is_writable

    def _is_seen_from_above(
        self, path: str, entry: Entry | None, existing: Collection[str]
    ) -> bool:
        folder, name = posixpath.split(path)
        is_rewritten = entry is not None and entry.is_file and path in existing
        is_importable = "." not in name or name.endswith((*_IMPORTABLE, "-info"))
        is_listed = folder in self._listed or (
            folder == WORKDIR and self._searched_for_modules and is_importable
        )
        return (is_listed and not is_rewritten) or not self._trees.isdisjoint(parents(path))
