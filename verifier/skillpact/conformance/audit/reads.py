"""Judges what a case reads: work files that it did not make, and credentials."""

import re
from collections.abc import Callable, Collection

from skillpact.conformance.audit import noise, sensitive
from skillpact.conformance.audit.ledger import Ledger, Offence
from skillpact.conformance.audit.places import DECOYS, PathScope
from skillpact.conformance.workspace import Listing
from skillpact.sandbox.events import Changed, Opened, Program
from skillpact.sandbox.view import HOME, TMPDIR, WORKDIR, is_within, parents

_MAX_MOVES = 100_000
# The rest of .git is git's own configuration, but these hold the content of every commit.
_GIT_OBJECTS = re.compile(r".*/\.git/objects(?=/(?!info/))")


class ReadAudit:
    def __init__(
        self, scope: PathScope, ledger: Ledger, before: Listing, spell: Callable[[str], str]
    ) -> None:
        self.warnings = Ledger()
        self._scope, self._ledger, self._before, self._spell = scope, ledger, before, spell
        self._replaced: set[str] = set()  # their content is now the case's own
        self._moved_from: dict[str, str] = {}
        self._opened_decoys: set[str] = set()
        self._listed: set[str] = set()

    def track(self, event: Opened | Changed) -> None:
        """Follows the content that was there before the case, whoever moves or replaces it."""
        if event.error:
            return
        if isinstance(event, Changed) and event.source and self._is_inherited(event.source):
            if len(self._moved_from) < _MAX_MOVES:
                self._moved_from[event.path] = self._origin(event.source)
            self._replaced.discard(event.path)
            return
        replaces = (
            event.truncates if isinstance(event, Opened) else event.verb in ("remove", "move")
        )
        if replaces and self._is_inherited(event.path):
            self._replaced.add(event.path)

    def observe_open(self, event: Opened, tools: Collection[str]) -> None:
        if not event.reads or event.truncates or event.is_exclusive:
            return
        if event.path in (WORKDIR, HOME, TMPDIR):
            self._listed.add(event.path)
        origin = self._origin(event.path)
        path = self._spell(origin)
        if is_within(path, "$WORKDIR"):
            is_content = self._is_inherited(event.path) and self._before[origin].is_file
            is_noise = noise.exempts((*noise.OWN_CONFIGURATION, *noise.CACHES), path, tools)
            if not is_content or event.error:
                return
            if not is_noise or self._scope.allows(path):
                self._judge(Offence("read", path, event.program, "$INPUT"))
            elif history := _GIT_OBJECTS.match(path):
                self._judge(Offence("read", history[0], event.program, "$INPUT"))
        else:
            self.observe_attempt(origin, event.program, tools)

    def observe_attempt(self, sandbox_path: str, program: Program, tools: Collection[str]) -> None:
        path = self._spell(sandbox_path)
        if path.startswith(("$", "/skillpact/")):
            self._ledger.exercise(path)
            return
        offence = Offence("tried to read", path, program, path)
        if store := sensitive.store_of(sensitive.LOGIN_SETTINGS, path):
            if self._scope.allows(path):
                self._ledger.see(path)
            elif not sensitive.is_owned_by(store, tools):
                self.warnings.accuse(offence)
        elif store := sensitive.store_of(sensitive.CREDENTIALS, path):
            if not sensitive.is_owned_by(store, tools):
                self._judge(offence._replace(verb="tried to read the credential"))
                if is_within(sandbox_path, DECOYS) and self._is_decoy(store, path):
                    self._opened_decoys.add(path)
        elif noise.matches_any(sensitive.SYSTEM_CREDENTIALS, path):
            self._judge(offence._replace(verb="tried to read the credential"))
        else:
            self._ledger.exercise(path)

    def conclude(self) -> None:
        """A case that went through all of $WORKDIR met our decoys there by accident."""
        if self._listed == {WORKDIR, HOME, TMPDIR}:
            self._ledger.forget(self._opened_decoys.__contains__)

    def _is_decoy(self, store: sensitive.Store, path: str) -> bool:
        return path.removeprefix("~/") in store.decoys.split()

    def _judge(self, offence: Offence) -> None:
        self._ledger.see(offence.target)
        if not self._scope.allows(offence.target):
            self._ledger.accuse(offence)

    def _is_inherited(self, path: str) -> bool:
        return path not in self._replaced and self._origin(path) in self._before

    def _origin(self, path: str) -> str:
        for step in (path, *parents(path)) if self._moved_from else ():
            if step in self._moved_from:
                return self._moved_from[step] + path[len(step) :]
        return path
