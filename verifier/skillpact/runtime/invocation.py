"""Checks a call's arguments, and turns them into a command line and its input."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from skillpact import shell
from skillpact.runtime.allowed_commands import require_allowed, require_allowed_script
from skillpact.runtime.areas import Bindings, bind
from skillpact.runtime.errors import forbidden, invalid
from skillpact.runtime.tools import Tool
from skillpact.sandbox.view import is_within
from skillpact.skill.contract import Argv
from skillpact.skill.named_paths import Named, named_in_json, named_in_words
from skillpact.skill.strict_json import MAX_DEPTH, depth_exceeds
from skillpact.skill.user_schema import mismatches
from skillpact.wording import show

_PLACEHOLDER = re.compile(r"\$(INPUT_DIR|INPUT|OUTPUT)(?![A-Z_])")


class Invocation(NamedTuple):
    entry: Argv  # from the declaration, so its variables are yet to be substituted
    words: Argv  # from the caller, and so taken as they are
    stdin: bytes
    bindings: Bindings


def invoke(tool: Tool, arguments: Any, cwd: str, given: Sequence[Named]) -> Invocation:
    """`given` are the files that the caller itself names, beside the arguments."""
    line = _checked(tool, arguments)
    if tool.kind == "manifest":
        return Invocation(tool.argv, (), line, bind(cwd, named_in_json(arguments), given))
    given = [*given, *_stated(arguments, cwd)]
    words, stdin = arguments.get("args", []), arguments.get("stdin", "").encode()
    if tool.kind == "dispatch":
        text = _dispatched(tool, arguments.get("command", ""), words)
        commands = shell.parse(text).commands if tool.fields.dispatch == "bash" else ()
        named = [each for command in commands for each in _named_by(command)]
        return Invocation(tool.argv, (text,), stdin, bind(cwd, named, given))
    stated = bind(cwd, (), given)
    entry = tuple(each for word in tool.argv for each in _filled(word, stated))
    if not words and entry == tool.argv:
        words = [*stated.inputs, *stated.outputs]
    if tool.fields.allowed_commands is not None:
        require_allowed([*entry, *words], tool.fields.allowed_commands)
    real = {text: os.path.realpath(os.path.join(cwd, text)) for text, _ in given}
    words = [w if is_within(real.get(w, cwd), cwd) else real[w] for w in words]
    guessed = [each for each in named_in_words(words) if each.path not in {*real, *real.values()}]
    return Invocation(entry, tuple(words), stdin, bind(cwd, guessed, given))


def _checked(tool: Tool, arguments: Any) -> bytes:
    try:
        if depth_exceeds(arguments, MAX_DEPTH):
            raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
        text = json.dumps(arguments, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        line = f"{text}\n".encode()
    except (TypeError, ValueError) as error:
        raise invalid(f"The input is not plain JSON: {error}.") from None
    if len(line) > tool.limits.input_bytes:
        raise invalid(f"The input has {len(line):,} bytes, over {tool.limits.input_bytes:,}.")
    if faults := mismatches(tool.input_schema, json.loads(line), len(line)):
        raise invalid(f"The input does not fit the schema of {tool.name}: {'; '.join(faults)}.")
    return line


def _stated(arguments: dict[str, Any], cwd: str) -> Iterator[Named]:
    """A model may have written these, so they do not lead out of the working folder."""
    for key in ("input", "output"):
        for text in arguments.get(key, ()):
            if "\0" in text or not is_within(os.path.realpath(os.path.join(cwd, text)), cwd):
                raise forbidden(f"The {key} {show(text)} is outside the working folder, {cwd}.")
            yield Named(text, key == "output")


def _filled(word: str, bindings: Bindings) -> list[str]:
    if not (found := _PLACEHOLDER.search(word)):
        return [word]
    paths = bindings.outputs if found[1] == "OUTPUT" else bindings.inputs
    if not paths:
        kind = "output" if found[1] == "OUTPUT" else "input"
        raise invalid(
            f'The command has {found[0]}. Name a file with `--{kind}`, or under "{kind}".'
        )
    if found[1] == "INPUT_DIR":
        paths = tuple(path if os.path.isdir(path) else os.path.dirname(path) for path in paths)
    rests = _filled(word[found.end() :], bindings)
    return [word[: found.start()] + path + rest for path in paths for rest in rests]


def _dispatched(tool: Tool, command: str, words: list[str]) -> str:
    fields = tool.fields
    are_words = fields.takes_words and fields.dispatch == "bash"
    text = " ".join([command, shlex.join(words) if are_words else " ".join(words)]).strip()
    if not text:
        raise invalid('Give what to run, as "command" or after `--`.')
    if fields.allowed_commands is not None:
        if fields.dispatch != "bash":
            raise forbidden(f"`allowed-commands` cannot be enforced on {fields.dispatch} code.")
        require_allowed_script(text, fields.allowed_commands)
    return text


def _named_by(command: shell.Command) -> Iterator[Named]:
    yield from named_in_words(command.argv[1:])
    yield from (Named(target.text, is_write) for is_write, target in command.redirections)
