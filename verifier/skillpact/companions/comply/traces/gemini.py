"""Gemini CLI's `stream-json` output, and its session files in both of their forms."""

import re

from skillpact.companions.comply.timeline import Call, Outcome
from skillpact.companions.comply.traces.recorder import Reader, Recorder, by_exit_code
from skillpact.companions.comply.traces.rows import Row
from skillpact.companions.comply.traces.tools import call_of, text_of

_EXIT_CODE = re.compile(r"^Exit Code: (\S+)", re.MULTILINE)
_REFUSAL = re.compile(r"denied|policy|not_registered|cancel", re.IGNORECASE)


class StreamReader(Reader):
    """Reads Gemini CLI's stream."""

    @staticmethod
    def format_of(row: Row) -> str | None:
        kind = row.get("type")
        is_ours = kind == "init" or "tool_id" in row or (kind == "message" and "role" in row)
        return "gemini-stream" if is_ours else None

    def read(self, row: Row) -> bool:
        match row.get("type"):
            case "tool_use":
                call = call_of(row["tool_name"], row.get("parameters"), self.to.cwd)
                self.to.call(row.get("tool_id"), call)
            case "tool_result":
                if action := self.to.find(row["tool_id"]):
                    self.to.end(action, _streamed_outcome(action.call, row), row.get("output"))
            case "message" if row["role"] == "assistant":
                self.to.says(row["content"], continues=bool(row.get("delta")))
            case "message":
                if not self.to.take_prompt():
                    self.to.user(text_of(row["content"]))
            case "init":
                self.to.is_open = True
            case "result":
                self.to.is_open = False
                if row.get("status") == "error":
                    self.to.stop(f"the harness failed: {(row.get('error') or {}).get('message')}")
            case other:
                return other == "error"
        return True


def _streamed_outcome(call: Call, row: Row) -> Outcome:
    """The stream calls a command a success whatever it exits with."""
    if row["status"] == "error":
        return "refused" if _REFUSAL.search((row.get("error") or {}).get("type", "")) else "failed"
    return by_exit_code(_exit_code(text_of(row.get("output")))) if call.kind == "shell" else "ok"


def _exit_code(output: str) -> str | None:
    """The harness's own lines come after the command's."""
    codes = _EXIT_CODE.findall(output[-400:])
    return codes[-1] if codes else None


class SessionReader(Reader):
    """A call that a later rewind takes out of the conversation has still been made."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._seen: set[object] = set()
        self._latest: object = None

    @staticmethod
    def format_of(row: Row) -> str | None:
        is_message = row.get("type") in ("user", "gemini") and "content" in row
        return "gemini-session" if is_message or "projectHash" in row else None

    def read(self, row: Row) -> bool:
        kind, message_id = row.get("type"), row.get("id")
        if kind not in ("user", "gemini"):
            if row.get("kind") == "subagent":
                self.to.agent = "sub-agent"
            is_record = any(key in row for key in ("projectHash", "$set", "$rewindTo"))
            return is_record or kind in ("info", "warning", "error")
        if message_id is None or message_id not in self._seen or message_id == self._latest:
            is_new, self._latest = message_id is None or message_id != self._latest, message_id
            self._seen.add(message_id)
            self.to.rows.locate(message_id)
            text = text_of(row.get("content"))
            if kind == "gemini":
                self.to.says(text)
            elif is_new and text and not self.to.take_prompt():
                self.to.user(text)
        for made in row.get("toolCalls") or ():
            self._tool_call(made)
        return True

    def _tool_call(self, made: Row) -> None:
        self.to.rows.locate(made.get("id"))
        action = self.to.call(made.get("id"), call_of(made["name"], made.get("args"), self.to.cwd))
        self.to.are_last = False
        parts = (part.get("functionResponse") or {} for part in made.get("result") or ())
        output = "".join(text_of((part.get("response") or {}).get("output")) for part in parts)
        outcomes: dict[object, Outcome] = {
            "success": "ok",
            "error": "failed",
            "cancelled": "refused",
        }
        outcome = outcomes.get(made.get("status"), "unknown")
        if outcome == "ok" and action.call.kind == "shell":
            outcome = by_exit_code(_exit_code(output) or "0") if output else "unknown"
        self.to.end(action, outcome, output)
