"""What each harness calls its tools, and which argument says what a call is about."""

import json
import re
import shlex
import sys
from typing import Any

from skillpact import shell
from skillpact.comply.timeline import Call, Kind
from skillpact.comply.utilities import patched_paths

_NAMES: dict[Kind, str] = {
    "shell": "bash shell shell_command exec_command command_execution local_shell run_shell_command"
    " container.exec",
    "read": "read read_file read_many_files notebookread view_image",
    "write": "write edit multiedit notebookedit write_file replace apply_patch patch file_change",
    "search": "glob grep ls list grep_search search_file_content list_directory list_dir",
    "fetch": "webfetch websearch web_fetch web_search google_web_search",
    "skill": "skill slashcommand activate_skill load_skill",
    "agent": "agent task invoke_agent delegate_to_agent spawn_agent",
    "ask": "askuserquestion ask_user request_user_input question",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = ("file_path", "filePath", "absolute_path", "notebook_path", "path", "paths", "include")
_SUBJECT_KEYS: dict[Kind, tuple[str, ...]] = {
    "shell": ("command", "cmd"),
    "read": _PATH_KEYS,
    "write": _PATH_KEYS,
    "search": ("pattern", "dir_path", "path"),
    "fetch": ("url", "query", "prompt"),
    "skill": ("skill", "name", "command", "skill_name"),
    "agent": ("subagent_type", "agent_name", "agent_type"),
}
_MAX_ARGUMENTS, _MAX_ARGUMENT = 32, 500

_WRAPPED = re.compile(r"(?:/[\w/]*/)?(?:ba|z)?sh -l?c (?:'([^']*)'|(.*))", re.DOTALL)


def kind_of(tool: str) -> Kind:
    return _KINDS.get(tool.lower()) or ("mcp" if tool.startswith("mcp_") else "other")


def call_of(tool: str, arguments: Any, cwd: str | None = None, kind: Kind | None = None) -> Call:
    """`arguments` is an object, or its JSON text, or a patch, or None where it is not recorded."""
    tool, kind = sys.intern(tool), kind or kind_of(tool)
    if isinstance(arguments, str):
        arguments = decoded(arguments) or {"input": arguments, "command": arguments}
    if not isinstance(arguments, dict):
        return Call(tool, kind, None, (), cwd)
    if kind in ("mcp", "other"):
        kept = list(arguments.items())[:_MAX_ARGUMENTS]
        texts = {sys.intern(key): as_text(value)[:_MAX_ARGUMENT] for key, value in kept}
        return Call(tool, kind, b"", (), cwd, texts)
    first, *more = _subjects(kind, arguments) or [""]
    if kind == "shell" and (folder := arguments.get("workdir") or arguments.get("dir_path")):
        is_relative = cwd and not folder.startswith("/")
        cwd = sys.intern(f"{cwd}/{folder}" if is_relative else folder)
    return Call(tool, kind, first.encode(errors="replace"), tuple(more), cwd)


def _subjects(kind: Kind, arguments: dict[str, Any]) -> list[str]:
    if kind == "ask":
        questions = arguments.get("questions") or [arguments]
        return [" ".join(str(each.get("question", "")) for each in questions)]
    for key in _SUBJECT_KEYS[kind]:
        if value := arguments.get(key):
            if kind == "shell":
                return [_unwrapped(value if isinstance(value, str) else shlex.join(value))]
            if kind == "skill":
                return [value.lstrip("/").partition(" ")[0]]
            return [value] if isinstance(value, str) else [str(each) for each in value]
    patch = arguments.get("patchText") or arguments.get("input")
    return patched_paths(patch) if kind == "write" and patch else []


def _unwrapped(command: str) -> str:
    """Codex records the shell that it starts, around the command that the agent wrote."""
    if wrapped := _WRAPPED.fullmatch(command):
        return wrapped[1] or shell.literal(wrapped[2] or "") or command
    return command


def decoded(text: str) -> Any:
    """The object or array that `text` spells, or None."""
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=float)


def text_of(content: Any) -> str:
    """Of a message or a result, which is text or a list of blocks."""
    if isinstance(content, list):
        blocks = (each if isinstance(each, str) else each.get("text") for each in content)
        return "\n".join(filter(None, blocks))
    return content if isinstance(content, str) else ""
