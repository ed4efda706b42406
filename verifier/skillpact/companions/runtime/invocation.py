"""Checks a call's arguments, and turns them into a command line and its input."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from skillpact.analysis import shell
from skillpact.companions.runtime.allowed_commands import require_allowed, require_allowed_script
from skillpact.companions.runtime.bindings import HOW_TO_LEAD_OUT, Bindings
from skillpact.companions.runtime.errors import SkillError, forbidden, invalid
from skillpact.companions.runtime.tools import Tool
from skillpact.skill.contract import Argv
from skillpact.skill.named_paths import Named, named_in_json, named_in_words
from skillpact.skill.strict_json import MAX_DEPTH, depth_exceeds
from skillpact.skill.user_schema import mismatches
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import listing

_MAX_WORD_BYTES = 2**17  # the kernel's
_PLACEHOLDER = re.compile(r"\$(INPUT_DIR|INPUT|OUTPUT)(?![A-Z_])")


class ToolInvocation(NamedTuple):
    """The command line and input of one call."""

    entry: Argv  # from the declaration, so its variables are yet to be substituted
    words: Argv  # from the caller, and so taken as they are
    stdin: bytes
    bindings: Bindings


def invoke(
    tool: Tool, arguments: Any, cwd: str, chosen: Sequence[Named], added: Sequence[str]
) -> ToolInvocation:
    """Builds a call's command line. `chosen` are files named beside the arguments."""
    line = _checked(tool, arguments)
    # Whoever types a shell command has the whole machine in reach already.
    bindings = Bindings(cwd, chosen, ["/"] if tool.kind == "shell" else added)
    if tool.kind == "manifest":
        bindings.guess(_of_interest(tool, named_in_json(arguments)))
        return ToolInvocation(tool.argv, (), line, bindings)
    bindings.state(
        Named(p, key == "output") for key in ("input", "output") for p in arguments.get(key, ())
    )
    entry, words = tool.argv, arguments.get("args", [])
    if tool.kind == "dispatch":
        words = [_dispatched(tool, arguments.get("command", ""), words)]
        commands = shell.parse(words[0]).commands if tool.fields.dispatch == "bash" else ()
        named = [each for command in commands for each in _named_by(command)]
    else:
        if tool.kind == "command":
            entry = tuple(each for word in tool.argv for each in _filled(word, bindings))
        if not words and entry == tool.argv:
            words = [*bindings.inputs, *bindings.outputs]
        if tool.fields.allowed_commands is not None:
            require_allowed([*entry, *words], tool.fields.allowed_commands)
        named = list(named_in_words(words))
    if any("\0" in word or len(word.encode()) >= _MAX_WORD_BYTES for word in words):
        raise invalid("An argument holds a NUL character, or is over 128 KiB. Use stdin or a file.")
    bindings.guess(_of_interest(tool, named))
    if tool.kind == "shell":
        _guess_existing_output(
            named, bindings, needs_input=_uses(tool, "$INPUT") and "-" not in words
        )
    if tool.kind != "dispatch":  # the sandbox has no other way to a file outside than its real path
        real = {text: bindings.real(text) for text, _ in chosen} | bindings.outside
        reachable = {t: p for t, p in real.items() if p in bindings.inputs or p in bindings.outputs}
        words = [_by_real_path(word, reachable, cwd) for word in words]
    return ToolInvocation(entry, tuple(words), arguments.get("stdin", "").encode(), bindings)


def hint_on_failure(tool: Tool, bindings: Bindings, error: SkillError) -> str:
    """Where the tool may have lacked a file only for how the call named it."""
    if outside := [text for text in bindings.left_outside if text in error.message]:
        return f"\n{listing(outside, limit=3)} is outside the working folder. {HOW_TO_LEAD_OUT}"
    is_about_writing = re.search(r"(?i)read-only|EROFS|does not declare|busy", error.message)
    likely = [path for path in bindings.guessed_inputs if path in error.message]
    if is_about_writing and likely and _uses(tool, "$OUTPUT"):
        paths = listing(likely, "or", 3)
        return f'\nTo let it overwrite {paths}, name that with `--output`, or under "output".'
    if error.code == "SKILL_EXECUTION_ERROR" and bindings.left_outside:
        paths = listing(bindings.left_outside, limit=3)
        return f"\n{paths} is outside the working folder. {HOW_TO_LEAD_OUT}"
    return ""


def _of_interest(tool: Tool, named: Iterable[Named]) -> Iterable[Named]:
    """To a tool that takes no files, only what may lead out, or into its skill."""
    return named if _uses(tool, "$INPUT", "$OUTPUT") else (e for e in named if "/" in e.path)


def _guess_existing_output(
    named: Sequence[Named], bindings: Bindings, *, needs_input: bool
) -> None:
    """`convert.py a.md b.pdf` means the same when it is run again, and b.pdf exists."""
    existing = bindings.guessed_inputs
    if not existing or any(each.is_for_output for each in named):
        return
    later = takewhile(lambda each: each.path != existing[-1], reversed(named))
    if all(each.path.isdigit() for each in later) and (len(existing) > 1 or not needs_input):
        bindings.outputs[bindings.real(existing[-1])] = None


def _by_real_path(word: str, real: Mapping[str, str], cwd: str) -> str:
    flag, equals, text = word.partition("=") if word.startswith("-") else ("", "", word)
    if text not in real or is_within(real[text], cwd):
        return word
    is_direct = os.path.normpath(os.path.join(cwd, text)) == real[text]
    return word if is_direct else f"{flag}{equals}{real[text]}"


def _uses(tool: Tool, *variables: str) -> bool:
    entries = (*tool.reach("read").entries, *tool.reach("write").entries)
    return any(entry.replace("{", "").startswith(variables) for entry in entries)


def _checked(tool: Tool, arguments: Any) -> bytes:
    try:
        if depth_exceeds(arguments, MAX_DEPTH):
            raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
        text = json.dumps(arguments, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        line = f"{text}\n".encode()
    except (TypeError, ValueError) as error:
        raise invalid(f"The input is not plain JSON: {error}.") from None
    if (size := len(line) - 1) > tool.limits.input_bytes:
        raise invalid(f"The input has {size:,} bytes, over {tool.limits.input_bytes:,}.")
    if faults := mismatches(tool.input_schema, json.loads(line), len(line)):
        raise invalid(f"The input does not fit the schema of {tool.name}: {'; '.join(faults)}.")
    return line


def _filled(word: str, bindings: Bindings) -> list[str]:
    if not (found := _PLACEHOLDER.search(word)):
        return [word]
    by_name = {"INPUT": bindings.inputs, "INPUT_DIR": bindings.input_folders}
    paths = by_name.get(found[1], bindings.outputs)
    if not paths:
        kind = "output" if found[1] == "OUTPUT" else "input"
        raise invalid(
            f'The command has {found[0]}. Name a file with `--{kind}`, or under "{kind}".'
        )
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


def _named_by(command: shell.ShellCommand) -> Iterator[Named]:
    yield from named_in_words(command.argv[1:])
    yield from (Named(target.text, is_write) for is_write, target in command.redirections)
