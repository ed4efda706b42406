"""What a harness runs or allows unasked: hooks, MCP servers and `allowed-tools`."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from skillpact.analysis import indirect, shell
from skillpact.analysis.commands import SCRIPT
from skillpact.analysis.shell import launchers
from skillpact.analysis.traits import InnerCode, Traits
from skillpact.skill.allowed_tools import split_tools
from skillpact.skill.skill_md import SkillMd
from skillpact.support.wording import clip

_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")


def note_hook(traits: Traits, occasion: str, command: str, line: int) -> None:
    """`occasion` completes "when ...". Hooks differ by that, their programs and subcommands."""
    started = (launchers.launched(each.words) for each in shell.parse(command).commands)
    kinds = sorted({_kind_of(words) for words in started if words} - {""})
    target = clip(" ".join(command.split()), 200)
    traits.add("hook", target, line, detail=occasion, identity=f"{occasion}: {kinds}")
    traits.inner_code.append(InnerCode("shell", command, line, True, traits.origin))


def _kind_of(words: launchers.Words) -> str:
    argv = [word.text for word in words]
    name = launchers.program_name(argv[0])
    if indirect.is_carrier(name, words[1:]):  # any of its words may be what it runs
        return " ".join(argv)
    if SCRIPT.search(name) or name in shell.BUILTINS:
        return "" if name in shell.BUILTINS else "a script"
    return " ".join([name, *filter(_SUBCOMMAND.fullmatch, argv[1:2])])


def read_frontmatter(traits: Traits, md: SkillMd) -> None:
    if "allowed-tools" in md.fields:
        field = md.fields["allowed-tools"]
        for tool in split_tools(field.value):
            traits.add("grant", tool, line_of(traits, tool, field.start))
    for key in ("hooks", "mcpServers"):
        if key in md.fields:
            read_settings(traits, {key: md.get(key)}, md.fields[key].start)


def read_settings(traits: Traits, data: Any, start: int = 0) -> None:
    """Of a plugin's manifest or the frontmatter, whose text begins at `start`."""
    for event, groups in members(member(data, "hooks")):
        for group in groups if isinstance(groups, list) else [groups]:
            matcher = member(group, "matcher")
            occasion = f"{event} fires" + (
                f" for {matcher}" if matcher not in (None, "", "*") else ""
            )
            listed = member(group, "hooks")
            for hook in listed if isinstance(listed, list) else [group]:
                _note_handler(traits, occasion, hook, start)
    for key, noun in (("mcpServers", "MCP"), ("lspServers", "language")):
        for name, server in members(member(data, key)):
            at = max(traits.source.text.find(json.dumps(name), start), start)
            _note_handler(traits, f"the {noun} server {name} starts", server, at)


def _note_handler(traits: Traits, occasion: str, handler: Any, start: int) -> None:
    command, url, words = (member(handler, key) for key in ("command", "url", "args"))
    line = line_of(traits, str(command or url or member(handler, "prompt") or ""), start)
    traits.is_unasked = True
    if isinstance(command, str):
        arguments = map(str, words if isinstance(words, list) else ())
        quoted = (f'"{each}"' if "$" in each else shlex.quote(each) for each in arguments)
        note_hook(traits, occasion, " ".join([command, *quoted]), line)
    elif isinstance(url, str):
        traits.add("hook", clip(url, 200), line, detail=occasion, identity=occasion)
        traits.reach(url.replace("${", "\0"), line)
    elif isinstance(handler, dict) and handler:
        traits.add("hook", "a prompt", line, detail=occasion, identity=occasion)
    for _, value in (*members(member(handler, "env")), *members(member(handler, "headers"))):
        for name in re.findall(r"\$\{?(\w+)", str(value)):
            traits.note_variable(name, line_of(traits, name, start))
    traits.is_unasked = False


def line_of(traits: Traits, text: str, start: int = 0) -> int:
    """Where a value of JSON or YAML is written."""
    source, first = traits.source, text.partition("\n")[0][:60]
    found = (source.text.find(each, start) for each in (first, json.dumps(first)[1:-1]))
    return source.place(next((at for at in found if at >= 0), start)).line


def member(value: Any, key: str) -> Any:
    """Of a stranger's data, in which anything may stand for an object."""
    return value.get(key) if isinstance(value, dict) else None


def members(value: Any) -> Iterator[tuple[str, Any]]:
    return iter(value.items() if isinstance(value, dict) else ())
