"""OpenTelemetry's spans for generative AI, as OTLP JSON or as an SDK's console exporter writes."""

import sys
from datetime import datetime
from typing import Any, NamedTuple

from skillpact.companions.comply.timeline import Call, Outcome, Turn
from skillpact.companions.comply.traces.recorder import Reader, Recorder, by_exit_code
from skillpact.companions.comply.traces.rows import Row
from skillpact.companions.comply.traces.tools import as_text, call_of, decoded, kind_of

_MAX_DEPTH = 100
_MAX_MESSAGE = 2**16


class _Span(NamedTuple):
    """A tool call, or something that the user or the agent said."""

    time: int
    line: int
    parent: str | None
    what: Call | tuple[str, str]
    outcome: Outcome = "ok"
    result: str | None = None


class SpanReader(Reader):
    """Reads spans. They are written as they end, so they are put in order after the last."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._spans: list[_Span] = []
        self._parents: dict[object, str | None] = {}  # of the spans that are no plain tool call
        self._agents: dict[object, str] = {}
        self._call_ids: set[int] = set()

    @staticmethod
    def format_of(row: Row) -> str | None:
        is_span = "startTimeUnixNano" in row or "spanId" in row or "start_time" in row
        return "opentelemetry" if is_span and "name" in row else None

    def read(self, row: Row) -> bool:
        if not self.format_of(row):
            return False
        span_id = row.get("spanId") or (row.get("context") or {}).get("span_id")
        self.to.rows.locate(span_id)
        parent = row.get("parentSpanId") or row.get("parent_id")
        parent, line = sys.intern(parent) if parent else None, self.to.rows.line
        attributes = _members(row.get("attributes") or {})
        start = _time(row.get("startTimeUnixNano") or row.get("start_time"))
        if attributes.get("gen_ai.operation.name") == "execute_tool":
            call = self._call(row, attributes)
            identity = hash((span_id, attributes.get("gen_ai.tool.call.id"), start))
            if identity not in self._call_ids or not span_id:  # an exporter may send twice
                self._call_ids.add(identity)
                ending = _outcome(row, attributes), _result(call, attributes)
                self._spans.append(_Span(start, line, parent, call, *ending))
            if call.kind not in ("agent", "mcp", "other"):
                return True
        else:
            self._read_messages(row, attributes, span_id, start)
        self._parents[span_id] = parent
        return True

    def _read_messages(self, row: Row, attributes: Row, span_id: str | None, start: int) -> None:
        if attributes.get("gen_ai.operation.name") == "invoke_agent":
            self._agents[span_id] = str(attributes.get("gen_ai.agent.name") or "sub-agent")
        end = _time(row.get("endTimeUnixNano") or row.get("end_time")) or start
        for time, key, role in ((start, "input", "user"), (end, "output", "assistant")):
            if text := _last_words(attributes.get(f"gen_ai.{key}.messages"), role):
                self._spans.append(_Span(time, self.to.rows.line, span_id, (role, text)))

    def _call(self, row: Row, attributes: Row) -> Call:
        tool = attributes.get("gen_ai.tool.name") or row["name"].removeprefix("execute_tool ")
        skill = attributes.get("gen_ai.skill.name")
        is_use = any(key.startswith(("gen_ai.skill.resource", "process.")) for key in attributes)
        if skill and kind_of(tool) in ("skill", "other") and not is_use:
            return call_of(tool, {"name": skill}, self.to.cwd, "skill")
        return call_of(tool, attributes.get("gen_ai.tool.call.arguments"), self.to.cwd)

    def finish(self) -> None:
        self._call_ids.clear()
        self._spans.sort(key=lambda span: (span.time, span.line))
        self._spans.reverse()
        names: dict[str | None, str | None] = {}
        while self._spans:
            span = self._spans.pop()
            self.to.rows.line = span.line
            if span.parent not in names:
                names[span.parent] = self._sub_agent_above(span.parent)
            agent = names[span.parent]
            if isinstance(span.what, Call):
                self.to.end(self.to.call(None, span.what, agent), span.outcome, span.result)
            elif not agent and span.what[0] == "assistant":
                self.to.says(span.what[1])
            elif not (agent or self.to.has_turn(span.what[1])):  # two spans hold the prompt
                self.to.user(span.what[1])
        if any(names.values()):
            self.to.unseen_agents.clear()
        if not self.to.words:  # messages are not recorded, so the user may have answered anything
            prompt = [] if any(not t.is_answer for t in self.to.turns) else [Turn(0, 1, None, "")]
            unseen = Turn(0, 1, None, "?", True)
            turns = [*prompt, unseen, *self.to.turns]
            self.to.turns = sorted(turns, key=lambda turn: (turn.position, turn.is_answer))

    def _sub_agent_above(self, span_id: object) -> str | None:
        """The outermost agent is the main one."""
        above = []
        for _ in range(_MAX_DEPTH):
            above += [self._agents[span_id]] if span_id in self._agents else []
            if (span_id := self._parents.get(span_id)) is None:
                break
        return above[0] if len(above) > 1 else None


def _members(pairs: Any) -> Row:
    if isinstance(pairs, dict):
        return pairs
    return {pair["key"]: _plain(pair.get("value") or {}) for pair in pairs}


def _plain(value: Row) -> Any:
    if "stringValue" in value:
        return value["stringValue"]
    if "kvlistValue" in value:
        return _members(value["kvlistValue"].get("values") or ())
    if "arrayValue" in value:
        return [_plain(item) for item in value["arrayValue"].get("values") or ()]
    return next(iter(value.values()), None)


def _time(value: Any) -> int:
    if isinstance(value, str) and not value.isdigit():
        return int(datetime.fromisoformat(value).timestamp() * 1e6) * 1000
    return int(value or 0)


def _outcome(row: Row, attributes: Row) -> Outcome:
    status = row.get("status") or {}
    code = status.get("code") or status.get("status_code")
    if "error.type" in attributes or code in (2, "STATUS_CODE_ERROR", "ERROR"):
        return "failed"
    return by_exit_code(attributes.get("process.exit.code", 0))


def _result(call: Call, attributes: Row) -> str | None:
    """Spans wait in memory, so it is kept only where it is read."""
    is_read = call.kind == "ask" or (call.kind == "shell" and b"|" in (call.encoded or b""))
    return attributes.get("gen_ai.tool.call.result") if is_read else None


def _last_words(messages: Any, role: str) -> str:
    """The text of the last message, if it is this role's."""
    messages = decoded(messages) if isinstance(messages, str) else messages
    if not messages or messages[-1].get("role") != role:
        return ""
    parts = (part for part in messages[-1].get("parts") or () if part.get("type") == "text")
    return "\n".join(as_text(part.get("content", "")) for part in parts)[-_MAX_MESSAGE:]
