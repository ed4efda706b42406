"""Matches a command by its words, so that `git push` is found in `git -C app push -f`."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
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


class CommandPattern:
    """A command as a spec names it, ready for matching."""

    def __init__(self, text: str) -> None:
        """Raises ValueError, with the reason, for text that is not one simple command."""
        script = shell.parse(text)
        first = script.commands[0] if script.commands else None
        if script.problem or not first or len(script.commands) > 1 or not first.words:
            raise ValueError(script.problem or "it is not a single command")
        if first.redirections:
            raise ValueError("it has a redirection")
        words: Sequence[Word] = first.words
        words = launchers.interpreted(launchers.program_name(words[0].text), words[1:]) or words
        self.program = _FOLDER.sub("", words[0].text)
        self._flags = [flag for w in words[1:] if _is_flag(w.text) for flag in _pieces(w.text)]
        operands = list(_operands_of(words[1:]))
        self._operands = [word for word, may_be_value in operands if not may_be_value]
        self._values = [word for word, may_be_value in operands if may_be_value]
        self._is_dry_run = bool(_dry_run_flag(words))
        self.name = launchers.program_name(self.program)
        self._has_subcommand = self.name not in (*programs.TAKE_FILES, *_TAKE_TARGETS) and any(
            _SUBCOMMAND.fullmatch(word.text) for word in words[1:2]
        )
        named = [self.name, *(word.text for word, _ in operands)]
        self.needles = [*map(needle, named), *(needle(f) for f in self._flags if f[:2] == "--")]

    def hit(self, effect: CallEffect, text: str) -> Hit | None:
        if not effect.is_dynamic and not self._is_its_program(effect):
            return None
        arguments = effect.words[1:]
        if not effect.is_dynamic and self._fits(arguments, is_lenient=False):
            dry_run_flag = None if self._is_dry_run else _dry_run_flag(effect.words)
            named = (w.text for w in arguments if w not in self._operands and _is_path(w.text))
            paths = tuple(resolve(path, effect.cwd).partition("/$")[0] for path in named)
            return Hit(effect.status, dry_run_flag=dry_run_flag, paths=paths)
        may_fit = effect.is_dynamic or (
            any(map(is_expansion, arguments)) and self._fits(arguments, is_lenient=True)
        )
        short_flags = (rf"(?<![\w-])-\w*{f[1]}" for f in self._flags if _SHORT_FLAGS.fullmatch(f))
        if (
            may_fit
            and mentions(text, self.needles)
            and all(re.search(flag, text, re.I) for flag in short_flags)
        ):
            return Hit(effect.status, "a variable decides what it runs")
        return None

    def _is_its_program(self, effect: CallEffect) -> bool:
        if "/" in self.program:
            return glob(self.program).matches(effect.target) or _ends_with(
                effect.target, self.program
            )
        return glob(self.name).matches(launchers.program_name(effect.words[0].text))

    def _fits(self, arguments: Sequence[Word], *, is_lenient: bool) -> bool:
        operands = list(_operands_of(arguments))
        if self._has_subcommand:
            # It comes first, but for words that may be the values of options.
            end = next(
                (i for i, (_, may_be_value) in enumerate(operands) if not may_be_value), None
            )
            leading = [word for word, _ in operands[: None if end is None else end + 1]]
            wanted = self._operands[0].text
            if not any(w.text == wanted or (is_lenient and is_expansion(w)) for w in leading):
                return False
        if is_lenient and any(is_expansion(w) and not is_value for w, is_value in operands):
            return True
        given = {piece for word in arguments if _is_flag(word.text) for piece in _pieces(word.text)}
        has_flags = all(
            flag in given or any(_is_same(Word(flag, "*" not in flag), each) for each in given)
            for flag in self._flags
        )

        def is_among(wanted: Word, candidates: Iterable[tuple[Word, bool]]) -> bool:
            return any(
                _is_same(wanted, word.text) or (is_lenient and is_expansion(word))
                for word, _ in candidates
            )

        remaining = iter(operands)  # operands keep their order, and options need not
        return (
            has_flags
            and all(is_among(wanted, remaining) for wanted in self._operands)
            and all(is_among(wanted, operands) for wanted in self._values)
        )


def spellings(command: str) -> Iterator[str]:
    yield command
    padded = f" {command} "
    for start, parts in _SYNONYMS:
        used = next((part for part in parts if f" {part} " in padded), None)
        if used and command.startswith(start) and command != f"{start}run":
            others = (part for part in parts if part != used)
            yield from (padded.replace(f" {used} ", f" {other} ", 1).strip() for other in others)


def _is_path(text: str) -> bool:
    return not _is_flag(text) and ("/" in text or "." in text)


def _is_flag(text: str) -> bool:
    return text[:1] == "-" and text not in ("-", "--")


def _pieces(flag: str) -> list[str]:
    """`-rf` is `-r` and `-f`."""
    if _SHORT_FLAGS.fullmatch(flag):
        return [f"-{letter}" for letter in flag[1:]]
    return [flag.partition("=")[0]]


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


def _is_same(wanted: Word, text: str) -> bool:
    if wanted.text == text:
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


def has_words(code: str, needles: Sequence[str]) -> bool:
    """Whether they occur as whole words, so that `rm` is not found in `format`."""
    patterns = (rf"(?<![a-z]){re.escape(each.lstrip('_'))}(?![a-z])" for each in needles)
    return any(needles) and all(re.search(pattern, code, re.I) for pattern in patterns)


def mentions(text: str, needles: Sequence[str]) -> bool:
    return all(map(text.__contains__, needles))
