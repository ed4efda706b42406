"""The stream of `codex exec --json`, and Codex's rollout files."""

import re
from typing import Any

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


class ExecReader(Reader):
    """Reads the stream of `codex exec --json`."""

    @staticmethod
    def format_of(row: Row) -> str | None:
        return (
            "codex-exec" if str(row.get("type")).startswith(("thread.", "turn.", "item.")) else None
        )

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
                self.to.end(action, _outcome_of_item(item))
        return True


def _call_of_item(item: Row, cwd: str | None) -> Call | None:
    match kind := item["type"]:
        case "command_execution" | "web_search":
            return call_of(kind, item, cwd)
        case "file_change":
            return call_of(kind, {"paths": [change["path"] for change in item["changes"]]}, cwd)
        case "mcp_tool_call":
            name = f"mcp__{item['server']}__{item['tool']}"
            call = call_of(kind, item.get("arguments") or {}, cwd, "mcp")
            return call._replace(encoded=name.encode(errors="replace"))
        case "collab_tool_call":
            return call_of(
                kind, item, cwd, "agent" if kind_of(item["tool"]) == "agent" else "other"
            )
    return None


def _outcome_of_item(item: Row) -> Outcome:
    outcome = _OUTCOMES.get(item.get("status", "completed"), "unknown")
    has_failed = item.get("error") or by_exit_code(item.get("exit_code")) == "failed"
    return "failed" if outcome == "ok" and has_failed else outcome


class RolloutReader(Reader):
    """Reads a rollout file."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._has_header = False
        self._running: dict[str, Action] = {}  # commands that outlived their call, by session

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
            name, namespace = item["name"], item.get("namespace") or ""
            name = f"{namespace.rstrip('_')}__{name}" if namespace.startswith("mcp_") else name
            self.to.call(
                call_id, call_of(name, item.get("arguments", item.get("input")), self.to.cwd)
            )
        elif kind in ("local_shell_call", "web_search_call"):
            call = call_of(kind.removesuffix("_call"), item.get("action") or {}, self.to.cwd)
            action = self.to.call(call_id, call)
            if kind == "web_search_call":
                self.to.end(action, _outcome_of_item(item))
        elif kind.endswith("_call_output") and (called := self.to.find(call_id)):
            self._output(called, item["output"])
        elif kind == "message" and item["role"] == "assistant":
            self.to.says(text_of(item["content"]))
        elif kind == "message" and (skill := _SKILL.match(text_of(item["content"]))):
            self.to.activate(skill[1], "prompt", skill[2])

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
        if action.outcome != "unknown":  # an event has told already, and more exactly
            return
        if code is not None:
            self.to.end(action, by_exit_code(code))
        elif _REFUSAL.search(head) and not running:
            self.to.end(action, "refused")
        elif _FAILURE.search(head[:40]) and not running:
            self.to.end(action, "failed")
        elif action.call.kind != "shell":
            self.to.end(action, "ok", text)

    def _event(self, event: Row) -> None:
        kind = event["type"]
        if kind == "user_message":
            self._user(event["message"])
        elif kind == "item_completed" and (item := event["item"])["type"] == "UserMessage":
            self._user(text_of(item["content"]))
        elif kind == "item_completed" and "status" in item:
            self.to.end(self.to.find(item.get("id")), _outcome_of_item(item))
        elif kind in ("task_started", "task_complete"):
            self.to.is_open = kind == "task_started"
        elif kind == "error":
            self.to.stop(f"the harness failed: {event.get('message')}")

    def _user(self, text: str) -> None:
        """Some versions record a turn in two ways."""
        last = self.to.turns[-1] if self.to.turns else None
        is_repeated = last and last.position == len(self.to.actions) and not self.to.are_last
        if not (is_repeated and last and text.startswith(last.text or "\0")):
            self.to.user(text)
