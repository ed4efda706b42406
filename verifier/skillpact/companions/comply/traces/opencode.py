"""The stream of `opencode run --format json`, and the document of `opencode export`."""

import re

from skillpact.companions.comply.timeline import Outcome
from skillpact.companions.comply.traces.recorder import Reader, by_exit_code
from skillpact.companions.comply.traces.rows import Row
from skillpact.companions.comply.traces.tools import call_of

_REFUSAL = re.compile(r"user rejected permission|specified a rule which prevents|user dismissed")


class OpenCodeReader(Reader):
    """Reads OpenCode's stream and exports."""

    @staticmethod
    def format_of(row: Row) -> str | None:
        if "parts" in row and "info" in row:
            return "opencode-export"
        return "opencode-run" if "part" in row and "type" in row else None

    def read(self, row: Row) -> bool:
        if "parts" in row:
            self._message(row["info"], row["parts"])
        elif "part" in row:
            if not self.to.is_open:
                self.to.begin_unseen_turn()
            goes_on = row["part"].get("reason") == "tool-calls"
            self.to.is_open = goes_on or row["type"] != "step_finish"
            self._part(row["part"])
        elif row.get("type") == "error":
            self._failure(row["error"])
        else:
            return False
        return True

    def _message(self, info: Row, parts: list[Row]) -> None:
        self.to.rows.locate(info.get("id"))
        self.to.enter((info.get("path") or {}).get("cwd"))
        if info["role"] == "user":
            texts = (p["text"] for p in parts if p["type"] == "text" and not p.get("synthetic"))
            if (text := "\n".join(texts)) and not self.to.take_prompt():
                self.to.user(text)
            return
        self.to.is_open = info.get("finish") == "tool-calls"
        for part in parts:
            self._part(part)
        if info.get("error"):
            self._failure(info["error"])

    def _failure(self, error: Row) -> None:
        message = (error.get("data") or {}).get("message") or error.get("name")
        self.to.stop(f"the harness failed: {message}")

    def _part(self, part: Row) -> None:
        if part.get("type") == "text":
            self.to.says(part["text"])
        elif part.get("type") == "tool":
            state = part["state"]
            self.to.rows.locate(part.get("callID"))
            call = call_of(part["tool"], state.get("input"), self.to.cwd)
            # Some providers number their calls afresh in each message.
            action = self.to.call(part.get("id") or part.get("callID"), call)
            outcome: Outcome = "ok" if state["status"] == "completed" else "unknown"
            if state["status"] == "error":
                outcome = "refused" if _REFUSAL.search(str(state.get("error"))) else "failed"
            elif outcome == "ok" and call.kind == "shell":
                outcome = by_exit_code((state.get("metadata") or {}).get("exit"))
            self.to.end(action, outcome, state.get("output"))
