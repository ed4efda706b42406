"""Judges the programs that a case starts, and tells on whose behalf each one acts."""

import os
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from skillpact.analysis.shell.inline import SHELLS, inline_script
from skillpact.audit import exemptions
from skillpact.audit.effect_log import Access, EffectLog
from skillpact.environment.paths import PathScope
from skillpact.sandbox.events import Changed, NotFound, Opened, Program, Started
from skillpact.sandbox.installations import own_folder
from skillpact.skill.scopes import Reach
from skillpact.support.posix_paths import is_within

_PYTHONS = ("python3", "python")
_ANY_PYTHON = re.compile(r"python(3(\.[0-9]+t?)?)?")
_MAX_MISSED = 20
_MAX_BUILT = 50_000


class ProgramRole(NamedTuple):
    """What a process is to the audit: a launcher, the test's shell, or the skill's own."""

    tools: frozenset[str] = frozenset()  # the installed programs whose work this is part of
    is_launcher: bool = False  # what it starts is the case's own command
    is_test_shell: bool = False
    is_test_utility: bool = False
    interpreter: str = ""  # of an installed script
    folder: str = ""  # that holds the installed program with its own parts, and nothing else


class ProgramAudit:
    """The audit of the programs that one case starts."""

    def __init__(
        self,
        reach: Reach,
        log: EffectLog,
        spell: Callable[[str], str],
        is_skill_file: Callable[[str], bool],
    ) -> None:
        self._reach, self._log = reach, log
        self._by_path = PathScope(entry for entry in reach.entries if "/" in entry)
        self._spell, self._is_skill_file = spell, is_skill_file
        self._roles: WeakKeyDictionary[Program, ProgramRole] = WeakKeyDictionary()
        self._started: set[str] = set()
        self._missed: dict[str, Program] = {}
        self._built: set[str] = set()  # the files that a compiler was the last to write

    def role(self, program: Program | None) -> ProgramRole:
        return self._roles.get(program, ProgramRole()) if program else ProgramRole(is_launcher=True)

    def observe_start(self, event: Started) -> None:
        self._roles[event.program] = self._judge(event.program, event.interpreter)
        if event.program.name:
            self._started.add(event.program.name)

    def observe_write(self, event: Opened | Changed) -> None:
        if exemptions.is_compiler(self.role(event.program).tools) and len(self._built) < _MAX_BUILT:
            self._built.add(event.path)
        elif isinstance(event, Opened) or event.verb != "change":
            self._built.discard(event.path)

    def observe_miss(self, event: NotFound) -> None:
        name, tools = os.path.basename(event.path), self.role(event.program).tools
        is_exempt = exemptions.probes_by(name, tools) or exemptions.exempts(
            exemptions.HELPERS, event.path, tools
        )
        if len(self._missed) < _MAX_MISSED and not is_exempt and not self._reach.allows(name):
            self._missed.setdefault(name, event.program)

    def missed(self) -> list[Access]:
        """Undeclared programs that would have run, had this machine had them."""
        return [
            Access("tried to start", name, program, name)
            for name, program in self._missed.items()
            if name not in self._started
        ]

    def _judge(self, program: Program, interpreter: str) -> ProgramRole:
        parent, name = self.role(program.parent), program.name
        own = (
            ProgramRole(
                _tools(name, program.argv),
                interpreter=interpreter,
                folder=own_folder(program.file) or "",
            )
            if name
            else ProgramRole()
        )
        is_inline_shell = name in SHELLS and inline_script(program.argv) is not None
        if name == "env":
            return parent
        if parent.is_launcher and is_inline_shell:
            return ProgramRole(is_test_shell=True)
        if parent.is_test_shell and name in exemptions.TEST_UTILITIES.split():
            return ProgramRole(is_test_utility=True)
        target = name or self._spell(program.file)
        is_declared = self._is_declared(program)
        if not is_declared and _is_whichever_python(program, parent):
            target = next(filter(self._reach.allows, _PYTHONS), _PYTHONS[0])
            is_declared = self._reach.allows(target)
        if is_declared:
            self._log.see(target)
        elif name == "sh" and is_inline_shell:
            return ProgramRole(parent.tools)
        if name and _is_helper(program, name, parent):
            is_shell = name == parent.interpreter and name in SHELLS
            return ProgramRole(
                parent.tools | own.tools,
                interpreter=name if is_shell else interpreter,
                folder=parent.folder or own.folder,
            )
        # A compiler also runs what it built for an earlier case, from its cache.
        is_built = program.file in self._built or exemptions.is_compiler(parent.tools)
        is_skill_code = self._is_skill_file(program.file) or (is_built and not name)
        if not (is_declared or parent.is_launcher or is_skill_code or _is_probe(program, parent)):
            self._log.see(target)
            self._log.add_undeclared(Access("started", target, program.parent, target))
        return own

    def _is_declared(self, program: Program) -> bool:
        """A program in a writable place has no name, so only its path can declare it."""
        if self._reach.is_unlimited or (program.name and self._reach.allows(program.name)):
            return True
        return self._by_path.allows(self._spell(program.file))


def _tools(name: str, argv: tuple[str, ...]) -> frozenset[str]:
    """Those of git's subcommands that only look have exemptions of their own."""
    words = (
        word for before, word in pairwise(argv) if before not in ("-C", "-c") and word[:1] != "-"
    )
    only_looks = name == "git" and next(words, None) in ("describe", "diff")
    return frozenset([name, "git-diff"] if only_looks else [name])


def _is_whichever_python(program: Program, parent: ProgramRole) -> bool:
    """The machine picks the name, not the author, behind uv or a new virtualenv's link."""
    called = os.path.basename(program.argv[0]) if program.argv else ""
    is_indirect = "uv" in parent.tools or (called in _PYTHONS and called != program.name)
    return is_indirect and bool(_ANY_PYTHON.fullmatch(program.name or ""))


def _is_helper(program: Program, name: str, parent: ProgramRole) -> bool:
    """Not every child of a declared program is: git hooks and `find -exec` can start anything."""
    is_wrapped = bool(parent.interpreter) and name in (parent.interpreter, *parent.tools)
    is_script_utility = parent.interpreter in SHELLS and name in exemptions.SCRIPT_UTILITIES.split()
    return (
        is_wrapped
        or is_script_utility
        or (bool(parent.folder) and is_within(program.file, parent.folder))
        or exemptions.exempts(exemptions.HELPERS, program.file, parent.tools)
    )


def _is_probe(program: Program, parent: ProgramRole) -> bool:
    arguments = " ".join(program.argv[1:])
    return program.name is not None and any(
        re.fullmatch(probe.arguments, arguments)
        for probe in exemptions.probes_by(program.name, parent.tools)
    )
