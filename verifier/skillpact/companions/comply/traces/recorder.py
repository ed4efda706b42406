"""Builds a timeline from what a format's reader finds in the rows."""

import re
import sys
from typing import Any, Literal

from skillpact.companions.comply import timeline
from skillpact.companions.comply.printed_result import printed_result
from skillpact.companions.comply.timeline import Action, Activation, Call, Gap, Outcome, Turn
from skillpact.companions.comply.traces.rows import Row, Rows
from skillpact.companions.comply.traces.tools import decoded, text_of

_ANSWER = re.compile(r'"="([^"]*)"')
_NAMED = re.compile(r"^\s*/([\w:.-]+)(?!\S)|(?<![\w$])\$([a-z][\w:-]*\w)")


class Recorder:
    """A timeline that is being built."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.actions: list[Action] = []
        self.turns: list[Turn] = []
        self.activations: list[Activation] = []
        self.named: dict[str, list[Activation]] = {"/": [], "$": []}  # in prompts, by their sign
        self.gaps: list[Gap] = []
        self.run_failures: list[Gap] = []  # as seen from outside, and so less telling
        self.installed: frozenset[str] | None = None
        self.scenario: str | None = None
        self.first_cwd: str | None = None
        self.cwd: str | None = None
        self.agent = timeline.MAIN_AGENT  # whose file this is
        self.is_open = False  # a stream has begun a turn, and not ended it
        self.words, self.words_line, self.are_last = "", 0, False  # the agent's latest
        self.unseen_agents: dict[Action, None] = {}
        self._by_id: dict[object, Action] = {}
        self._has_prompt = self._is_unanswered = False
        self._words_position = 0

    def enter(self, cwd: str | None) -> None:
        if cwd and cwd != self.cwd:
            self.cwd = sys.intern(cwd)
            self.first_cwd = self.first_cwd or cwd

    def find(self, call_id: object) -> Action | None:
        return self._by_id.get(call_id)

    def forget_ids(self) -> None:
        self._by_id.clear()

    def call(self, call_id: object, call: Call, agent: str | None = None) -> Action:
        """A call that the trace repeats is still one call, but another may have the same id."""
        known = self._by_id.get(call_id)
        if known and known.call._replace(cwd=None) == call._replace(cwd=None):
            return known
        is_pending = known and not (known.call.encoded or known.call.arguments)
        if known and is_pending and known.outcome == "unknown":
            known.call = call  # it was pending, and had no arguments yet
            return known
        action = Action(call, agent or self.agent, self.rows.name, self.rows.line)
        self.actions.append(action)
        if call_id is not None:
            self._by_id[call_id] = action
        if call.kind == "agent":
            self.unseen_agents[action] = None
        if not agent:
            self.are_last = False
        return action

    def end(self, action: Action | None, outcome: Outcome, output: Any = None) -> None:
        """`output` holds the user's answer to a question, or what a command printed."""
        if action is None:
            return
        is_news, action.outcome = action.outcome == "unknown", outcome
        kind = action.call.kind
        if kind == "ask" and outcome == "ok" and is_news:
            answer = _answer_in(output)[: timeline.MAX_TURN] or None
            question = action.call.subject[-timeline.MAX_TURN :] or "?"
            self.turns.append(Turn(len(self.actions), self.rows.line, answer, question, True))
        elif kind == "shell" and output and b"|" in (action.call.encoded or b""):
            action.printed = printed_result(action.call.subject, text_of(output))
        elif kind == "agent" and outcome == "refused":
            self.unseen_agents.pop(action, None)

    def says(self, text: str, *, continues: bool = False) -> None:
        if continues and self.are_last:
            self.words += text
        elif text.strip():
            self.words, self.words_line, self.are_last = text, self.rows.line, True
            self._is_unanswered, self._words_position = True, len(self.actions)

    def user(self, text: str | None) -> None:
        if self.agent == timeline.MAIN_AGENT:  # a sub-agent's "user" is its parent
            after = self.words[-timeline.MAX_TURN :] if self._is_unanswered else ""
            said = text and text[: timeline.MAX_TURN]
            self.turns.append(Turn(len(self.actions), self.rows.line, said, after))
        self.are_last = self._is_unanswered = False

    def remark(self, text: str) -> None:
        """What the user says while the agent works."""
        text = text[: timeline.MAX_TURN]
        self.turns.append(Turn(len(self.actions), self.rows.line, text, "", is_answer=True))

    def has_turn(self, text: str) -> bool:
        """Whether this only repeats the user's latest turn, as some formats do."""
        last = self.turns[-1].text if self.turns and not self.are_last else None
        return bool(last and text.startswith(last))

    def take_back_turn(self) -> None:
        turn = self.turns.pop()
        self._is_unanswered = bool(turn.after)
        self.are_last = bool(turn.after) and self._words_position == len(self.actions)

    def prompt(self, text: str) -> None:
        """What the caller knows, and a stream leaves out: a name in it loads a skill unseen."""
        self.user(text)
        self._has_prompt = True
        for named in _NAMED.finditer(text):
            sign, name = named[0].strip()[0], named[1] or named[2]
            self.named[sign].append(Activation(len(self.actions), self.rows.line, name, "prompt"))

    def take_prompt(self) -> bool:
        """Whether the turn that starts here is known already."""
        had, self._has_prompt = self._has_prompt, False
        return had

    def begin_unseen_turn(self) -> None:
        if not self.take_prompt():
            self.user(None)
        self.is_open = True

    def activate(self, name: str, by: Literal["tool", "prompt"], folder: str | None = None) -> None:
        position = len(self.actions)
        self.activations.append(Activation(position, self.rows.line, name, by, folder))

    def stop(self, reason: str) -> None:
        self.gaps.append(Gap(self.rows.line, reason, is_ending=True))


class Reader:
    """Reads one format. A row of the wrong shape may raise: it is then counted as damaged."""

    def __init__(self, recorder: Recorder) -> None:
        self.to = recorder

    @staticmethod
    def format_of(row: Row) -> str | None:
        """The name of the format, if such a row occurs in no other."""
        raise NotImplementedError

    def read(self, row: Row) -> bool:
        """Whether the row's type is known."""
        raise NotImplementedError

    def finish(self) -> None:
        pass


def by_exit_code(code: object) -> Outcome:
    """Harnesses write it as a number or as text."""
    try:
        return "failed" if float(str(code)) else "ok"
    except ValueError:
        return "unknown"


def _answer_in(output: Any) -> str:
    if isinstance(output, str):
        inner = decoded(output)
        return _answer_in(inner) if inner else "\n".join(_ANSWER.findall(output)) or output
    if isinstance(output, dict):
        return _answer_in(list(output.values()))
    return "\n".join(map(_answer_in, output)) if isinstance(output, list) else ""
