"""The effects that a harness's tools have, as `allowed-tools` and its like name them."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from skillpact.skill.scopes import Effect, has_traversal

_EFFECT_OF: dict[str, Effect] = {
    **dict.fromkeys(("read", "grep", "glob"), "read"),
    **dict.fromkeys(("write", "edit", "multiedit", "notebookedit"), "write"),
    **dict.fromkeys(("webfetch", "websearch"), "network"),
    "bash": "exec",
}


def split_tools(stated: object) -> list[str]:
    """From a list, or from one string with spaces or commas."""
    text = " ".join(map(str, stated)) if isinstance(stated, list) else stated
    return re.findall(r"[\w-]++(?:\([^()]*\))?", text) if isinstance(text, str) else []


def effect_of_tool(tool: str) -> Effect | None:
    return _EFFECT_OF.get(tool.partition("(")[0].strip().lower())


def effects_of_tools(tools: Iterable[str]) -> Iterator[tuple[Effect, list[str] | None]]:
    """Each with its entries, or None for no limit."""
    for tool in tools:
        effect, limit = effect_of_tool(tool), tool.partition("(")[2].removesuffix(")").strip()
        if effect == "exec":
            program = re.match(r"(?:[^\s:]*/)?([\w.+-]+)(?:$|[\s:*])", limit)
            yield effect, [program[1]] if program else None
        elif effect == "network":
            host = re.fullmatch(r"domain:([\w*.-]+)", limit)
            yield effect, [host[1]] if host else None
        elif effect:
            yield effect, [_path_entry(limit)]


def _path_entry(limit: str) -> str:
    if limit.startswith(("//", "~/")):
        entry = limit.removeprefix("/")
    else:
        entry = f"$WORKDIR/{limit.removeprefix('./').lstrip('/')}"
    return "$WORKDIR/**" if has_traversal(entry) else entry


def grant_covers(grant: str, other: str) -> bool:
    """Whether one entry of `allowed-tools` allows all that another does."""
    (tool, limit), (other_tool, other_limit) = _meaning(grant), _meaning(other)
    is_whole_server = tool.startswith("mcp__") and other_tool.startswith(f"{tool.rstrip('_')}__")
    return (tool == other_tool or is_whole_server) and fnmatchcase(
        other_limit, limit.replace("[", "[[]")
    )


def needs_no_permission(tool: str) -> bool:
    return bool(
        re.fullmatch(r"AskUserQuestion|Todo\w+|Task(Create|Update|List|Get)|\w+PlanMode", tool)
    )


def _meaning(tool: str) -> tuple[str, str]:
    """`git log:*` and `git log *` are one limit, which covers the bare command too."""
    name, _, limit = tool.partition("(")
    limit = " ".join(limit.removesuffix(")").split()) or "*"
    return name.lower(), re.sub(r"\s*:\*$", " *", limit) + " " * ("*" not in limit)
