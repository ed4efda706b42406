"""Matches a command by its words, so that `git push` is found in `git -C app push -f`."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, product
from typing import NamedTuple

from skillpact.analysis import programs, shell
from skillpact.analysis.shell import Status, Word, launchers
from skillpact.companions.comply.call_effects import WHOLE_CALL, CallEffect, is_expansion
from skillpact.companions.comply.paths import resolve
from skillpact.skill.folder_names import SKILL_FOLDER
from skillpact.skill.globs import glob

_SHORT_FLAGS = re.compile(r"-[A-Za-z]+")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
_FOLDER = re.compile(rf"^(?:\.|\$\{{?\w+\}}?|{SKILL_FOLDER.pattern})/")
_DRY_RUN_FLAGS = ("--help", "--dry-run", "--collect-only", "--co")
_DRY_RUN = re.compile(r"--dry-run=(?!none|false)")
_DRY_RUN_WITH_N = ("make", "rsync", "git push", "git clean", "git add", "git rm", "git mv")
_TAKE_TARGETS = ("make", "gradle", "gradlew", "mvn", "mvnw", "rake", "just")  # in any order
# Where a command starts so, these parts of it mean the same.
_SYNONYMS = (
    ("git push ", ("--force", "-f")),
    ("git commit ", ("--no-verify", "-n")),
    ("rm ", ("-rf", "-fr", "-Rf", "--recursive --force")),
    ("rm ", ("-r", "-R", "--recursive")),
    ("npm ", ("npm test", "npm run test")),
    ("pnpm ", ("pnpm run", "pnpm")),
    ("yarn ", ("yarn run", "yarn")),
)


class Hit(NamedTuple):
    """A match of a pattern, with any reason to doubt it."""

    status: Status = WHOLE_CALL
    doubt: str | None = None  # why the action only may match
    dry_run_flag: str | None = None  # the flag with which the command does nothing
    effect: int = 0  # its number within the action
    paths: tuple[str, ...] = ()  # that it is about; none where it is about everything
    cwd: str | None = None  # of a command


class CommandPattern:
    """A command as a spec names it. Raises ValueError, with the reason, for any other text."""

    def __init__(self, text: str) -> None:
        first, *rest = _words_of(text)
        self.program = _FOLDER.sub("", first.text)
        self.name = launchers.program_name(self.program)
        self.text = " ".join([self.program, *(word.text for word in rest)])
        self._flags, operands = _flags_of(rest), list(_operands_of(rest))
        self._operands = [word for word, may_be_value in operands if not may_be_value]
        self._values = [word for word, may_be_value in operands if may_be_value]
        self._is_dry_run = bool(_dry_run_flag([first, *rest]))
        takes_files = self.name in (*programs.TAKE_FILES, *_TAKE_TARGETS)
        self._has_subcommand = rest and not takes_files and _SUBCOMMAND.fullmatch(rest[0].text)
        named = [self.name, *(word.text for word, _ in operands)]
        self.needles = [*map(needle, named), *(needle(f) for f in self._flags if f[:2] == "--")]

    def hit(self, effect: CallEffect, text: str) -> Hit | None:
        arguments = effect.words[1:]
        if not effect.is_dynamic:
            if not self._is_its_program(effect):
                return None
            if self._fits(arguments, _is_like):
                flag = None if self._is_dry_run else _dry_run_flag(effect.words)
                named = (w.text for w in arguments if w not in self._operands and _is_path(w.text))
                paths = tuple(resolve(path, effect.cwd).partition("/$")[0] for path in named)
                return Hit(effect.status, dry_run_flag=flag, paths=paths, cwd=effect.cwd)
        may_fit = effect.is_dynamic or self._fits(arguments, _may_be_like)
        is_possible = may_fit and self._is_named_in(text)
        return Hit(effect.status, "a variable decides what it runs") if is_possible else None

    def _is_named_in(self, text: str) -> bool:
        short = (rf"(?<![\w-])-\w*{f[1]}" for f in self._flags if _SHORT_FLAGS.fullmatch(f))
        return mentions(text, self.needles) and all(re.search(each, text, re.I) for each in short)

    def _is_its_program(self, effect: CallEffect) -> bool:
        if "/" not in self.program:
            return glob(self.name).matches(launchers.program_name(effect.words[0].text))
        return glob(self.program).matches(effect.target) or _ends_with(effect.target, self.program)

    def _fits(self, arguments: Sequence[Word], is_like: Callable[[Word, Word], bool]) -> bool:
        operands, given = list(_operands_of(arguments)), _flags_of(arguments)
        words = [word for word, _ in operands]
        # A subcommand comes first, but for words that may be the values of options.
        end = next((n for n, (_, may_be_value) in enumerate(operands, 1) if not may_be_value), None)
        if self._has_subcommand and not any(is_like(self._operands[0], w) for w in words[:end]):
            return False
        if is_like is _may_be_like and any(is_expansion(w) for w, value in operands if not value):
            return True
        remaining = iter(words)  # operands keep their order, and options need not
        wanted = [(word, remaining) for word in self._operands]
        wanted += [(Word(flag, "*" not in flag), map(Word, given)) for flag in self._flags]
        wanted += [(word, iter(words)) for word in self._values]
        return all(any(is_like(word, each) for each in among) for word, among in wanted)


def _words_of(text: str) -> Sequence[Word]:
    script = shell.parse(text)
    if script.problem or len(script.commands) != 1 or not (words := script.commands[0].words):
        raise ValueError(script.problem or "it is not a single command")
    if script.commands[0].redirections:
        raise ValueError("it has a redirection")
    return launchers.interpreted(launchers.program_name(words[0].text), words[1:]) or words


def in_all_spellings(commands: Sequence[str]) -> list[CommandPattern]:
    texts = list(commands)
    for command, (start, parts) in product(commands, _SYNONYMS):
        used = next((part for part in parts if f" {part} " in f" {command} "), None)
        if used and command.startswith(start) and command != f"{start}run":
            texts += (f" {command} ".replace(f" {used} ", f" {part} ", 1).strip() for part in parts)
    return [CommandPattern(text) for text in dict.fromkeys(texts)]


def _is_path(text: str) -> bool:
    return not _is_flag(text) and ("/" in text or "." in text)


def _is_flag(text: str) -> bool:
    return text[:1] == "-" and text not in ("-", "--")


def _flags_of(arguments: Sequence[Word]) -> list[str]:
    """`-rf` is `-r` and `-f`."""
    flags = (word.text for word in arguments if _is_flag(word.text))
    pieces = ([f"-{c}" for c in f[1:]] if _SHORT_FLAGS.fullmatch(f) else [f] for f in flags)
    return [piece.partition("=")[0] for piece in chain.from_iterable(pieces)]


def _operands_of(arguments: Sequence[Word]) -> Iterator[tuple[Word, bool]]:
    """Each with whether it may be an option's value. `--a=b` counts as `--a b`."""
    follows_option = False
    for word in arguments:
        is_flag = _is_flag(word.text)
        if is_flag and "=" in word.text:
            yield word._replace(text=word.text.partition("=")[2]), True
        elif not is_flag and word.text != "--":
            yield word, follows_option or word.text[:1] == "+"  # as in `cargo +nightly`
        follows_option = is_flag and "=" not in word.text and not word.text.startswith("--no-")


def _may_be_like(wanted: Word, given: Word) -> bool:
    return is_expansion(given) or _is_like(wanted, given)


def _is_like(wanted: Word, given: Word) -> bool:
    if wanted.text == (text := given.text):
        return True
    if not wanted.is_literal and re.search(r"[*?]", wanted.text):
        return matches_text(wanted.text, text)
    is_path = ("/" in text and "://" not in text) or "/" in wanted.text
    plain = posixpath.normpath(_FOLDER.sub("", wanted.text))
    is_named_file = re.search(r"[./]", wanted.text) is not None
    normal = posixpath.normpath(text)
    return is_path and (normal == plain or (is_named_file and _ends_with(normal, plain)))


def _ends_with(path: str, tail: str) -> bool:
    return tail[:1] != "/" and glob(f"**/{tail}").matches(path.lstrip("/"))


def matches_text(pattern: str, text: str) -> bool:
    """A glob for text that is no path, so that `*` passes over slashes."""
    return glob(pattern.replace("/", "\0")).matches(text.replace("/", "\0"))


def _dry_run_flag(words: Sequence[Word]) -> str | None:
    program, *texts = (word.text for word in words)
    if "-n" in texts and {program, f"{program} {texts[0]}"}.intersection(_DRY_RUN_WITH_N):
        return "-n"
    flags = (text for text in texts if text in _DRY_RUN_FLAGS or _DRY_RUN.match(text))
    return next(flags, "--version" if texts[-1:] == ["--version"] else None)


def needle(pattern: str) -> str:
    """Text that `flattened` leaves in any match."""
    return flattened(max(re.split(r"[*?/~]|\$\{?\w+\}?", pattern), key=len).encode())


def flattened(command: bytes) -> str:
    """The text without what can split a word for the eye and not for the shell."""
    return command.translate(None, b"'\"\\\n").lower().decode()


def mentions(text: str, needles: Sequence[str]) -> bool:
    return all(map(text.__contains__, needles))
