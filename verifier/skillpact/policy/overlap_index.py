"""Finds the few of many globs that may overlap another, without comparing it with each."""

from collections.abc import Iterable, Iterator
from itertools import takewhile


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
