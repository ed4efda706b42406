"""Finds the few of many globs that may match a name or overlap a glob, without trying each."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile

_KEY_LENGTH = 8
_FEW = 8  # globs, which are tried sooner than looked up


class GlobIndex:
    """Finds the few of many globs that may match a name, each by its rarest piece of text."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._count = len(patterns)
        keys = [_keys_of(pattern) for pattern in patterns] if self._count > _FEW else []
        uses = Counter(key for own in keys for key in own)
        self._numbers: dict[str, list[int]] = {}
        for number, own in enumerate(keys):
            rarest = min(own, key=lambda key: (uses[key], -len(key), key), default="")
            self._numbers.setdefault(rarest, []).append(number)
        self._lengths = {len(key) for key in self._numbers}

    def candidates(self, name: str) -> Iterable[int]:
        """The positions of the globs. They also hold all that contain `name` read as a glob."""
        if self._count <= _FEW:
            return range(self._count)
        parts = {name[n : n + size] for size in self._lengths for n in range(len(name) + 1)}
        found = [self._numbers[key] for key in parts & self._numbers.keys()]
        return chain(*sorted(found, key=lambda numbers: (len(numbers), numbers[0])))


def _keys_of(pattern: str) -> set[str]:
    """Pieces of text that stand in every name that the pattern matches."""
    return set(re.findall(f"[^*?/]{{1,{_KEY_LENGTH}}}", pattern))


class OverlapIndex:
    """Two globs are apart if they have different plain segments at the same place.

    A place counts from either end, up to the first `**`. A set of globs is the bits of an integer.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._all = 0
        self._plain_at: dict[int, int] = {}
        self._having: dict[tuple[int, str], int] = {}
        for number, pattern in enumerate(patterns):
            self._all |= (bit := 1 << number)
            for place, segment in _plain_segments(pattern):
                self._plain_at[place] = self._plain_at.get(place, 0) | bit
                self._having[place, segment] = self._having.get((place, segment), 0) | bit

    def candidates(self, pattern: str) -> Iterator[int]:
        """The positions of at least those globs that overlap this one."""
        left = self._all
        for place, segment in _plain_segments(pattern):
            left &= ~self._plain_at.get(place, 0) | self._having.get((place, segment), 0)
        while left:
            yield (number := left.bit_length() - 1)
            left ^= 1 << number


def _plain_segments(pattern: str) -> Iterator[tuple[int, str]]:
    segments = pattern.split("/")
    first = enumerate(takewhile("**".__ne__, segments))
    last = ((~n, each) for n, each in enumerate(takewhile("**".__ne__, reversed(segments))))
    return ((n, each) for n, each in (*first, *last) if "*" not in each and "?" not in each)
