"""What a call does, whichever tool it uses: the commands, files and hosts that it names."""

import re
from functools import lru_cache
from typing import NamedTuple

from skillpact.analysis import indirect, programs, shell
from skillpact.analysis.programs import Verb
from skillpact.analysis.shell import Status, Word, launchers
from skillpact.analysis.shell.inline import SHELLS
from skillpact.analysis.shell.launchers import Words
from skillpact.companions.comply.paths import resolve
from skillpact.companions.comply.timeline import Call

WHOLE_CALL = Status(True, True, True, True)

_MAX_NESTING = 8
_LONGEST_REMEMBERED = 2000
_UNKNOWN_PART = re.compile(r"`|\$(?!SKILL_DIR|TMPDIR|WORKDIR)|\{[^{}]*,|\{\}")
_RUN_OTHERS = frozenset([*launchers.NAMES, *indirect.NAMES, *programs.PATCHERS, "eval"])
_FILTERS = frozenset([*programs.TAKE_FILES, *shell.BUILTINS])


class CallEffect(NamedTuple):
    """One command, file or host that a call uses."""

    verb: Verb
    target: str  # a resolved path, or a host; for a command, its first word as a path
    status: Status = WHOLE_CALL
    is_dynamic: bool = False  # a variable or a substitution decides the target
    words: Words = ()
    is_program: bool = False  # it is started, not interpreted or a function of the script
    cwd: str | None = None
    may_be_folder: bool = False
    is_guess: bool = False  # it stands among the words of a program that may run it
    is_removal: bool = False  # of the target, with all that is below it


class CallEffects(NamedTuple):
    """All the effects of one call."""

    all: tuple[CallEffect, ...]
    doubt: str | None = None  # why there may be more
    final_cwd: str | None = None
    code: str = ""  # that it runs, and that we cannot parse

    @property
    def has_one_hidden_status(self) -> bool:
        """Whether only one command can have printed a result that the exit status leaves out."""
        hidden = (e for e in self.all if e.words and not (e.is_guess or e.status.shares_success))
        # A launcher and the command that it starts end in the same word.
        return len({id(e.words[-1]) for e in hidden if e.words[0].text not in _FILTERS}) == 1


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
        return CallEffects(tuple(CallEffect("fetch", h) for h in programs.hosts_in(call.subject)))
    verb: Verb = "read" if call.kind == "read" else "write"
    return CallEffects(tuple(CallEffect(verb, resolve(path, call.cwd)) for path in call.paths))


def _of_script(text: str, cwd: str | None) -> CallEffects:
    collector = _Collector(text)
    final_cwd = collector.add_script(text, _Context(cwd, WHOLE_CALL))
    doubt = collector.problem and f"it cannot be parsed for certain, as {collector.problem}"
    return CallEffects(tuple(collector.effects), doubt, final_cwd, "\n".join(collector.code))


_remembered = lru_cache(maxsize=1024)(_of_script)
_latest = lru_cache(maxsize=1)(_of_script)  # the steps and the contract ask in turn


class _Context(NamedTuple):
    """Where a command stands."""

    cwd: str | None
    status: Status
    nesting: int = 0
    here_text: str | None = None


class _Collector:
    def __init__(self, text: str, *, may_guess: bool = True) -> None:
        self.effects: list[CallEffect] = []
        self.code: dict[str, None] = {}
        self.problem: str | None = None
        self._text, self._may_guess = text, may_guess
        self._written, self._functions = set[str](), set[str]()

    def add_script(self, text: str, outer: _Context) -> str | None:
        script = shell.parse(text)
        self.problem = self.problem or script.problem
        self._functions |= script.functions
        folders: dict[tuple[int, ...], str | None] = {(): outer.cwd}
        previous = outer.cwd
        for command in script.commands:
            scope = command.subshells
            while scope not in folders:
                scope = scope[:-1]
            status = _within(command.status, outer.status)
            at = _Context(folders[scope], status, outer.nesting, command.here_text)
            for is_write, target in command.redirections:
                self._add_target("write" if is_write else "read", target, at)
            if command.words and command.words[0].text in ("cd", "pushd", "popd"):
                named = (word.text for word in command.words[1:] if word.text[:1] != "-")
                is_back = command.argv in (("cd", "-"), ("popd",))
                there = previous if is_back else resolve(next(named, "~"), at.cwd)
                folders[command.subshells], previous = there, at.cwd
            if command.words:
                self._add_command(command.words, at)
        return folders[()]

    def _add_command(self, words: Words, at: _Context, *, is_program: bool = True) -> None:
        if at.nesting > _MAX_NESTING:
            self.problem = f"commands run each other over {_MAX_NESTING} levels deep"
            return
        first, arguments, name = words[0], words[1:], launchers.program_name(words[0].text)
        is_program = is_program and first.text not in self._functions
        path = resolve(first.text, at.cwd) if "/" in first.text or not is_program else first.text
        effect = CallEffect("run", path, at.status, is_expansion(first), words, is_program, at.cwd)
        self.effects.append(effect)
        if path in self._written:  # a script that the call has just made
            self.code[self._text] = None
        for verb, target in programs.touched(name, arguments) if is_program else ():
            self._add_target(verb, target, at, name, programs.removes(name, arguments, target))
        if is_program and name in _RUN_OTHERS:
            self._add_started(name, words, at._replace(nesting=at.nesting + 1))

    def _add_started(self, name: str, words: Words, at: _Context) -> None:
        arguments, first = words[1:], len(self.effects)
        is_unsure = indirect.is_carrier(name, arguments)
        for inner in filter(None, launchers.wrapped(name, arguments)):
            own = at._replace(status=Status(*at.status[:2])) if name == "find" else at
            self._add_command(indirect.with_input(name, arguments, inner), own)
            is_unsure |= name != "find" and any(w.text[:1] == "-" for w in arguments[: -len(inner)])
        if script := indirect.shell_script(name, words, at.here_text):
            self.add_script(script, at)
            return
        if is_unsure and self._may_guess:
            self._add_guesses(arguments, at._replace(status=Status()), self.effects[first:])
        self._add_code(name, arguments, at)

    def _add_code(self, name: str, arguments: Words, at: _Context) -> None:
        if not at.here_text and indirect.runs_its_input(name, arguments):
            self.code[self._text] = None
            if name in SHELLS:
                self._add_command((programs.INPUT,), at)
        elif inner := launchers.interpreted(name, arguments):
            if not indirect.only_checks(name, arguments[: -len(inner)]):
                self._add_command(inner, at, is_program=False)
        elif name in programs.PATCHERS:
            for path in programs.patched_paths(at.here_text or "".join(w.text for w in arguments)):
                self._add_target("write", Word(path), at)
        elif code := indirect.inline_code(name, arguments, at.here_text):
            self.code[code] = None

    def _add_guesses(self, arguments: Words, at: _Context, known: list[CallEffect]) -> None:
        guesser, certain = _Collector(self._text, may_guess=False), set(map(_identity, known))
        for words in indirect.possible_commands(arguments):
            if " " in words[0].text:
                guesser.add_script(words[0].text, at)
            else:
                guesser._add_command(words, at)
        guesses = (effect for effect in guesser.effects if _identity(effect) not in certain)
        self.effects += (effect._replace(is_guess=True) for effect in guesses)

    def _add_target(
        self, verb: Verb, word: Word, at: _Context, program: str = "", is_removal: bool = False
    ) -> None:
        if word.text.startswith(("<(", ">(", "/dev/")):
            return
        target = word.text if verb == "fetch" else resolve(word.text, at.cwd)
        if verb == "write":
            self._written.add(target)
        effect = CallEffect(verb, target, at.status, bool(_UNKNOWN_PART.search(target)))
        may_be_folder = program in programs.MAY_TAKE_FOLDERS
        self.effects.append(effect._replace(may_be_folder=may_be_folder, is_removal=is_removal))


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
