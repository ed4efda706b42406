"""Takes an agent's command line apart, and puts `exec` before each command of a skill."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from skillpact.analysis import shell
from skillpact.analysis.shell import ShellCommand, Word, launchers
from skillpact.analysis.shell.inline import SHELLS, inline_script
from skillpact.companions.runtime.errors import SkillError
from skillpact.companions.runtime.shell_route import mentions
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import clip

_MAX_ATTEMPTS = 200
_MAX_COMMANDS = 300
_MAX_FOLDERS = 20
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_SCRIPT = re.compile(rf"({'|'.join(map(re.escape, mentions.SCRIPT_ENDINGS))})(\s|$)")
_INLINE = (*SHELLS, "python", "node", "bun", "deno", "tsx", "ruby", "perl", "eval", "source", ".")
# They would act on the shell itself, or on words that `exec` never sees.
_CANNOT_BE_CONFINED = ("source", ".", "exec", "command", "builtin", "time", "sudo", "xargs")
_ONLY_LOOK = frozenset(
    "cat head tail less more sed awk grep rg wc ls stat file diff cmp nl sha256sum realpath echo"  # noqa: SIM905
    " printf test [ [[ git chmod dirname basename readlink".split()
)


class Route(NamedTuple):
    """What a harness is to do with a command line."""

    decision: Literal["allow", "ask", "deny"] | None = None  # None leaves it to the harness
    reason: str = ""
    command: str | None = None  # to run in its place


class Unclear(Exception):
    """The line may run code of a skill that cannot be sent to `exec`. The argument says why."""


def route(line: str, cwd: str, flags: Sequence[str]) -> Route:
    """`flags` are those of `exec`."""
    try:
        return _route(line, cwd, flags)
    except (Unclear, SkillError) as why:
        said = why.message if isinstance(why, SkillError) else why
        return Route("ask", f"This may run code of a skill unconfined. {said}")


def _route(line: str, cwd: str, flags: Sequence[str]) -> Route:
    script = shell.parse(line)
    if script.problem:
        raise Unclear(f"The command cannot be taken apart: {script.problem}.")
    if len(script.commands) > _MAX_COMMANDS:  # a hook that times out lets the command run
        raise Unclear(f"The line has over {_MAX_COMMANDS} commands.")
    suspects = list(_suspects(line, script.commands, cwd))
    if not suspects:
        return Route()
    from skillpact.companions.runtime.shell_route.preview import Previews

    previews, routes = Previews(flags), {}
    for index, words, folder in suspects:
        if preview := previews.of(words, folder):
            if blocked := [word for word in preview.launchers if word in _CANNOT_BE_CONFINED]:
                raise Unclear(f"`{blocked[0]}` cannot be confined. Run the script without it.")
            is_elsewhere = preview.decision == "allow" and not is_within(folder, cwd)
            routes[index] = preview._replace(decision=None) if is_elsewhere else preview
    for index, preview in routes.items():
        line = _with_prefix(line, index, preview.prefix)
    for decision in ("deny", "ask"):
        if reasons := [each.reason for each in routes.values() if each.decision == decision]:
            return Route(decision, " ".join(reasons), line if decision == "ask" else None)
    is_all_confined = all(
        (index in routes and routes[index].decision == "allow") or each.argv[:1] == ("cd",)
        for index, each in enumerate(script.commands)
    ) and not any(c.redirections or not all(w.is_literal for w in c.words) for c in script.commands)
    decided = (
        Route("allow", "It runs confined to its skill's contract.") if is_all_confined else Route()
    )
    return decided._replace(command=line) if routes else Route()


def _suspects(
    line: str, commands: Sequence[ShellCommand], cwd: str
) -> Iterator[tuple[int, list[str], str]]:
    """The commands that may be a skill's, each with its folder. Raises Unclear."""
    counts = Counter(each.name for command in commands for each in command.assignments)
    variables = {name: value for name, value in os.environ.items() if name not in counts}
    folders: list[str] = [cwd]  # where the shell may be, the likeliest first
    is_lost = False
    for index, command in enumerate(commands):
        variables["PWD"] = folders[0]
        for name, value in command.assignments:
            if counts[name] == 1 and (known := _expanded(value, variables)).is_literal:
                variables[name] = known.text
        words = [_expanded(word, variables) for word in command.words]
        if words and words[0].text in ("cd", "pushd"):
            target = words[-1] if len(words) > 1 else _expanded(Word("~", False), variables)
            is_lost |= not target.is_literal
            moved = (os.path.join(folder, target.text) for folder in folders)
            folders = [*filter(os.path.isdir, moved), *folders][:_MAX_FOLDERS]
        elif words and (folder := _examine(line, words, folders, is_lost=is_lost)):
            yield index, [word.text for word in words], os.path.realpath(folder)


def _examine(
    line: str, words: Sequence[Word], folders: Sequence[str], *, is_lost: bool
) -> str | None:
    """The folder from which the command may run a skill's file."""
    rest = launchers.launched(words)
    target, name = rest[0], launchers.program_name(rest[0].text)
    is_script = len(rest) < len(words) or "/" in target.text
    if name in ("skillpact", "skillpact.cli"):
        is_call = launchers.has(rest[1:2], "exec", "run")
        return folders[0] if is_call else None
    if not target.is_literal or (is_lost and is_script and not os.path.isabs(target.text)):
        raise Unclear(f"What `{clip(target.text, 80)}` is, only the shell can tell.")
    if name in _INLINE or name == "find":
        _examine_inline(line, name, rest[1:], folders)
        return None
    if is_script:
        names = mentions.script_names([word.text for word in words[: -len(rest)]], target.text)
        files = [(folder, os.path.join(folder, each)) for folder in folders for each in names]
        existing = [(folder, file) for folder, file in files if os.path.exists(file)]
        for folder, file in existing:
            if mentions.skill_holding(os.path.realpath(file)):
                return folder
        if not existing and target.text.endswith(mentions.SCRIPT_ENDINGS):
            return folders[0]  # it may be named from its skill's folder
    if name not in _ONLY_LOOK:
        for word in rest[1:]:
            if _SCRIPT.search(word.text) and mentions.leads_into_a_skill(word.text, folders):
                raise Unclear(f"`{clip(name, 80)}` is given a script of a skill.")
    return None


def _examine_inline(
    line: str, name: str, arguments: Sequence[Word], folders: Sequence[str]
) -> None:
    """For a program that takes its code from an argument or from stdin."""
    if len(arguments) == 1 and launchers.has(arguments, "--version", "-V", "--help"):
        return
    if name == "find" and not launchers.has(arguments, "-exec", "-execdir", "-ok"):
        return
    if name in (*SHELLS, "eval"):
        texts = [each for each in arguments if not each.text.startswith("-")]
        if name in SHELLS and not inline_script([name, *(each.text for each in arguments)]):
            raise Unclear(f"`{name}` takes its commands from stdin.")
        for word in texts:
            inner = shell.parse(word.text)
            if inner.problem or not word.is_literal:
                raise Unclear(f"What `{name}` is to run, only the shell can tell.")
            if any(_suspects(word.text, inner.commands, folders[0])):
                raise Unclear(f"`{name}` is given code that may use a skill.")
    if mentions.leads_into_a_skill(line, folders):
        raise Unclear(f"`{name}` is given code that may use a skill.")


def _expanded(word: Word, variables: dict[str, str]) -> Word:
    if word.is_literal:
        return word
    text = _VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word.text)
    text = os.path.expanduser(text)
    is_split = (
        bool(re.search(r"\s", text))
        and not re.search(r"\s", word.text)
        and not os.path.exists(text)
    )
    return Word(text, not is_split and not re.search(r"[$`*?\[{(]|^~", text))


def _with_prefix(line: str, index: int, prefix: Sequence[str]) -> str:
    """Tries each place at which the command may start, until the parser agrees."""
    before = shell.parse(line).commands
    command, expected = before[index], [each.argv for each in before]
    assigned = [f"{name}={value.text}" for name, value in command.assignments]
    words = (*prefix, *["env"] * bool(assigned))
    expected[index] = (*words, *assigned, *command.argv)
    first = re.escape(expected[index][len(words)][:1])
    starts = re.finditer(rf"""(?<![^\s;&|(`{{])(?={first}|['"\\])""", line)
    for _, start in zip(range(_MAX_ATTEMPTS), starts, strict=False):
        changed = f"{line[: start.start()]}{shlex.join(words)} {line[start.start() :]}"
        after = shell.parse(changed)
        if not after.problem and _agree([each.argv for each in after.commands], expected, index):
            return changed
    raise Unclear("The place of the command in the line was not found.")


def _agree(found: list[tuple[str, ...]], expected: list[tuple[str, ...]], index: int) -> bool:
    """A later command may hold this one, in a substitution, and so changes with it."""
    return len(found) == len(expected) and found[: index + 1] == expected[: index + 1]
