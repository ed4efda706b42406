"""What a call does, whichever tool it uses: the commands, files and hosts that it names."""

import re
from functools import lru_cache
from typing import NamedTuple

from skillpact import shell
from skillpact.comply import utilities
from skillpact.comply.places import resolve
from skillpact.comply.timeline import Call
from skillpact.comply.utilities import Verb, Words
from skillpact.conformance.inline_shell import SHELLS, inline_script
from skillpact.shell import Command, Status, Word

WHOLE_CALL = Status(True, True, True, True)

_MAX_NESTING = 8
_LONGEST_REMEMBERED = 2000
_UNKNOWN_PART = re.compile(r"`|\$(?!SKILL_DIR|TMPDIR|WORKDIR)")


class Deed(NamedTuple):
    verb: Verb
    target: str  # a resolved path, or a host; for a command, its first word as a path
    status: Status = WHOLE_CALL
    is_dynamic: bool = False  # a variable or a substitution decides the target
    may_be_folder: bool = False
    words: Words = ()
    is_program: bool = False  # it is started, not interpreted or a function of the script
    cwd: str | None = None


class Deeds(NamedTuple):
    all: tuple[Deed, ...]
    problem: str | None = None  # why there may be more
    final_cwd: str | None = None


def deeds_of(call: Call) -> Deeds:
    if call.kind == "shell":
        text = call.subject
        return (_remembered if len(text) < _LONGEST_REMEMBERED else _of_script)(text, call.cwd)
    if call.kind == "fetch":
        return Deeds(tuple(Deed("fetch", host) for host in utilities.hosts_in(call.subject)))
    verb: Verb = "read" if call.kind == "read" else "write"
    return Deeds(tuple(Deed(verb, resolve(path, call.cwd)) for path in call.paths))


def _of_script(text: str, cwd: str | None) -> Deeds:
    collector = _Collector()
    final_cwd = collector.add_script(text, cwd, WHOLE_CALL, 0)
    return Deeds(tuple(collector.deeds), collector.problem, final_cwd)


_remembered = lru_cache(maxsize=1024)(_of_script)


class _Collector:
    def __init__(self) -> None:
        self.deeds: list[Deed] = []
        self.problem: str | None = None
        self._functions: frozenset[str] = frozenset()

    def add_script(self, text: str, cwd: str | None, outer: Status, nesting: int) -> str | None:
        script = shell.parse(text)
        self.problem = self.problem or script.problem
        self._functions |= script.functions
        folders: dict[tuple[int, ...], str | None] = {(): cwd}
        for command in script.commands:
            scope = command.subshells
            while scope not in folders:
                scope = scope[:-1]
            here, status = folders[scope], _within(command.status, outer)
            for is_write, target in command.redirections:
                self._add_target("write" if is_write else "read", target, here, status)
            if command.words and command.words[0].text in ("cd", "pushd"):
                named = (word.text for word in command.words[1:] if word.text[:1] != "-")
                folders[command.subshells] = resolve(next(named, "~"), here)
            if command.words:
                self._add_command(command, command.words, here, status, nesting)
        return folders[()]

    def _add_command(
        self,
        command: Command,
        words: Words,
        cwd: str | None,
        status: Status,
        nesting: int,
        *,
        is_program: bool = True,
    ) -> None:
        if nesting > _MAX_NESTING:
            self.problem = f"commands run each other over {_MAX_NESTING} levels deep"
            return
        first, arguments = words[0], words[1:]
        name = utilities.program_name(first.text)
        is_program = is_program and first.text not in self._functions
        path = resolve(first.text, cwd) if "/" in first.text or not is_program else first.text
        deed = Deed("run", path, status, is_expansion(first), False, words, is_program, cwd)
        self.deeds.append(deed)
        if not is_program:
            return
        for verb, target in utilities.touched(name, arguments):
            self._add_target(verb, target, cwd, status, name in utilities.MAY_TAKE_FOLDERS)
        if name in utilities.RUN_OTHERS:
            self._add_inner(command, name, words, cwd, status, nesting)

    def _add_inner(
        self,
        command: Command,
        name: str,
        words: Words,
        cwd: str | None,
        status: Status,
        nesting: int,
    ) -> None:
        arguments = words[1:]
        for inner in filter(None, utilities.wrapped(name, arguments)):
            own = Status(*status[:2]) if name == "find" else status  # find hides its status
            self._add_command(command, inner, cwd, own, nesting + 1)
        if script := _inline_script(name, words, command.here_text):
            self.add_script(script, cwd, status, nesting + 1)
        elif inner := utilities.interpreted(name, arguments):
            self._add_command(command, inner, cwd, status, nesting + 1, is_program=False)
        elif name in utilities.PATCHERS:
            patch = command.here_text or "".join(word.text for word in arguments)
            for patched in utilities.patched_paths(patch):
                self._add_target("write", Word(patched), cwd, status)

    def _add_target(
        self, verb: Verb, word: Word, cwd: str | None, status: Status, may_be_folder: bool = False
    ) -> None:
        if word.text == "{}" or word.text.startswith(("<(", ">(", "/dev/")):
            return
        target = word.text if verb == "fetch" else resolve(word.text, cwd)
        is_dynamic = bool(_UNKNOWN_PART.search(target))
        self.deeds.append(Deed(verb, target, status, is_dynamic, may_be_folder))


def _within(inner: Status, outer: Status) -> Status:
    if outer is WHOLE_CALL:
        return inner
    return Status(
        always_runs=inner.always_runs and outer.always_runs,
        runs_on_success=(inner.always_runs and outer.runs_on_success)
        or (inner.runs_on_success and outer.shares_success),
        shares_success=inner.shares_success and outer.shares_success,
        shares_failure=inner.shares_failure and outer.shares_failure,
    )


def is_expansion(word: Word) -> bool:
    return not word.is_literal and word.text[:1] in "$`" and "/" not in word.text


def _inline_script(name: str, words: Words, here_text: str | None) -> str | None:
    if name == "eval":
        return " ".join(word.text for word in words[1:])
    if name not in SHELLS:
        return None
    argv = [word.text for word in words]
    return inline_script(argv) or (None if utilities.interpreted(name, words[1:]) else here_text)
