"""The format's globs: matching a name, and comparing the sets of names that two globs match.

`*` is any run of characters within a segment, `?` is one character, and a segment that is
exactly `**` spans any number of segments. Everything else is literal.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import groupby

# Containment is exponential at worst. Real ones need a few hundred states.
_MAX_STATES = 5_000

# Tokens of a glob's automaton, beside "*", "?", "/" and literal characters.
_BETWEEN_SEGMENTS, _INSIDE_SEGMENT, _END = "**", "**+", "end"
_UNMENTIONED = "other"  # stands for each character that neither glob names

_States = frozenset[int]


class Glob:
    """One compiled glob."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.is_literal = _is_plain(pattern)
        self._is_absolute = pattern.startswith("/")
        self._segments: list[str] = []
        for segment in pattern.removeprefix("/").split("/"):
            if segment != "**":
                self._segments.append(re.sub(r"\*+", "*", segment) if "**" in segment else segment)
            elif self._segments[-1:] != ["**"]:
                self._segments.append(segment)
        self._matches_everything = self._segments == ["**"] and not self._is_absolute

    def matches(self, name: str) -> bool:
        if self.is_literal:
            return name == self.pattern
        if name.startswith("/") != self._is_absolute:
            return self._matches_everything
        return self._longest_literal in name and bool(
            self._regex.fullmatch(name.removeprefix("/") + "/")
        )

    def contains(self, inner: "Glob") -> bool:
        """Whether this matches all that `inner` does. False when that is too hard to decide."""
        if inner.is_literal:
            return self.matches(inner.pattern)
        if self._matches_everything or inner.pattern == self.pattern:
            return True
        if self.pattern.endswith("/**") and inner.pattern.startswith(self.pattern[:-2]):
            return True
        if inner._matches_everything or not self.matches(inner.example):
            return False
        return not inner._may_match_more_than(self)

    def overlaps(self, other: "Glob") -> bool:
        """Whether some name matches both."""
        if self._matches_everything or other._matches_everything:
            return True
        return self._is_absolute == other._is_absolute and _meet(
            self._segments, other._segments, "**", _segments_meet
        )

    @cached_property
    def example(self) -> str:
        """A name that this matches, and that few narrower globs do."""
        return re.sub(r"[*?]", "\0", self.pattern)

    @cached_property
    def _longest_literal(self) -> str:
        """Rules most names out before the regular expression has to be compiled."""
        return max(re.split("[*?/]", self.pattern), key=len)

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        """Matches a name in which each segment is followed by a slash."""
        runs = [""] if self._segments[0] == "**" else []
        for is_deep, segments in groupby(self._segments, "**".__eq__):
            if not is_deep:
                runs.append("".join(map(_segment_regex, segments)))
        if self._segments[-1] == "**":
            runs.append("")
        return re.compile(_join_without_backtracking(runs, "(?:[^/]*+/)*"))

    @cached_property
    def _tokens(self) -> list[str]:
        tokens: list[str] = []
        for segment in self._segments:
            tokens += [_BETWEEN_SEGMENTS, _INSIDE_SEGMENT] if segment == "**" else [*segment, "/"]
        return [*tokens, _END]

    def _may_match_more_than(self, other: "Glob") -> bool:
        """Walks this automaton a state at a time, beside all the states that `other` is in."""
        queue = [(state, other._close({0}), True) for state in self._close({0})]
        seen = set(queue)
        while queue and len(seen) < _MAX_STATES:
            ours, theirs, at_segment_start = queue.pop()
            named = {self._tokens[ours], *(other._tokens[n] for n in theirs)}
            alphabet = {token for token in named if len(token) == 1} - set("*?/")
            for character in (*alphabet, _UNMENTIONED, *(() if at_segment_start else "/")):
                if not (our_next := self._step(frozenset([ours]), character)):
                    continue
                their_next = other._step(theirs, character)
                if character == "/" and self._accepts(our_next) and not other._accepts(their_next):
                    return True
                reached = {(state, their_next, character == "/") for state in our_next} - seen
                seen |= reached
                queue += reached
        return bool(queue)

    def _accepts(self, states: _States) -> bool:
        return len(self._tokens) - 1 in states

    def _step(self, states: _States, character: str) -> _States:
        reached = set()
        for state in states:
            token = self._tokens[state]
            if character == "/":
                if token in ("/", _INSIDE_SEGMENT):
                    reached.add(state + 1 if token == "/" else state - 1)
            elif token in ("*", _INSIDE_SEGMENT):
                reached.add(state)
            elif token in ("?", _BETWEEN_SEGMENTS, character):
                reached.add(state + 1)
        return self._close(reached)

    def _close(self, states: set[int]) -> _States:
        """Adds the states reached by letting a wildcard match nothing."""
        for first in list(states):
            state = first
            while self._tokens[state] in ("*", _BETWEEN_SEGMENTS):
                state += 1 if self._tokens[state] == "*" else 2
                states.add(state)
        return frozenset(states)


@lru_cache(maxsize=2**16)
def glob(pattern: str) -> Glob:
    return Glob(pattern)


def _is_plain(text: str) -> bool:
    return "*" not in text and "?" not in text


def _segments_meet(one: str, other: str) -> bool:
    if _is_plain(one + other):
        return one == other
    return _meet(one, other, "*", lambda ours, theirs: ours == theirs or "?" in (ours, theirs))


def _meet(
    one: Sequence[str], other: Sequence[str], any_run: str, fit: Callable[[str, str], bool]
) -> bool:
    """Whether two patterns, of segments or of characters, can be read to their ends together."""
    seen, queue = set(), [(0, 0)]
    while queue:
        i, j = position = queue.pop()
        if position in seen or i > len(one) or j > len(other):
            continue
        seen.add(position)
        ours, theirs = one[i : i + 1], other[j : j + 1]
        if not ours and not theirs:
            return True
        if any_run in ours or any_run in theirs:
            queue += [(i + 1, j), (i, j + 1)]
        elif ours and theirs and fit(ours[0], theirs[0]):
            queue.append((i + 1, j + 1))
    return False


def _segment_regex(segment: str) -> str:
    pieces = [re.escape(piece).replace(r"\?", "[^/]") for piece in f"{segment}/".split("*")]
    return _join_without_backtracking(pieces, "[^/]*")


def _join_without_backtracking(pieces: list[str], wildcard: str) -> str:
    """The earliest fit of a middle piece is always as good as a later one, so it is final."""
    if len(pieces) == 1:
        return pieces[0]
    middle = "".join(f"(?>{wildcard}?{piece})" for piece in pieces[1:-1])
    return f"{pieces[0]}{middle}{wildcard}{pieces[-1]}"


def matches_any(patterns: str, name: str) -> bool:
    """Whether one of `patterns` matches. They are globs, separated by spaces."""
    return any(each.matches(name) for each in _globs(patterns))


@cache
def _globs(patterns: str) -> list[Glob]:
    return list(map(Glob, patterns.split()))
