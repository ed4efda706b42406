"""What a call does, whichever tool it uses: the commands, files and hosts that it names."""

import re
from functools import lru_cache
from typing import NamedTuple

from skillpact.analysis import programs, shell
from skillpact.analysis.programs import Verb
from skillpact.analysis.shell import ShellCommand, Status, Word, launchers
from skillpact.analysis.shell.inline import SHELLS, inline_script
from skillpact.analysis.shell.launchers import Words
from skillpact.companions.comply import indirect
from skillpact.companions.comply.paths import resolve
from skillpact.companions.comply.timeline import Call

WHOLE_CALL = Status(True, True, True, True)

_MAX_NESTING = 8
_LONGEST_REMEMBERED = 2000
_UNKNOWN_PART = re.compile(r"`|\$(?!SKILL_DIR|TMPDIR|WORKDIR)|\{[^{}]*,|\{\}")
_RUN_OTHERS = frozenset([*launchers.NAMES, *indirect.NAMES, *programs.PATCHERS, "eval"])


class CallEffect(NamedTuple):
    """One command, file or host that a call uses."""

    verb: Verb
    target: str  # a resolved path, or a host; for a command, its first word as a path
    status: Status = WHOLE_CALL
    is_dynamic: bool = False  # a variable or a substitution decides the target
    may_be_folder: bool = False
    words: Words = ()
    is_program: bool = False  # it is started, not interpreted or a function of the script
    cwd: str | None = None
    is_guess: bool = False  # it stands among the words of a program that may run it
    is_removal: bool = False  # of the target, with all that is below it


class CallEffects(NamedTuple):
    """All the effects of one call."""

    all: tuple[CallEffect, ...]
    problem: str | None = None  # why there may be more
    final_cwd: str | None = None
    code: str = ""  # that it runs, and that we cannot parse


def effects_of(call: Call) -> CallEffects:
    if call.lack:
        return CallEffects(())
    if call.kind == "shell":
        text = call.subject
        return (_remembered if len(text) < _LONGEST_REMEMBERED else _latest)(text, call.cwd)
    if call.kind == "search":
        paths = (resolve(path, call.cwd) for path in call.more_paths)
        return CallEffects(tuple(CallEffect("read", path, may_be_folder=True) for path in paths))
    if call.kind == "fetch":
        return CallEffects(
            tuple(CallEffect("fetch", host) for host in programs.hosts_in(call.subject))
        )
    verb: Verb = "read" if call.kind == "read" else "write"
    return CallEffects(tuple(CallEffect(verb, resolve(path, call.cwd)) for path in call.paths))


def _of_script(text: str, cwd: str | None) -> CallEffects:
    collector = _Collector(text)
    final_cwd = collector.add_script(text, cwd, WHOLE_CALL, 0)
    return CallEffects(
        tuple(collector.call_effects), collector.problem, final_cwd, "\n".join(collector.code)
    )


_remembered = lru_cache(maxsize=1024)(_of_script)
_latest = lru_cache(maxsize=1)(_of_script)  # the steps and the contract ask in turn


class _Collector:
    def __init__(self, text: str, *, may_guess: bool = True) -> None:
        self.call_effects: list[CallEffect] = []
        self.code: dict[str, None] = {}
        self._text, self._may_guess = text, may_guess
        self._written: set[str] = set()
        self.problem: str | None = None
        self._functions: frozenset[str] = frozenset()

    def add_script(self, text: str, cwd: str | None, outer: Status, nesting: int) -> str | None:
        script = shell.parse(text)
        self.problem = self.problem or script.problem
        self._functions |= script.functions
        folders: dict[tuple[int, ...], str | None] = {(): cwd}
        previous = cwd
        for command in script.commands:
            scope = command.subshells
            while scope not in folders:
                scope = scope[:-1]
            here, status = folders[scope], _within(command.status, outer)
            for is_write, target in command.redirections:
                self._add_target("write" if is_write else "read", target, here, status)
            if command.words and command.words[0].text in ("cd", "pushd", "popd"):
                named = (word.text for word in command.words[1:] if word.text[:1] != "-")
                is_back = command.argv in (("cd", "-"), ("popd",))
                there = previous if is_back else resolve(next(named, "~"), here)
                folders[command.subshells], previous = there, here
            if command.words:
                self._add_command(command, command.words, here, status, nesting)
        return folders[()]

    def _add_command(
        self,
        command: ShellCommand,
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
        name = launchers.program_name(first.text)
        is_program = is_program and first.text not in self._functions
        path = resolve(first.text, cwd) if "/" in first.text or not is_program else first.text
        effect = CallEffect("run", path, status, is_expansion(first), False, words, is_program, cwd)
        self.call_effects.append(effect)
        if path in self._written:  # a script that the call has just made
            self.code[self._text] = None
        if not is_program:
            return
        for verb, target in programs.touched(name, arguments):
            may_be_folder = name in programs.MAY_TAKE_FOLDERS
            is_removal = programs.removes(name, arguments, target)
            self._add_target(verb, target, cwd, status, may_be_folder, is_removal)
        if name in _RUN_OTHERS:
            self._add_inner(command, name, words, cwd, status, nesting)

    def _add_inner(
        self,
        command: ShellCommand,
        name: str,
        words: Words,
        cwd: str | None,
        status: Status,
        nesting: int,
    ) -> None:
        arguments, first = words[1:], len(self.call_effects)
        is_unsure = indirect.is_carrier(name, arguments)
        for inner in filter(None, launchers.wrapped(name, arguments)):
            own = Status(*status[:2]) if name == "find" else status  # find hides its status
            filled = indirect.with_input(name, arguments, inner)
            self._add_command(command, filled, cwd, own, nesting + 1)
            is_unsure |= name != "find" and any(w.text[:1] == "-" for w in arguments[: -len(inner)])
        script = _inline_script(name, words, command.here_text)
        if is_unsure and self._may_guess and not script:
            self._add_guesses(command, arguments, cwd, self.call_effects[first:])
        if script:
            self.add_script(script, cwd, status, nesting + 1)
        elif not command.here_text and indirect.runs_its_input(name, arguments):
            self.code[self._text] = None
            if name in SHELLS:
                self._add_command(command, (programs.INPUT,), cwd, status, nesting + 1)
        elif inner := launchers.interpreted(name, arguments):
            if not indirect.only_checks(name, arguments[: -len(inner)]):
                self._add_command(command, inner, cwd, status, nesting + 1, is_program=False)
        elif name in programs.PATCHERS:
            patch = command.here_text or "".join(word.text for word in arguments)
            for patched in programs.patched_paths(patch):
                self._add_target("write", Word(patched), cwd, status)
        elif code := indirect.inline_code(name, arguments, command.here_text):
            self.code[code] = None

    def _add_guesses(
        self, command: ShellCommand, arguments: Words, cwd: str | None, known: list[CallEffect]
    ) -> None:
        guesser = _Collector(self._text, may_guess=False)
        for words in indirect.possible_commands(arguments):
            if " " in words[0].text:
                guesser.add_script(words[0].text, cwd, Status(), 1)
            else:
                guesser._add_command(command, words, cwd, Status(), 1)
        certain = {_identity(effect) for effect in known}
        guesses = (effect for effect in guesser.call_effects if _identity(effect) not in certain)
        self.call_effects += (effect._replace(is_guess=True) for effect in guesses)

    def _add_target(
        self,
        verb: Verb,
        word: Word,
        cwd: str | None,
        status: Status,
        may_be_folder: bool = False,
        is_removal: bool = False,
    ) -> None:
        if word.text.startswith(("<(", ">(", "/dev/")):
            return
        target = word.text if verb == "fetch" else resolve(word.text, cwd)
        if verb == "write":
            self._written.add(target)
        is_dynamic = bool(_UNKNOWN_PART.search(target))
        self.call_effects.append(
            CallEffect(verb, target, status, is_dynamic, may_be_folder, is_removal=is_removal)
        )


def _identity(effect: CallEffect) -> tuple[str, str]:
    return effect.verb, effect.words[0].text if effect.words else effect.target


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
    return inline_script(argv) or (None if launchers.interpreted(name, words[1:]) else here_text)
