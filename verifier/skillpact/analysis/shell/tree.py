"""The grammar's tree: made within limits, and held against the text.

The grammar is made for editors, and misreads some valid scripts without reporting an error.
"""

import re
import time
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_BYTES = 256 * 1024
MAX_DEPTH = 64
# The grammar takes quadratic time over some malformed scripts, and over a malformed pipeline
# it does so after the last byte, when no deadline can stop it.
MAX_SECONDS = 2
MAX_PIPES = 2000
_CHUNK = 2048

_BASH = Language(tree_sitter_bash.language())
_WITH_LOOSE_TEXT = frozenset(["string", "heredoc_body", "expansion", "command_substitution"])
_BLANK = re.compile(rb"(?:[ \t\n]|\\\n)*")
# The grammar drops the dash of `python - <<END`. The reader puts it back.
LOST_DASH = re.compile(rb"[ \t]+-[ \t]*[0-9]*")


class OverLimit(Exception):
    """The script is past a limit of the parser."""


class Deadline:
    """The time by which parsing must end."""

    def __init__(self) -> None:
        self._end = time.thread_time() + MAX_SECONDS

    @property
    def has_passed(self) -> bool:
        return time.thread_time() > self._end

    def check(self) -> None:
        if self.has_passed:
            raise OverLimit(f"it takes over {MAX_SECONDS} s to parse")


def grow(source: bytes, deadline: Deadline) -> Node:
    if len(source) > MAX_BYTES or source.count(b"|") > MAX_PIPES:
        raise OverLimit(f"it is over {MAX_BYTES >> 10} KiB, or has over {MAX_PIPES:,} pipes")

    def chunk(offset: int, _: object) -> bytes:
        return b"" if deadline.has_passed else source[offset : offset + _CHUNK]

    root = Parser(_BASH).parse(source if len(source) <= _CHUNK else chunk).root_node
    deadline.check()
    return root


def skips_text(root: Node, source: bytes, start: int, stop: int) -> bool:
    """Whether, in a script or a substitution, something that Bash heeds is in no token."""
    end = start
    for leaf in _leaves(root):
        gap = source[end : leaf.start_byte]
        is_redirection = leaf.type in ("<<", "<<-", "file_descriptor")
        if not (_BLANK.fullmatch(gap) or (is_redirection and LOST_DASH.fullmatch(gap))):
            return True
        if leaf.type == "comment" and end > start and gap and not gap.replace(b"\\\n", b""):
            return True
        end = leaf.end_byte
    return not _BLANK.fullmatch(source, end, stop)


def _leaves(root: Node) -> Iterator[Node]:
    stack = root.children[::-1]
    while stack:
        node = stack.pop()
        if node.child_count and node.type not in _WITH_LOOSE_TEXT:
            stack.extend(reversed(node.children))
        else:
            yield node
