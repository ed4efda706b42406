"""Reads shell: follows variables and the script's own functions to the commands that run."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, product

from skillpact.analysis import programs, shell
from skillpact.analysis.commands import CommandReader
from skillpact.analysis.marks import (
    ARGUMENT,
    DECODED,
    DOWNLOADED,
    HOLE,
    LONGEST_TEXT,
    SKILL_DIR,
    TEMPORARY,
    folder_of_variable,
    is_known,
    parent_of,
)
from skillpact.analysis.shell import Assignment, ShellCommand, Word, launchers
from skillpact.analysis.traits import Traits, first_sentence

Functions = Mapping[str, Sequence[ShellCommand]]
Variables = dict[str, list[str]]  # each with the values that it may have

_DECLARATIONS = ("export", "local", "declare", "readonly", "typeset")
_INNERMOST = re.compile(
    r"\$(?P<name>[A-Za-z_]\w*|[0-9@*#?$!])"
    r"|\$\{[#!]?(?P<braced>\w+|[@*])(?P<index>\[[^\]]*\])?(?P<rest>[^{}$]*)\}"
    r"|[$<]\((?P<command>[^()$`]*)\)|`(?P<ticks>[^`$]*)`|\$\(\([^$]*?\)\)"
)
_DOLLAR = "\x04"  # in a value, so that it is not expanded again
_LIST = "\x1f"  # between the words of "$@" or of an array
PLACEHOLDER = "%placeholder%"  # a plain word that stands for `<something>` in instructions
_GIVEN = ("OPTARG", "ARGUMENTS")
_MAX_VALUES = 16
_MAX_EXPANSIONS = 24
_MAX_CALLS = 500


def functions_of(script: shell.Script) -> dict[str, list[ShellCommand]]:
    bodies: dict[str, list[ShellCommand]] = {name: [] for name in script.functions}
    for command in script.commands:
        if command.function:
            bodies[command.function].append(command)
    return bodies


def describe_shell(traits: Traits) -> None:
    """Notes what a person can ask of a script."""
    text = traits.source.text
    comment = re.search(r"(?m)^# *([^\W\d].*)", "\n".join(text.split("\n", 6)[:6]))
    traits.summary = first_sentence(comment[1]) if comment else ""
    traits.has_help = bool(re.search(r"""--help["']?\s*(\|[^)\n]*)?\)|=\s*["']?--help""", text))


class ShellReader:
    """Reads the scripts or fences of one file, in order, with their variables carried along."""

    def __init__(
        self, traits: Traits, functions: Functions | None = None, variables: Variables | None = None
    ) -> None:
        """`functions` and `variables` are those of other scripts, which it may source."""
        self.variables: Variables = {}
        self._traits, self._commands = traits, CommandReader(traits)
        self._functions, self._inherited = dict(functions or {}), variables or {}
        self._arguments: Sequence[str] | None = None  # of the function that is being followed
        self._own: set[str] = set()  # the functions whose lines are this file's
        self._active: list[str] = []
        self._followed: set[tuple[str, ...]] = set()
        self._output = HOLE  # of the command before, for a pipe

    def read(self, script: shell.Script, first_line: int = 1) -> None:
        own = functions_of(script)
        self._functions |= own
        self._own = set(own) if first_line == 1 else set()
        called = {command.argv[0] for command in script.commands if command.words}
        # What the script sets at its top is in force in its functions, wherever they stand.
        for command in sorted(script.commands, key=lambda each: bool(each.function)):
            # What a function leaves unknown, its callers may fill in.
            self._traits.skips_unknown = command.function in called
            self._read_command(command, first_line + command.line - 1)
        self._traits.skips_unknown = False

    def _read_command(self, command: ShellCommand, line: int) -> None:
        for assignment in command.assignments:
            self._assign(assignment, command, line)
        if command.argv[:1] and command.argv[0] in (*_DECLARATIONS, "read", "mapfile"):
            for word in command.words[1:]:
                name, equals, text = word.text.partition("=")
                if equals or command.argv[0] != "export":
                    value = word._replace(text=text if equals else HOLE)
                    self._assign(Assignment(name, value), command, line)
        piped = self._output if command.reads_pipe else None
        stdin = piped if command.here_text is None else _as_code(command.here_text)
        for argv in islice(product(*(self._values(w, line) for w in command.words)), _MAX_VALUES):
            words = _split(argv, command.words)
            self._run(words, line, stdin)
            self._output = _output_of(words, stdin)
        for is_write, target in command.redirections:
            for path in self._values(target, line):
                if not target.text.startswith(("<(", ">(")):
                    self._redirect(is_write, path, line)

    def _redirect(self, is_write: bool, path: str, line: int) -> None:
        if socket := re.match(r"/dev/(?:tcp|udp)/([^/]+)", path):
            self._traits.reach(socket[1], line)
        self._traits.touch("write" if is_write else "read", path, line)
        if is_write and self._output == DOWNLOADED:
            self._commands.note_download(path)

    def _run(self, argv: list[str], line: int, stdin: str | None) -> None:
        while argv[:1] in (["exec"], ["command"], ["time"], ["builtin"]):
            inner = launchers.wrapped(argv[0], [Word(word) for word in argv[1:]])
            argv = [word.text for word in next(inner, ())]
        name = argv[0] if argv else ":"
        if name in (".", "source") and argv[1:]:
            if argv[1][:1] in (DECODED, DOWNLOADED):
                self._traits.run_code("shell", argv[1], line)
            self._traits.includes.add(argv[1])
            if argv[1].startswith("~") or "env" in argv[1].rpartition("/")[2]:
                self._traits.touch("read", argv[1], line)
        elif name in ("eval", "trap"):
            code = " ".join(argv[1:]) if name == "eval" else "".join(argv[1:2])
            if code.split()[:1] not in [[each] for each in ("-", *self._functions)]:
                self._traits.run_code("shell", code, line)
        elif name == "shift" and self._arguments:
            self._arguments = self._arguments[
                int(argv[1][:2]) if argv[1:] and argv[1].isdecimal() else 1 :
            ]
        elif name in self._functions and name not in self._active:
            self._follow(argv, line)
        elif name not in shell.BUILTINS:
            self._commands.read(argv, line, stdin)

    def _follow(self, argv: list[str], line: int) -> None:
        """Reads a function with its caller's arguments, as if its commands were on that line."""
        if tuple(argv) in self._followed:
            return
        if len(self._followed) >= _MAX_CALLS or len(self._active) > 8:
            self._traits.unknown_program(line, is_certain=False)
            return
        self._followed.add(tuple(argv))
        traits = self._traits
        outer = self._arguments, dict(self.variables), traits.line_in_function
        self._active.append(argv[0])
        self._arguments = argv[1:]
        for command in self._functions[argv[0]]:
            traits.line_in_function = command.line if argv[0] in self._own else None
            self._read_command(command, line)
        self._active.pop()
        self._arguments, self.variables, traits.line_in_function = outer

    def _assign(self, assignment: Assignment, command: ShellCommand, line: int) -> None:
        name, value = assignment
        if name in self.variables and command.appends:
            return  # what is appended changes neither a program nor a host
        is_array = value.text.startswith("(") and value.text.endswith(")")
        if is_array:
            items = shell.parse(f": {value.text[1:-1]}".replace("\n", " ")).commands[-1:]
            words = [word for each in items for word in each.words[1:]]
            values = [_LIST.join(self._values(word, line)[0] for word in words)]
        else:
            values = self._values(value, line)
        if command.is_loop:
            values = [item.strip("\"'") for each in values for item in re.split(r"[\s\x1f]+", each)]
        for each in values:
            self._traits.note_constant(name, each, line)
        is_final = command.status.always_runs or command.argv[:1] == ("local",) or self._active
        kept = [] if is_final or command.is_loop else self.variables.get(name, [])
        self.variables[name] = list(dict.fromkeys(filter(None, [*kept, *values])))[-16:]

    def _values(self, word: Word, line: int) -> list[str]:
        texts = [word.text[:LONGEST_TEXT].replace(PLACEHOLDER, ARGUMENT)]
        if word.is_literal:
            return texts
        for _ in range(_MAX_EXPANSIONS):
            if not any(found := [_INNERMOST.search(text) for text in texts]):
                break
            texts = [
                f"{text[: at.start()]}{value}{text[at.end() :]}"[:LONGEST_TEXT] if at else text
                for text, at in zip(texts, found, strict=True)
                for value in (self._expand(at, line) if at else [""])
            ][:16]
        return [re.sub(r"(?s)[$<]\(.*|\$\{.*", HOLE, text).replace(_DOLLAR, "$") for text in texts]

    def _expand(self, found: re.Match[str], line: int) -> Iterable[str]:
        name, rest = found["name"] or found["braced"], found["rest"] or ""
        if not name:
            command = (found["command"] or found["ticks"] or "").replace(_DOLLAR, "$")
            values = [_substitution(command)]
        elif default := re.match(r":?[-=](.*)", rest, re.S):
            known = [v for v in self._variable(name, line) if v != HOLE]
            values = [*known, *filter(None, [default[1].strip("\"'")])] or [HOLE]
        elif rest.startswith("%/"):
            values = [
                each if rest == "%/" else parent_of(each) for each in self._variable(name, line)
            ]
        else:
            is_changed = bool(rest) and not rest.startswith((":?", "?"))
            values = self._variable(name, line)
            values = (
                [HOLE if is_known(each) else each[0] for each in values] if is_changed else values
            )
        return [value.replace("$", _DOLLAR) for value in values]

    def _variable(self, name: str, line: int) -> list[str]:
        if name in ("0", "BASH_SOURCE"):
            return [f"{SKILL_DIR}/{self._traits.path}"]
        if name.isdigit() or name in "@*":
            if self._arguments is None:
                return [HOLE if self._traits.skips_unknown else ARGUMENT]
            at = slice(int(name[:4]) - 1, int(name[:4])) if name.isdigit() else slice(None)
            return [_LIST.join(self._arguments[at])]
        if name in self.variables or name in self._inherited:
            return self.variables.get(name, self._inherited.get(name)) or [HOLE]
        self._traits.note_variable(name, line)
        return [folder_of_variable(name) or (ARGUMENT if name in _GIVEN else HOLE)]


def _split(argv: Sequence[str], words: Sequence[Word]) -> list[str]:
    """A variable that holds a whole command is split, as the shell would."""
    first = argv[0].split() if argv and not words[0].is_literal and "/" not in argv[0] else argv[:1]
    texts = [(text, False) for text in first]
    texts += [(text, word.is_literal) for text, word in zip(argv[1:], words[1:], strict=True)]
    # An expansion that gives nothing is no word, but '' is one.
    return [
        part
        for text, is_literal in texts
        for part in text.split(_LIST)
        if is_literal or part.strip("'")
    ]


def _output_of(argv: Sequence[str], stdin: str | None) -> str:
    words = launchers.launched([Word(word) for word in argv]) if argv[:1] == ["sudo"] else None
    name, *rest = [word.text for word in words] if words else argv or [""]
    name = launchers.program_name(name)
    if name in programs.DOWNLOADERS:
        return DOWNLOADED
    if programs.decodes(name, rest):
        return stdin if stdin == DOWNLOADED else DECODED
    if name in ("echo", "printf"):
        return " ".join(word for word in rest if not word.startswith(("-", "%")))
    return stdin if stdin in (DOWNLOADED, DECODED) and name in programs.PASS_THROUGH else HOLE


def _substitution(command: str) -> str:
    """What `$(command)` gives, with the expansions inside it already made."""
    if folder := re.match(
        r"\s*cd\s+(?:-\S*\s+)*(.*?)(?:\s+[&12]?>\S*.*?)?\s*(?:&&|;)\s*pwd", command
    ):
        return folder[1].replace('"', "")
    output: str | None = None
    for part in re.split(r"(?<!\|)\|(?!\|)", command.partition("||")[0]):
        name, *words = [word.replace('"', "").strip("'") for word in part.split()] or [""]
        last = next((word for word in reversed(words) if not re.match(r"-|[&12]?>", word)), HOLE)
        known = {"dirname": parent_of(last), "mktemp": TEMPORARY, "pwd": "."}
        known |= dict.fromkeys(("realpath", "readlink", "which", "command"), last)
        output = known.get(name) or _output_of([name, *words], output)
    return output or HOLE


def _as_code(here_text: str) -> str:
    """An expansion may stand anywhere in it, and must not break its syntax."""
    if re.match(r"\s*\$\((curl|wget)\b", here_text):
        return DOWNLOADED
    return re.sub(r"\$\{\w[^{}\n]*\}", HOLE, here_text)
