"""What each harness calls its tools, and which argument says what a call is about."""

import json
import re
import shlex
import sys
from functools import lru_cache
from itertools import islice
from typing import Any

from skillpact.analysis import shell
from skillpact.analysis.programs import patched_paths
from skillpact.companions.comply.paths import resolve
from skillpact.companions.comply.timeline import LOOSE_KEYS, MAX_ARGUMENT, MAX_COMMAND, Call, Kind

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
    "read": _PATH_KEYS,
    "write": _PATH_KEYS,
    "search": ("pattern", "dir_path", "path"),
    "fetch": ("url", "query", "prompt"),
    "skill": ("skill", "name", "command", "skill_name"),
    "agent": ("subagent_type", "agent_name", "agent_type"),
}
_SHORT = 2000
_MAX_ARGUMENTS = 32
_GREPS = ("grep", "grep_search", "search_file_content")
_Paths = tuple[str, ...]
_WRAPPED = re.compile(r"(?:/[\w/]*/)?(?:ba|z)?sh -l?c (?:'([^']*)'|(.*))", re.DOTALL)


@lru_cache(maxsize=256)
def kind_of(tool: str) -> Kind:
    return _KINDS.get(tool.lower()) or ("mcp" if tool.startswith("mcp_") else "other")


def call_of(tool: str, arguments: Any, cwd: str | None = None, kind: Kind | None = None) -> Call:
    """Builds a call from `arguments`: an object, its JSON text, a patch, or None if unrecorded."""
    kind = kind or kind_of(tool)
    if isinstance(arguments, str):
        arguments = decoded(arguments) or {"input": arguments, "command": arguments}
    if not isinstance(arguments, dict):
        return _short_call(tool, kind, None, (), cwd)
    if kind == "shell":
        return _shell_call(tool, arguments, cwd)
    if kind in ("mcp", "other"):
        kept = islice(arguments.items(), _MAX_ARGUMENTS)
        texts = {
            sys.intern(key): as_text(value)[: None if key in LOOSE_KEYS else MAX_ARGUMENT]
            for key, value in kept
        }
        return Call(sys.intern(tool), kind, b"", (), cwd, texts)
    first, *more = _subjects(kind, arguments) or [""]
    if tool.lower() in _GREPS and (path := arguments.get("path") or arguments.get("dir_path")):
        more = [str(path)]
    return new_call(tool, kind, first, tuple(more), cwd)


def _shell_call(tool: str, arguments: dict[str, Any], cwd: str | None) -> Call:
    command = arguments.get("command") or arguments.get("cmd") or ""
    if folder := arguments.get("workdir") or arguments.get("dir_path"):
        cwd = sys.intern(resolve(folder, cwd))
    text = command if isinstance(command, str) else shlex.join(command)
    return (_short_call if len(text) < _SHORT else new_call)(tool, "shell", text, (), cwd)


def new_call(tool: str, kind: Kind, subject: str | None, more: _Paths, cwd: str | None) -> Call:
    text = _unwrapped(subject) if subject and kind == "shell" else subject
    encoded = None if text is None else text[:MAX_COMMAND].encode(errors="replace")
    return Call(sys.intern(tool), kind, encoded, more, cwd)


# Agents repeat themselves, and equal calls can be one object.
_short_call = lru_cache(maxsize=256)(new_call)


def _subjects(kind: Kind, arguments: dict[str, Any]) -> list[str]:
    if kind == "ask":
        questions = arguments.get("questions") or [arguments]
        return [" ".join(str(each.get("question", "")) for each in questions)]
    for key in _SUBJECT_KEYS[kind]:
        if value := arguments.get(key):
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
