"""Claude Code's `stream-json` output and its session files, which hold the same messages."""

import os
import re
from collections import deque
from pathlib import Path
from typing import Any

from skillpact.companions.comply.call_effects import effects_of
from skillpact.companions.comply.paths import resolve
from skillpact.companions.comply.timeline import Action, Call, Outcome
from skillpact.companions.comply.traces.recorder import Reader, Recorder
from skillpact.companions.comply.traces.rows import Row, Rows
from skillpact.companions.comply.traces.tools import call_of, text_of
from skillpact.support.posix_paths import is_within

_BOOKKEEPING = re.compile(
    r"attachment|progress|file-history-snapshot|summary|last-prompt|api-request.*|ai-title"
    r"|rate_limit_event|stream_event|pr-link|tools-used|cost-state|call-started"
)
# Older versions tell a refusal from a failure only in these words.
_REFUSAL = re.compile(
    r"requested permissions to|requires? approval|Permission to use .* denied|was blocked\. For"
    r"|doesn't want to (proceed|take)|^Answer questions\?|^PreToolUse:"
)
_INJECTED = re.compile(
    r"<(system-reminder|local-command-|task-notification|bash-)|\[Request interr"
)
_SKILL_FOLDER = "Base directory for this skill: "
_SLASH_COMMAND = re.compile(r"<command-name>/?([^<]+)</command-name>")
_MAX_NESTING = 8
_LONGEST_FOLDER = 256


class ClaudeReader(Reader):
    """Reads Claude Code's stream and session files."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._agent_files = Path(recorder.rows.name).with_suffix("") / "subagents"
        self._linked: set[str] = set()
        self._queued: deque[str] = deque()
        self._nesting = 0
        self._is_stream = False

    @staticmethod
    def format_of(row: Row) -> str | None:
        kind = row.get("type")
        if kind in ("user", "assistant") and "message" in row:
            return "claude-session" if "sessionId" in row else "claude-stream"
        if kind in ("queue-operation", "file-history-snapshot", "summary", "attachment"):
            return "claude-session"
        is_stream = kind in ("system", "result") and "subtype" in row and "sessionId" not in row
        return "claude-stream" if is_stream else None

    def read(self, row: Row) -> bool:
        kind = row.get("type")
        if kind in ("assistant", "user"):
            self.to.enter(row.get("cwd"))
            (self._assistant if kind == "assistant" else self._user)(row, self._agent_of(row))
        elif kind == "system":
            self._system(row)
        elif kind == "result":
            self._result(row)
        elif kind == "progress" and row["data"].get("type") == "agent_progress":
            self.read(row["data"]["message"] | {"parent_tool_use_id": row["parentToolUseID"]})
        elif kind == "queue-operation":
            self._queue(row.get("operation"), text_of(row.get("content")))
        else:
            return bool(_BOOKKEEPING.fullmatch(str(kind)))
        return True

    def _queue(self, operation: object, text: str) -> None:
        """A message that is removed from the queue reaches the agent, and has no row of its own."""
        if operation == "enqueue":
            self._queued.append(text)
            return
        text = self._queued.popleft() if self._queued else ""
        if operation == "remove" and text and not _INJECTED.match(text):
            self.to.remark(text)

    def _agent_of(self, row: Row) -> str | None:
        if parent_id := row.get("parent_tool_use_id"):
            parent = self.to.find(parent_id)
            if parent:
                self.to.unseen_agents.pop(parent, None)
            return _name_of(parent)
        if row.get("isSidechain") and not self._nesting:
            return _name_of(None)
        return self.to.agent if self._nesting else None

    def _assistant(self, row: Row, agent: str | None) -> None:
        content = row["message"]["content"]
        if row.get("isApiErrorMessage"):
            self.to.stop(f"the harness failed: {text_of(content)}")
            return
        if not (self._is_stream or agent):  # a session has no row for its end
            self.to.gaps.clear()  # it has gone on after a failure
            self.to.is_open = row["message"].get("stop_reason") == "tool_use"
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_use":
                self.to.rows.locate(block.get("id"))
                call = call_of(block["name"], block.get("input"), self.to.cwd)
                self.to.call(block.get("id"), call, agent)
            elif block["type"] == "text" and not agent:
                self.to.says(block["text"])

    def _user(self, row: Row, agent: str | None) -> None:
        content = row["message"]["content"]
        blocks = () if isinstance(content, str) else content
        if results := [block for block in blocks if block["type"] == "tool_result"]:
            for block in results:
                self._tool_result(row, block)
            return
        text = text_of(content)
        if text.startswith(_SKILL_FOLDER):
            folder = text.partition("\n")[0].removeprefix(_SKILL_FOLDER)
            self.to.activate(os.path.basename(folder), "tool", folder)
        elif agent or row.get("isMeta") or row.get("isSynthetic") or row.get("isCompactSummary"):
            return
        elif text.startswith("<local-command-stdout>"):
            self._forget_local_command()
        elif not _INJECTED.match(text):
            self._turn(text)

    def _turn(self, text: str) -> None:
        turns = self.to.turns
        # With `--replay-user-messages` the stream does hold the prompt, after its start.
        if turns and turns[-1].text is None and turns[-1].position == len(self.to.actions):
            self.to.take_back_turn()
        if command := _SLASH_COMMAND.search(text[:500]):
            arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
            self.to.user(f"/{command[1]} {arguments}".strip())
            self.to.activate(command[1], "prompt")
        elif self._is_stream:
            self.to.prompt(text)
            self.to.take_prompt()
        else:
            self.to.user(text)

    def _forget_local_command(self) -> None:
        """One such as /cost is answered by the harness, and never reaches the agent."""
        turns, activations = self.to.turns, self.to.activations
        if turns and activations and turns[-1].line == activations[-1].line:
            activations.pop()
            self.to.take_back_turn()

    def _tool_result(self, row: Row, block: Row) -> None:
        action = self.to.find(block.get("tool_use_id"))
        if action is None or action.outcome == "refused":
            return
        details = row.get("toolUseResult") or row.get("tool_use_result")
        details = details if isinstance(details, dict) else {}
        outcome, text = _outcome(row, block, details), text_of(block.get("content"))
        self.to.end(action, outcome, details.get("answers") or text)
        if outcome == "refused" and (said := text.partition("the user said:\n")[2]):
            self.to.remark(said)
        if self._is_stream and outcome == "ok" and action.call.kind == "shell":
            self._follow_cd(action.call)
        elif action.call.kind == "agent" and action in self.to.unseen_agents:
            if details.get("totalToolUseCount") == 0:
                del self.to.unseen_agents[action]
            elif isinstance(details.get("agentId"), str):
                self._read_agent_file(details["agentId"], action)

    def _follow_cd(self, call: Call) -> None:
        """Within the project, a `cd` lasts to the next call. Only session files record that."""
        project, command = self.to.first_cwd, call.subject
        if project and "cd " in command.removeprefix(f"cd {call.cwd} &&"):
            folder = effects_of(call).final_cwd or project
            is_kept = len(folder) < _LONGEST_FOLDER and is_within(folder, resolve(project, None))
            self.to.enter(folder if is_kept else project)

    def _read_agent_file(self, agent_id: str, parent: Action) -> None:
        path = self._agent_files / f"agent-{agent_id}.jsonl"
        is_new = agent_id.isalnum() and agent_id not in self._linked and len(agent_id) < 100
        is_there = is_new and path.is_file() and not any(map(os.path.islink, (path, path.parent)))
        if not is_there or self._nesting >= _MAX_NESTING:
            return
        self._linked.add(agent_id)
        del self.to.unseen_agents[parent]
        outer = self.to.rows, self.to.agent, self.to.cwd
        self._nesting += 1
        try:
            with path.open("rb") as file:
                self.to.rows, self.to.agent = Rows(file, path.as_posix()), _name_of(parent)
                for row in self.to.rows:
                    self.to.rows.unknown += not self.read(row)
        finally:
            self._nesting -= 1
            inner, (self.to.rows, self.to.agent, self.to.cwd) = self.to.rows, outer
        self.to.rows.unknown += inner.unknown
        if inner.damage:
            self.to.rows.note_damage(f"in {inner.name}, {inner.damage.reason}")

    def _system(self, row: Row) -> None:
        if row.get("subtype") == "init":
            self._is_stream = True
            self.to.enter(row.get("cwd"))
            if not self.to.is_open:
                self.to.begin_unseen_turn()
            if "skills" in row:
                lists = (row.get(key) or () for key in ("skills", "slash_commands", "agents"))
                self.to.installed = frozenset(str(name) for names in lists for name in names)
        elif row.get("subtype") == "permission_denied":
            self.to.end(self.to.find(row.get("tool_use_id")), "refused")

    def _result(self, row: Row) -> None:
        self.to.is_open = False
        for denial in row.get("permission_denials") or ():
            self.to.end(self.to.find(denial.get("tool_use_id")), "refused")
        subtype = str(row.get("subtype"))
        if "max_turns" in (row.get("terminal_reason"), subtype.removeprefix("error_")):
            self.to.stop("the run reached its limit of turns")
        elif row.get("is_error") or subtype.startswith("error"):
            self.to.stop(f"the harness failed: {row.get('result') or subtype}")
        elif not self.to.are_last:
            self.to.says(row.get("result") or "")


def _name_of(parent: Action | None) -> str:
    return (parent and parent.call.subject) or "sub-agent"


def _outcome(row: Row, block: Row, details: Row) -> Outcome:
    if block.get("is_error"):
        return "refused" if _is_refusal(row, block) else "failed"
    if details.get("backgroundTaskId"):
        return "unknown"
    has_failed = details.get("interrupted") or details.get("returnCodeInterpretation")
    return "failed" if has_failed else "ok"


def _is_refusal(row: Row, block: Row) -> bool:
    metas = (m for m in row.get("tool_result_meta") or () if m.get("id") == block["tool_use_id"])
    decisions: list[Any] = [row.get("permissionDecision")]
    decisions += [meta.get("permission_decision") for meta in metas]
    if row.get("toolDenialKind") or any(d and d.get("decision") == "reject" for d in decisions):
        return True
    text = text_of(block.get("content"))[:1000]
    return not text.startswith("Exit code") and bool(_REFUSAL.search(text))
