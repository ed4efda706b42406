"""What an agent did, in order, whichever harness recorded it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from skillpact.support.wording import clip

Kind = Literal["shell", "read", "write", "search", "fetch", "skill", "agent", "ask", "mcp", "other"]
Outcome = Literal["ok", "failed", "refused", "unknown"]

MAIN_AGENT = "main"
MAX_ARGUMENT = 500  # of a tool that we do not know, but for those of LOOSE_KEYS
MAX_COMMAND = 256 * 1024  # no more could be parsed
MAX_TURN, MAX_SHOWN = 2000, 200  # characters of a message that are kept, and that a report shows
PLAIN = "plain"  # the format that no harness recorded
LOOSE_KEYS = ("command", "cmd", "script", "chars", "path", "file_path")


class TraceLine(NamedTuple):
    """A line of a trace, cited as evidence."""

    file: str
    line: int
    text: str


class Call(NamedTuple):
    """What was asked of a tool."""

    tool: str  # the harness's own name for it
    kind: Kind
    # A command, a path, an address, a pattern, a question, or the name of a skill or an agent.
    # It is kept as UTF-8, since one emoji makes a long `str` four times as large.
    encoded: bytes | None = b""  # None where the trace leaves the arguments out
    more_paths: tuple[str, ...] = ()  # or the one that a search reads
    cwd: str | None = None
    arguments: Mapping[str, str] | None = None  # of a tool that we do not know

    @property
    def subject(self) -> str:
        return (self.encoded or b"").decode()

    @property
    def loose_text(self) -> str:
        """What looks like a command or a path, in a call to a tool that we do not know."""
        given = self.arguments or {}
        return " ".join(given[key] for key in LOOSE_KEYS if key in given)

    @property
    def lack(self) -> str | None:
        """Why we do not have all that was asked."""
        if self.encoded is None:
            return "the trace leaves out its arguments"
        return "only its start is kept" if len(self.encoded) >= MAX_COMMAND else None

    @property
    def paths(self) -> tuple[str, ...]:
        has_path = self.kind in ("read", "write") and self.encoded
        return (self.subject, *self.more_paths) if has_path else ()


class Action:
    """A call, and how it ended. That is filled in when the trace comes to its result."""

    __slots__ = ("agent", "call", "file", "line", "outcome", "printed")

    def __init__(self, call: Call, agent: str, file: str, line: int) -> None:
        self.call, self.agent, self.file, self.line = call, agent, file, line
        self.outcome: Outcome = "unknown"
        self.printed: Outcome = "unknown"  # what the output of a pipe says of a test run in it

    @property
    def did_nothing(self) -> bool:
        return self.outcome == "refused" or (self.outcome, self.call.kind) == ("failed", "write")

    @property
    def evidence(self) -> TraceLine:
        call = self.call
        tool = [] if call.kind == "shell" and call.encoded else [call.tool]
        text = " ".join([*tool, *(call.paths or [call.subject or call.loose_text])])
        return TraceLine(self.file, self.line, clip(text.strip(), MAX_SHOWN))


class Turn(NamedTuple):
    """Something that the user said, as a message or through a tool that asks."""

    position: int  # how many actions came before it
    line: int
    text: str | None  # None where the format leaves it out
    after: str  # what the agent last said
    is_answer: bool = False  # to a tool that asks, or with no `after` a remark during the work


class Activation(NamedTuple):
    """The point at which a skill or command was loaded."""

    position: int
    line: int
    name: str
    by: Literal["tool", "prompt", "reading"]
    folder: str | None = None


class Gap(NamedTuple):
    """Why the trace may not show all that the agent did, or would have done."""

    line: int
    reason: str
    is_ending: bool = False  # it is whole as far as it goes


class Timeline(NamedTuple):
    """The actions, user messages and answer of one trace."""

    file: str
    format: str
    actions: list[Action]
    turns: list[Turn]
    activations: list[Activation]
    answer: str | None  # the agent's last words, if no action follows them
    answer_line: int
    cwd: str | None
    installed: frozenset[str] | None  # the skills, commands and agents, where the trace lists them
    scenario: str | None  # as `comply run` noted it
    gaps: list[Gap]
    unknown_rows: int
    has_cut_line: bool

    def quote(self, line: int, text: str = "") -> TraceLine:
        return TraceLine(self.file, line, text.strip()[:MAX_SHOWN])
