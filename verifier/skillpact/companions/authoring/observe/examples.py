"""Turns the commands that an author types, and the files that they need, into a test's terms."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from skillpact.analysis import shell
from skillpact.analysis.scripts import Code
from skillpact.analysis.sensitive import is_secret
from skillpact.analysis.shell.launchers import launched
from skillpact.companions.authoring.observe.inputs import ExampleInputs
from skillpact.companions.authoring.observe.suites import IN_THE_SKILL, runner_of
from skillpact.skill.files import Kind
from skillpact.skill.folder_names import with_skill_dir
from skillpact.skill.loader import Skill
from skillpact.skill.named_paths import Named, named_in_words
from skillpact.support.errors import UsageError
from skillpact.support.wording import show

_SUBSTITUTED = re.compile(r"\$(SKILL_DIR|WORKDIR)(/[\w./ -]*)?")
_STAND_IN = re.compile(r"(?i).*(dummy|fake|test|example|placeholder).*|x*|.{0,3}")
_FINDING_MODULES = ("env", "PYTHONPATH=$SKILL_DIR")
_SHELL_ONLY = ("cd", "export", "set", "source", ".", "exec", "eval", "[[", "((")


class Example(NamedTuple):
    """One example command, as typed and as a case will run it."""

    typed: str
    run: list[str]
    env: Mapping[str, str]
    script: str | None  # the first file of the skill that it runs
    entry: list[str]  # the words up to that file, or else the program
    operands: list[str]  # the words after them
    named: list[Named]
    is_plain: bool  # it needs no shell
    left_outside: list[str]  # files of the caller's that it names, and that it was not given
    test_runner: str | None = None  # set if it runs the skill's own test suite


class ExampleReader:
    """A test runs in an empty folder, where the skill's files go by other names."""

    def __init__(self, skill: Skill, code: Code, inputs: ExampleInputs) -> None:
        self._skill, self._code, self._inputs = skill, code, inputs
        self._folder = ""  # of the skill, to which the command has changed

    def translate(self, typed: str) -> Example:
        text = with_skill_dir(typed).replace("${WORKDIR}", "$WORKDIR").strip()
        script = shell.parse(text)
        commands = [command for command in script.commands if command.words]
        if script.problem or not commands:
            why = script.problem or "it runs nothing"
            raise UsageError(f"{show(typed)} is not a command: {why}. Check its quotes.")
        _refuse_secrets(script)
        if suite := self._as_suite(typed, text, script):
            return suite
        self._folder = ""
        renamed = {old: new for command in script.commands for old, new in self._renames(command)}
        lines = [[renamed.get(word, word) for word in command.argv] for command in commands]
        is_plain = _is_plain(script, text)
        run = lines[0] if is_plain else _in_a_shell(_replace_words(text, renamed), lines)
        env = {name: word.text for name, word in commands[0].assignments if is_plain}
        line, end, path = self._entry_among(lines)
        entry = line[:end]
        if any(map(self._module_run_by, lines)):
            run, entry = [*_FINDING_MODULES, *run], [*_FINDING_MODULES, *entry]
        named = [each for words in lines if words[0] != "cd" for each in named_in_words(words[1:])]
        redirections = (each for command in script.commands for each in command.redirections)
        named += [Named(renamed.get(w.text, w.text), is_write) for is_write, w in redirections]
        outside = [
            text
            for command in commands
            for text, is_for_output in named_in_words(command.argv[1:])
            if os.path.exists(text) and not is_for_output and text != "."
            if not self._inputs.name_of(text) and not self._in_skill(text)
        ]
        return Example(typed, run, env, path, entry, line[end:], named, is_plain, outside)

    def _as_suite(self, typed: str, text: str, script: shell.Script) -> Example | None:
        """A suite runs in the skill's folder, so its paths need no copies."""
        commands = [command for command in script.commands if command.words]
        runners = ((command, runner_of(command.argv)) for command in commands)
        command, runner = next(
            ((c, runner) for c, runner in runners if runner), (commands[0], None)
        )
        if not runner:
            return None
        paths = (word.partition("::")[0] for each in commands for word in each.argv[1:])
        renamed = {path: name for path in paths if (name := self._in_skill(path))}
        is_plain = _is_plain(script, text)
        run = [_replace_words(word, renamed) for word in command.argv]
        if not is_plain:
            run = _in_a_shell(_replace_words(text, renamed), [[*each.argv] for each in commands])
        env = {name: word.text for name, word in command.assignments if is_plain}
        entry = [command.argv[0]]
        return Example(typed, [*IN_THE_SKILL, *run], env, None, entry, [], [], is_plain, [], runner)

    def _renames(self, command: shell.ShellCommand) -> Iterator[tuple[str, str]]:
        words = command.argv
        position = _position_of_program(words)
        program = "".join(words[position : position + 1])
        is_a_path = program and (position or "/" in program)
        path = self._in_skill(posixpath.join(self._folder, program)) if is_a_path else None
        if path and self._skill.files.entries[path] is Kind.FILE:
            yield program, f"$SKILL_DIR/{path}"
            position += 1
        if words[:1] == ("cd",) and words[1:]:
            self._folder = self._in_skill(words[1]) or ""
        redirected = (Named(word.text, is_write) for is_write, word in command.redirections)
        for text, is_for_output in (*named_in_words(words[max(position, 1) :]), *redirected):
            if name := self._inputs.name_of(text):
                yield text, name
            elif not is_for_output and "$" not in text and (path := self._in_skill(text)):
                self._inputs.take_from_skill(path, path)
                yield text, path
            elif text.startswith("/tmp/"):  # which lasts for one command only
                name = text.removeprefix("/tmp/")
                if "/" in name and os.path.isdir(os.path.dirname(text)):
                    self._inputs.folders.append(os.path.dirname(name))
                yield text, f"$WORKDIR/{name}"

    def _in_skill(self, word: str) -> str | None:
        """As seen from the skill's folder, or else from the current one."""
        relative = posixpath.normpath(word.removeprefix("$SKILL_DIR/"))
        from_here = os.path.relpath(os.path.realpath(word), self._skill.folder)
        return next((p for p in (relative, from_here) if p in self._skill.files.entries), None)

    def _module_run_by(self, words: Sequence[str]) -> str | None:
        position = _position_of_program(words)
        if words[position - 1 : position] != ["-m"] or not words[position:]:
            return None
        stem = words[position].replace(".", "/")
        return next(filter(self._code.scripts.get, (f"{stem}.py", f"{stem}/__main__.py")), None)

    def _entry_among(self, lines: list[list[str]]) -> tuple[list[str], int, str | None]:
        for words in lines:
            position = _position_of_program(words)
            program = "".join(words[position : position + 1])
            if program.startswith("$SKILL_DIR/"):
                return words, position + 1, program.removeprefix("$SKILL_DIR/")
            if module := self._module_run_by(words):
                return words, position + 1, module
        return next((words for words in lines if words[0] not in _SHELL_ONLY), lines[0]), 1, None


def _position_of_program(words: Sequence[str]) -> int:
    """Of the word that an interpreter, or another launcher, is to run."""
    return len(words) - len(launched([shell.Word(word) for word in words]))


def _is_plain(script: shell.Script, text: str) -> bool:
    """Whether it is one command that needs no shell."""
    command, *others = script.commands
    words = (*command.words, *(value for _, value in command.assignments))
    unquoted = re.sub(r"""'[^']*'|"(\\.|[^"\\])*"|\\.""", "", text, flags=re.DOTALL)
    return (
        not others
        and not re.search(r"[<>|&;(){}]|^!", unquoted)
        and command.argv[0] not in _SHELL_ONLY
        and all(word.is_literal or _SUBSTITUTED.fullmatch(word.text) for word in words)
    )


def _in_a_shell(text: str, lines: list[list[str]]) -> list[str]:
    """Any part that fails must fail the test. `head` must not end the part before it, then."""
    patient = 'head() { command head "$@"; cat >/dev/null; }; ' * any(w[0] == "head" for w in lines)
    return ["bash", "-c", f"set -eo pipefail; {patient}{text}"]


def _refuse_secrets(script: shell.Script) -> None:
    for command in script.commands:
        assigned = [(name, value.text) for name, value in command.assignments]
        assigned += [word.partition("=")[::2] for word in command.argv if re.match(r"\w+=", word)]
        for name, value in assigned:
            if is_secret(name) and not _STAND_IN.fullmatch(value) and not value.startswith("$"):
                raise UsageError(
                    f"The value of {name} would be written into the contract. Set it in your "
                    f"shell and give `--pass-env {name}`, or use a value such as `dummy`."
                )


def _replace_words(text: str, renamed: Mapping[str, str]) -> str:
    if not (changed := sorted((old for old, new in renamed.items() if old != new), key=len)):
        return text
    pattern = rf"(?<![\w./$-])({'|'.join(map(re.escape, reversed(changed)))})(?![\w./-])"
    return re.sub(pattern, lambda found: renamed[found[1]], text)
