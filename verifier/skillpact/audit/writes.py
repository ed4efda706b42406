"""Judges what a case creates, changes, moves and removes, or tries to."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from skillpact.analysis import sensitive
from skillpact.audit import exemptions
from skillpact.audit.effect_log import Access, EffectLog
from skillpact.audit.outputs import Outputs
from skillpact.environment.paths import PathScope
from skillpact.environment.workspace import Changes, Entry, Listing
from skillpact.sandbox.events import Changed, Opened, Program
from skillpact.sandbox.view import WORKDIR
from skillpact.skill.globs import matches_any
from skillpact.support.posix_paths import is_within, parents

_BLOCKED = ("EROFS", "EACCES", "EPERM")
_MAX_REMEMBERED = 50_000
_NO_ENTRY = Entry(mode=0)
_VERBS = {
    "create": ("wrote", "tried to write"),
    "mkdir": ("made the folder", "tried to make the folder"),
    "change": ("changed", "tried to change"),
    "remove": ("removed", "tried to remove"),
}


class _Write(NamedTuple):
    kind: str  # a key of _VERBS
    path: str  # in the sandbox
    program: Program | None
    error: str | None = None
    tools: Collection[str] = ()


class WriteAudit:
    """The audit of one case's writes."""

    def __init__(
        self,
        scope: PathScope,
        log: EffectLog,
        before: Listing,
        spell: Callable[[str], str],
        may_read: PathScope,
        outputs: Outputs,
        scope_for_old_files: PathScope | None = None,
    ) -> None:
        self.warnings = EffectLog()
        self._scope, self._log, self._before, self._spell = scope, log, before, spell
        self._may_read, self._outputs = may_read, outputs
        self._scope_for_old_files = scope_for_old_files or scope
        # Writes that only `$OUTPUT` can cover wait for the end, the first for each operand.
        self._unless_output: dict[str, Access] = {}
        self._by_the_test: set[str] = set()
        self._suspects: dict[str, tuple[Program, Collection[str]]] = {}  # for the listing's changes
        self._new_folders: set[str] = set()
        self._staging_folders: set[str] = set()  # new ones, from which a file was moved into place
        self._refused_for_both: str | None = None

    def excuse(self, event: Opened | Changed) -> None:
        """What the test's own shell did is not the skill's doing."""
        if not event.error and (isinstance(event, Changed) or event.may_change):
            paths = (event.path, event.source) if isinstance(event, Changed) else (event.path,)
            if len(self._by_the_test) < _MAX_REMEMBERED:
                is_a_tree = isinstance(event, Changed) and event.verb == "move"
                self._by_the_test.update(
                    f"{path}/" if is_a_tree else path for path in paths if path
                )

    def observe_open(self, event: Opened, tools: Collection[str]) -> None:
        if not event.may_change:
            self._observe_retreat(event)
            return
        self._suspect(event.path, event.program, tools)
        is_undecided = self._may_be_only_reading(event)
        is_first = self._spell(event.path) not in self._log.undeclared
        is_refused = event.error == "EROFS" and event.reads and not event.truncates
        self._refused_for_both = event.path if is_refused and is_first else None
        if event.error or not is_undecided:
            kind = "create" if event.creates else "change"
            self._judge(_Write(kind, event.path, event.program, event.error, tools))

    def _may_be_only_reading(self, event: Opened) -> bool:
        """Databases open a file for both just in case. The listing tells whether they did write."""
        if not event.reads or event.truncates:
            return False
        if event.path in self._by_the_test:  # the listing cannot tell who changed this one
            return event.creates and not event.appends
        return event.path in self._before or not event.creates

    def observe_change(self, event: Changed, tools: Collection[str]) -> None:
        self._suspect(event.path, event.program, tools)
        kind = event.verb if event.verb in _VERBS else "create"
        write = _Write(kind, event.path, event.program, event.error, tools)
        if event.verb == "move":
            self._suspect(event.source, event.program, tools)
            if event.source in self._before or event.error:
                self._judge(write._replace(kind="remove", path=event.source))
            elif not exemptions.exempts(
                (*exemptions.SCRATCH, *exemptions.CACHES), self._spell(event.path), tools
            ):
                # A new file that takes another's place is that write, and no other.
                source = self._spell(event.source)
                self._log.forget(lambda path: is_within(path, source))
                self._staging_folders |= self._new_folders.intersection(parents(event.source))
        if kind == "remove" and event.path in self._staging_folders:
            self._log.forget(self._spell(event.path).__eq__)
            return
        is_new_folder = kind == "mkdir" or event.source in self._new_folders
        if is_new_folder and not event.error and len(self._new_folders) < _MAX_REMEMBERED:
            self._new_folders.add(event.path)
        self._judge(write)

    def _observe_retreat(self, event: Opened) -> None:
        """A program that could not open a file for both, and settles for reading, only reads."""
        if event.path == self._refused_for_both and not event.error:
            self._refused_for_both = None
            self._log.forget(self._spell(event.path).__eq__)

    def conclude(self, changes: Changes) -> None:
        """The listings show every lasting change, by whatever way it was made."""
        for path, entry in changes.items():
            old, along = self._before.get(path), (path, *parents(path))
            if path in self._by_the_test or any(f"{step}/" in self._by_the_test for step in along):
                continue
            if old and entry and _same_content(old, entry):
                continue
            kind = _kind_of_change(old, entry)
            program, tools = next(
                (self._suspects[s] for s in along if s in self._suspects), (None, ())
            )
            self._judge(_Write(kind, path, program, None, tools))
        for access in self._unless_output.values():
            if not self._outputs.is_output(_in_sandbox(access.target)):
                self._log.add_undeclared(access)
        self._log.revise(self._with_variable)

    def _with_variable(self, access: Access) -> Access:
        """A path that the command names is the caller's choice, whatever the test calls it."""
        if not access.target.startswith("$WORKDIR/"):
            return access
        path = _in_sandbox(access.target)
        is_output = self._outputs.is_output(path)
        if self._outputs.is_given(path):
            below = "/**" if access.entry.endswith("/**") else ""
            access = access._replace(entry=("$OUTPUT" if is_output else "$INPUT") + below)
        return access._replace(is_beyond_output=not is_output)

    def _suspect(self, path: str, program: Program, tools: Collection[str]) -> None:
        if len(self._suspects) < _MAX_REMEMBERED:
            self._suspects[path] = program, tools

    def _judge(self, write: _Write) -> None:
        path = self._spell(write.path)
        is_startup_file = path[0] == "~" and _is_sensitive(path, write)
        if not _counts(write, path, is_startup_file):
            return
        if not is_startup_file and exemptions.exempts(
            (*exemptions.SCRATCH, *exemptions.CACHES), path, write.tools
        ):
            self._log.exercise(path)
            return
        is_own_folder = write.kind == "mkdir" or write.path in self._new_folders
        entry = path + ("/**" if is_own_folder else "")
        access = Access(
            _VERBS[write.kind][bool(write.error)], path, write.program, entry, bool(write.error)
        )
        if self._scope.allows(path):
            self._log.see(path)
            self._hold_if_old(write, access)
            return
        removes_folder = (
            write.kind == "remove" and self._before.get(write.path, _NO_ENTRY).is_folder
        )
        if (
            (is_own_folder or removes_folder) and self._scope.reaches_into(path)
        ) or self._is_side_file(path, write):
            return
        if path[0] != "~" or is_startup_file:
            self._log.see(path)
            self._log.add_undeclared(access)
        elif not is_own_folder and not exemptions.is_own_state(path, write.tools):
            self.warnings.add_undeclared(access)

    def _hold_if_old(self, write: _Write, access: Access) -> None:
        scope, path = self._scope_for_old_files, access.target
        if not is_within(path, "$WORKDIR") or not self._outputs.was_there(write.path):
            return
        is_folder = self._before.get(write.path, _NO_ENTRY).is_folder
        if scope.allows(path, is_folder=is_folder and write.kind == "remove"):
            return
        if name := self._outputs.name_for(write.path):
            self._unless_output.setdefault(name, access)
        else:
            self._log.add_undeclared(access)

    def _is_side_file(self, path: str, write: _Write) -> bool:
        name = path.rpartition("/")[2]
        if write.path in self._before or not exemptions.exempts(exemptions.SIDE_FILES, name):
            return False
        main = exemptions.main_file_of(path)
        is_being_read = name.endswith(("-wal", "-shm")) and self._may_read.allows(main)
        was_opened = write.path[: len(main) - len(path)] in self._suspects
        return self._scope.allows(main) or (is_being_read and was_opened)


def _in_sandbox(work_path: str) -> str:
    return WORKDIR + work_path.removeprefix("$WORKDIR")


def _kind_of_change(old: Entry | None, new: Entry | None) -> str:
    if old or not new:
        return "change" if new else "remove"
    return "mkdir" if new.is_folder else "create"


def _same_content(old: Entry, new: Entry) -> bool:
    """A new hard link to a file moves only its count of names and the kernel's time stamp."""
    return old._replace(names=0, changed=0) == new._replace(names=0, changed=0)


def _is_sensitive(path: str, write: _Write) -> bool:
    store = sensitive.store_of(sensitive.CREDENTIALS, path)
    if (
        store
        and not sensitive.is_owned_by(store, write.tools)
        and not exemptions.exempts(exemptions.CACHES, path)
    ):
        return True
    return matches_any(sensitive.STARTUP_FILES, path[2:])


def _counts(write: _Write, path: str, is_sensitive: bool) -> bool:
    """A failed call counts only where it would have worked outside the sandbox."""
    if write.error is None or write.error in _BLOCKED:
        return True
    if write.error != "ENOENT":
        return False
    return is_sensitive or (write.kind in ("create", "mkdir") and not path.startswith("$WORKDIR"))
