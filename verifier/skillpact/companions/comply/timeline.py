"""What an agent did, in order, whichever harness recorded it."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Kind = Literal["shell", "read", "write", "search", "fetch", "skill", "agent", "ask", "mcp", "other"]
Outcome = Literal["ok", "failed", "refused", "unknown"]

MAIN_AGENT = "main"
MAX_ARGUMENT = 500  # of a tool that we do not know, but for those of LOOSE_KEYS
MAX_COMMAND = 256 * 1024  # no more could be parsed

LOOSE_KEYS = ("command", "cmd", "script", "chars", "path", "file_path")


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

    __slots__ = ("agent", "call", "file", "line", "outcome")

    def __init__(self, call: Call, agent: str, file: str, line: int) -> None:
        self.call, self.agent, self.file, self.line = call, agent, file, line
        self.outcome: Outcome = "unknown"


class Turn(NamedTuple):
    """Something that the user said, as a message or through a tool that asks."""

    position: int  # how many actions came before it
    line: int
    text: str | None  # None where the format leaves it out
    after: str  # what the agent last said
    is_answer: bool = False  # to a tool that asks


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
