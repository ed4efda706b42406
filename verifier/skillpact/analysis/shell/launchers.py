"""Programs that start another: wrappers such as `timeout`, runners such as `uv`, interpreters."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skillpact.analysis.shell.inline import SHELLS, shell_options
from skillpact.analysis.shell.script import Word

Words = Sequence[Word]


class Syntax(NamedTuple):
    """How a launcher's own options and operands are told from the command that it starts."""

    valued: str = ""  # the options that take the next word
    leading: int = 0  # how many operands come before the ones that matter


# What follows the options is another command.
_WRAPPERS = {
    **dict.fromkeys(("builtin", "command", "exec", "nohup", "time", "bunx"), Syntax()),
    "env": Syntax("-u -C --unset --chdir"),
    "sudo": Syntax("-u -g -D --user --group --chdir"),
    "nice": Syntax("-n --adjustment"),
    "stdbuf": Syntax("-i -o -e"),
    "timeout": Syntax("-s -k --signal --kill-after", leading=1),
    "xargs": Syntax("-I -n -P -d -L -a -s -E --max-args --max-procs --delimiter --arg-file"),
    "npx": Syntax("-p --package"),
    "uvx": Syntax("--from --with --python"),
}
_RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "hatch", "pipx", "deno", "bun"), ("run",)),
    **dict.fromkeys(("pnpm", "yarn", "npm", "bundle"), ("exec", "dlx")),
}
_RUNNER_SYNTAX = Syntax(
    "--with --with-requirements --with-editable --python -p --project --directory --extra --group"
    " --package --env-file --index"
)
_INTERPRETERS = frozenset(
    ["python", "node", "bun", "deno", "tsx", "ruby", "perl", *SHELLS, "source", "."]
)
_INTERPRETER_SYNTAX = Syntax("-W -X -r --require --import")
_PYTHON = re.compile(r"python[0-9.]*")

NAMES = frozenset([*_WRAPPERS, *_RUNNERS, *_INTERPRETERS, "find"])


def program_name(word: str) -> str:
    name = word.rpartition("/")[2].removesuffix(".exe")
    return "python" if name.startswith("python") and _PYTHON.fullmatch(name) else name


def wrapped(name: str, arguments: Words) -> Iterator[Words]:
    """The commands that this one starts for its caller."""
    if name in _WRAPPERS and not (name == "command" and has(arguments, "-v", "-V")):
        yield _from_first_operand(arguments, _WRAPPERS[name])
    elif name in _RUNNERS:
        rest = _from_first_operand(arguments, _RUNNER_SYNTAX)
        if has(rest[:1], *_RUNNERS[name]):
            inner = _from_first_operand(rest[1:], _RUNNER_SYNTAX)
            is_module = has(rest[: len(rest) - len(inner)], "-m", "--module")
            yield [Word("python"), Word("-m"), *inner] if is_module else inner
    elif name == "find":
        starts = (i for i, word in enumerate(arguments, 1) if word.text in ("-exec", "-execdir"))
        for start in starts:
            rest = arguments[start:]
            yield rest[: next((i for i, w in enumerate(rest) if w.text in (";", "+")), len(rest))]


def interpreted(name: str, arguments: Words) -> Words:
    """The script or module that an interpreter is given, with its arguments."""
    if name not in _INTERPRETERS:
        return ()
    if name in SHELLS:
        letters, start = shell_options([word.text for word in arguments])
        is_from_stdin = "s" in letters or has(arguments[:start], "-")
        return () if "c" in letters or is_from_stdin else arguments[start:]
    inline = r"-[a-z]*c|-|-p|-e|--eval"
    rest = _from_first_operand(arguments, _INTERPRETER_SYNTAX)
    options = arguments[: len(arguments) - len(rest)]
    for index, word in enumerate(options if name == "python" else ()):
        if re.match(r"-m\w", word.text):
            return [word._replace(text=word.text[2:]), *arguments[index + 1 :]]
    return () if any(re.fullmatch(inline, word.text) for word in options) else rest


def launched(words: Words) -> Words:
    """The end of a command that is left without the launchers at its start."""
    while words and (name := program_name(words[0].text)) != "find":
        if not (inner := next(wrapped(name, words[1:]), ()) or interpreted(name, words[1:])):
            break
        words = inner
    return words


def has(arguments: Words, *texts: str) -> bool:
    return any(word.text in texts for word in arguments)


def _from_first_operand(arguments: Words, syntax: Syntax) -> Words:
    index, valued = 0, syntax.valued.split()
    while index < len(arguments) and re.match(r"-|\w+=", arguments[index].text):
        index += 2 if arguments[index].text in valued else 1
    return arguments[index + syntax.leading :]
