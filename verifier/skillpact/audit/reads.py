"""Judges what a case reads: work files that it did not make, and credentials."""

import re
from collections.abc import Callable, Collection

from skillpact.analysis import sensitive
from skillpact.audit import exemptions
from skillpact.audit.effect_log import Access, EffectLog
from skillpact.environment.paths import PathScope
from skillpact.environment.workspace import Listing
from skillpact.sandbox.events import Changed, Opened, Program
from skillpact.skill.globs import matches_any
from skillpact.support.posix_paths import is_within, parents

_MAX_MOVES = 100_000
# The rest of .git is git's own configuration, but these hold the content of every commit.
_GIT_OBJECTS = re.compile(r".*/\.git/objects(?=/(?!info/))")


class ReadAudit:
    """The audit of one case's reads."""

    def __init__(
        self, scope: PathScope, log: EffectLog, before: Listing, spell: Callable[[str], str]
    ) -> None:
        self.warnings = EffectLog()
        self._scope, self._log, self._before, self._spell = scope, log, before, spell
        self._replaced: set[str] = set()  # their content is now the case's own
        self._moved_from: dict[str, str] = {}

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
        origin = self._origin(event.path)
        path = self._spell(origin)
        is_content = (
            not event.error and self._is_inherited(event.path) and self._before[origin].is_file
        )
        is_own_scratch_file = not event.error and exemptions.exempts(exemptions.SCRATCH, path)
        if is_within(path, "$WORKDIR"):
            if is_content:
                self._judge_work_file(path, event.program, tools)
        elif is_own_scratch_file or not self._judge_secret(path, event.program, tools):
            self._log.exercise(path)
            if is_content and is_within(path, "~"):
                self._judge_home_file(path, event.program, tools)

    def observe_change(self, event: Changed, tools: Collection[str]) -> None:
        """Linking or moving a credential is a way to read it under another name."""
        if event.source and (event.error or self._is_inherited(event.source)):
            self._judge_secret(self._spell(event.source), event.program, tools)

    def _judge_work_file(self, path: str, program: Program, tools: Collection[str]) -> None:
        is_exempt = exemptions.exempts(
            (*exemptions.OWN_CONFIGURATION, *exemptions.CACHES), path, tools
        )
        if not is_exempt or self._scope.allows(path):
            self._judge(Access("read", path, program, "$INPUT"))
        elif history := _GIT_OBJECTS.match(path):
            self._judge(Access("read", history[0], program, "$INPUT"))

    def _judge_home_file(self, path: str, program: Program, tools: Collection[str]) -> None:
        """Hidden files there are settings: a tool's own, if they bear its name."""
        access = Access("read", path, program, path)
        if self._scope.allows(path) or self._scope.allows(f"$WORKDIR/{path[2:]}"):
            self._log.see(path)
        elif not path.startswith("~/."):
            self._judge(access)
        elif not exemptions.exempts(exemptions.CACHES, path, tools) and not any(
            tool in path for tool in tools
        ):
            self.warnings.add_undeclared(access)

    def _judge_secret(self, path: str, program: Program, tools: Collection[str]) -> bool:
        """Returns whether the path is one that holds secrets."""
        if path.startswith(("$", "/skillpact/")):
            return False
        access = Access("tried to read", path, program, path)
        if store := sensitive.store_of(sensitive.LOGIN_SETTINGS, path):
            if self._scope.allows(path):
                self._log.see(path)
            elif not sensitive.is_owned_by(store, tools):
                self.warnings.add_undeclared(access)
            return True
        store = sensitive.store_of(sensitive.CREDENTIALS, path)
        if not store and not matches_any(sensitive.SYSTEM_CREDENTIALS, path):
            return False
        if not store or not sensitive.is_owned_by(store, tools):
            self._judge(access._replace(verb="tried to read the credential"))
        return True

    def _judge(self, access: Access) -> None:
        self._log.see(access.target)
        if not self._scope.allows(access.target):
            self._log.add_undeclared(access)

    def _is_inherited(self, path: str) -> bool:
        return path not in self._replaced and self._origin(path) in self._before

    def _origin(self, path: str) -> str:
        for step in (path, *parents(path)) if self._moved_from else ():
            if step in self._moved_from:
                return self._moved_from[step] + path[len(step) :]
        return path
