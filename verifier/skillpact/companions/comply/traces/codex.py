"""The stream of `codex exec --json`, and Codex's rollout files."""

import re
from typing import Any
from urllib.parse import unquote

from skillpact.companions.comply.command_patterns import flattened
from skillpact.companions.comply.timeline import Action, Call, Outcome
from skillpact.companions.comply.traces.recorder import Reader, Recorder, by_exit_code
from skillpact.companions.comply.traces.rows import Row
from skillpact.companions.comply.traces.tools import call_of, decoded, kind_of, text_of

_OUTCOMES: dict[object, Outcome] = {"completed": "ok", "failed": "failed", "declined": "refused"}
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)", re.MULTILINE)
_STILL_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.MULTILINE)
_REFUSAL = re.compile(r"rejected by user|rejected:|Rejected\(|approval policy|blocked by policy")
_FAILURE = re.compile(r"unsupported call|failed|aborted|error", re.IGNORECASE)
_SKILL = re.compile(r"<skill>\s*<name>([^<]+)</name>\s*(?:<path>([^<]+)/SKILL\.md</path>)?")
# In code mode the model writes JavaScript. These calls in it each leave an event, if they run.
_TOOL_CALL = re.compile(r"""\btools\W+(?:exec_command|apply_patch|mcp__)|\bchars"?: *["'`][^"'`]""")
_ITEM_TYPES = {
    "CommandExecution": "command_execution",
    "FileChange": "file_change",
    "McpToolCall": "mcp_tool_call",
}
_MAX_AWAITED = 32


class ExecReader(Reader):
    """Reads the stream of `codex exec --json`."""

    @staticmethod
    def format_of(row: Row) -> str | None:
        return "codex-exec" if re.match(r"(thread|turn|item)\.", str(row.get("type"))) else None

    def read(self, row: Row) -> bool:
        kind = row.get("type")
        if kind in ("item.started", "item.completed", "item.updated"):
            return self._item(row["item"], kind == "item.completed")
        if kind == "thread.started":
            self.to.forget_ids()  # each run numbers its items from 0
        elif kind == "turn.started":
            self.to.begin_unseen_turn()
        elif kind in ("turn.completed", "turn.failed"):
            self.to.is_open = False
            if kind == "turn.failed":
                self.to.stop(f"the harness failed: {row['error'].get('message')}")
        return kind in ("thread.started", "turn.started", "turn.completed", "turn.failed", "error")

    def _item(self, item: Row, is_complete: bool) -> bool:
        kind = item["type"]
        if kind == "agent_message":
            self.to.says(item["text"])
        elif kind not in ("reasoning", "todo_list", "error"):
            if not (action := self.to.find(item["id"])):
                if not (call := _call_of_item(item, self.to.cwd)):
                    return False
                action = self.to.call(item["id"], call)
            elif kind == "web_search" and (call := _call_of_item(item, self.to.cwd)):
                action.call = call  # its query is known only at the end
            if is_complete:
                self.to.end(action, _outcome_of_item(item), item.get("aggregated_output"))
        return True


def _call_of_item(item: Row, cwd: str | None) -> Call | None:
    match kind := _ITEM_TYPES.get(item["type"], item["type"]):
        case "command_execution" | "web_search":
            return call_of(kind, item, unquote(item.get("cwd", "").removeprefix("file://")) or cwd)
        case "file_change" if isinstance(item["changes"], dict):
            moved = (change.get("move_path") for change in item["changes"].values())
            return call_of(kind, {"paths": [*item["changes"], *filter(None, moved)]}, cwd)
        case "file_change":
            return call_of(kind, {"paths": [change["path"] for change in item["changes"]]}, cwd)
        case "mcp_tool_call":
            name = f"mcp__{item['server']}__{item['tool']}"
            call = call_of(kind, item.get("arguments") or {}, cwd, "mcp")
            return call._replace(encoded=name.encode(errors="replace"))
        case "collab_tool_call":
            is_delegation = kind_of(item["tool"]) == "agent"
            return call_of(kind, item, cwd, "agent" if is_delegation else "other")
    return None


def _outcome_of_item(item: Row) -> Outcome:
    if item.get("exit_code") == -1:  # it was still running when the session ended
        return "unknown"
    outcome = _OUTCOMES.get(item.get("status", "completed"), "unknown")
    has_failed = item.get("error") or by_exit_code(item.get("exit_code")) == "failed"
    return "failed" if outcome == "ok" and has_failed else outcome


class RolloutReader(Reader):
    """Reads a rollout file."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._has_header = False
        self._running: dict[str, Action] = {}  # commands that outlived their call, by session
        self._script: Call | None = None  # the latest of code mode
        self._calls_left = 0  # of those that it spells out
        self._awaited: list[Action] = []  # each stands for a call that has left no event yet

    @staticmethod
    def format_of(row: Row) -> str | None:
        kinds = ("session_meta", "turn_context", "response_item", "event_msg")
        return "codex-rollout" if "payload" in row and row.get("type") in kinds else None

    def read(self, row: Row) -> bool:
        kind, payload = row.get("type"), row.get("payload") or {}
        if kind == "response_item":
            self._response(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind in ("session_meta", "turn_context"):
            self.to.enter(payload.get("cwd"))
            source = payload.get("source")
            if not self._has_header and isinstance(source, dict) and "subagent" in source:
                self.to.agent = str(payload.get("agent_role") or "sub-agent")
            self._has_header = True
        else:
            return kind in ("compacted", "world_state", "token_usage_record")
        return True

    def _response(self, item: Row) -> None:
        kind, call_id = item["type"], item.get("call_id")
        if kind in ("function_call", "custom_tool_call"):
            self._call(item["name"], item.get("arguments", item.get("input")), item)
        elif kind in ("local_shell_call", "web_search_call"):
            call = call_of(kind.removesuffix("_call"), item.get("action") or {}, self.to.cwd)
            outcome = _outcome_of_item(item) if kind == "web_search_call" else "unknown"
            self.to.end(self.to.call(call_id, call), outcome)
        elif kind.endswith("_call_output") and (called := self.to.find(call_id)):
            self._output(called, item["output"])
        elif kind.endswith("_call_output"):
            self._end_script()
        elif kind == "message" and item["role"] == "assistant":
            self.to.says(text_of(item["content"]))
        elif kind == "message" and (skill := _SKILL.match(text_of(item["content"]))):
            self.to.activate(skill[1], "prompt", skill[2])

    def _call(self, name: str, arguments: Any, item: Row) -> None:
        if (namespace := item.get("namespace") or "").startswith("mcp_"):
            name = f"{namespace.rstrip('_')}__{name}"
        if name == "exec" and "input" in item:
            self._end_script()
            self._script = call_of(name, {"script": arguments}, self.to.cwd)
            self._calls_left = len(_TOOL_CALL.findall(arguments))
        elif not (name == "wait" and self._script):
            self.to.call(item.get("call_id"), call_of(name, arguments, self.to.cwd))

    def _end_script(self) -> None:
        """A call that is refused leaves no event, and one that runs on leaves it late."""
        if self._script:
            missing = range(min(self._calls_left, _MAX_AWAITED))
            self._awaited += (self.to.call(None, self._script) for _ in missing)
        self._calls_left, self._awaited = 0, self._awaited[-_MAX_AWAITED:]

    def _scripted(self, call: Call) -> Action:
        """The action for an event of code mode, at the place where its script asked for it."""
        start = flattened((call.encoded or b"").partition(b"\n")[0]).rpartition("/")[2]

        def asks_for_it(script: Call | None) -> bool:
            return bool(script and start in flattened(script.loose_text.encode(errors="replace")))

        if not (self._calls_left > 0 and asks_for_it(self._script)):
            for action in reversed([each for each in self._awaited if asks_for_it(each.call)]):
                self._awaited.remove(action)
                action.call = call
                return action
        self._calls_left -= 1
        return self.to.call(None, call)

    def finish(self) -> None:
        self._end_script()

    def _output(self, action: Action, output: Any) -> None:
        text = text_of(output.get("content") if isinstance(output, dict) else output)
        head = text[:400].partition("\nOutput:")[0]
        code = found[1] if (found := _EXIT_CODE.search(head)) else None
        if text.startswith('{"') and isinstance(wrapped := decoded(text), dict):
            code = (wrapped.get("metadata") or {}).get("exit_code")
        if running := _STILL_RUNNING.search(head):
            self._running.setdefault(running[1], action)
        elif code is not None and action.call.tool == "write_stdin":
            session = (action.call.arguments or {}).get("session_id", "")
            self.to.end(self._running.pop(session, None), by_exit_code(code))
        if action.outcome == "unknown":  # or else an event has told, and more exactly
            outcome = _outcome_of_text(action, "" if running else head)
            self.to.end(action, outcome if code is None else by_exit_code(code), text)

    def _event(self, event: Row) -> None:
        kind = event["type"]
        if kind == "user_message":
            self._user(event["message"])
        elif kind == "item_completed" and (item := event["item"])["type"] == "UserMessage":
            self._user(text_of(item["content"]))
        elif kind == "item_completed" and "status" in item:
            action = self.to.find(item.get("id"))
            is_scripted = self._script and not action and item.get("source") != "user_shell"
            if is_scripted and (call := _call_of_item(item, self.to.cwd)):
                action = self._scripted(call)
            self.to.end(action, _outcome_of_item(item), item.get("aggregated_output"))
        elif kind in ("task_started", "task_complete"):
            self.to.is_open = kind == "task_started"
        elif kind == "error":
            self.to.stop(f"the harness failed: {event.get('message')}")

    def _user(self, text: str) -> None:
        """Some versions record a turn in two ways."""
        if not (self.to.has_turn(text) and self.to.turns[-1].position == len(self.to.actions)):
            self.to.user(text)


def _outcome_of_text(action: Action, head: str) -> Outcome:
    if _REFUSAL.search(head):
        return "refused"
    if _FAILURE.search(head[:40]):
        return "failed"
    return "unknown" if action.call.kind == "shell" else "ok"
