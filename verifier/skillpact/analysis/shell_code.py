"""The traits of a shell script."""

import re
from collections.abc import Mapping

from skillpact.analysis import shell
from skillpact.analysis.commands import note_command
from skillpact.analysis.sensitive import is_secret
from skillpact.analysis.shell import launchers
from skillpact.analysis.traits import HOLE, Traits, first_sentence
from skillpact.support.host import find_program

_DECLARATIONS = ("export", "local", "declare", "readonly")
_EXPANSION = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^{}]*))?\}|\$\{.*?\}|\$\(.*\)|`.*`|\$[@*]")
_LONGEST_VALUE = 1000


def survey_shell(text: str) -> Traits:
    traits = Traits()
    comment = re.search(r"(?m)^# *([^\W\d].*)", "\n".join(text.split("\n", 6)[:6]))
    traits.summary = first_sentence(comment[1]) if comment else ""
    traits.has_help = bool(re.search(r"""--help["']?\s*(\|[^)\n]*)?\)|=\s*["']?--help""", text))
    note_script(traits, text)
    return traits.conclude()


def note_script(traits: Traits, text: str, at_line: int | None = None) -> None:
    """`at_line` is where a program in another language hands the text to a shell."""
    script = shell.parse(text.replace(HOLE, "${0}"))
    traits.functions |= script.functions
    traits.is_understood &= not script.problem
    values: dict[str, str] = {}
    for command in script.commands:
        line = at_line or command.line
        argv = [_expanded(traits, word, values) for word in command.words]
        assigned = [(n, _expanded(traits, value, values)) for n, value in command.assignments]
        if argv and argv[0] in _DECLARATIONS:
            assigned += [word.partition("=")[::2] for word in argv[1:] if "=" in word]
        for name, value in assigned:
            values[name] = value[:_LONGEST_VALUE]
            traits.note_constant(name, value, line)
        for is_write, target in command.redirections:
            if not target.text.startswith(("/dev/", "<(", ">(")):
                (traits.write if is_write else traits.read)(line)
        # What the parser misreads may be prose, so there only a program that exists counts.
        if not script.problem or (argv and find_program(argv[0].partition(HOLE)[0])):
            _note_words(traits, argv, line)


def _note_words(traits: Traits, argv: list[str], line: int) -> None:
    if argv[:1] in (["exec"], ["command"], ["time"]):
        inner = launchers.wrapped(argv[0], [shell.Word(word) for word in argv[1:]])
        argv = [word.text for word in next(inner, ())]
    if argv[:1] in (["."], ["source"]):
        traits.includes.update(argv[1:2])
    elif argv and argv[0] not in shell.BUILTINS and argv[0] not in traits.functions:
        note_command(traits, argv, line)


def _expanded(traits: Traits, word: shell.Word, values: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or ""
        if name not in values and is_secret(name):
            traits.note_variable(name)
        return values.get(name) or found[3] or HOLE

    return word.text if word.is_literal else _EXPANSION.sub(value, word.text[:_LONGEST_VALUE])
