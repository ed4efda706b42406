"""What a command printed: in memory while it is small, and on disk beyond that."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile

_IN_MEMORY = 2**18
_CHUNK = 2**18


class Output:
    """Collects a command's output as UTF-8 text with LF line endings, whatever bytes it wrote."""

    def __init__(self, folder: Path, listener: Callable[[bytes], None] | None = None) -> None:
        self.size = 0
        self._listener = listener
        self._file = SpooledTemporaryFile(_IN_MEMORY, dir=str(folder))  # noqa: SIM115 (see `close`)

    def write(self, chunk: bytes) -> None:
        self.size += self._file.write(chunk)
        if self._listener:
            self._listener(chunk)

    def raw(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def close(self) -> None:
        self._file.close()

    def head(self, characters: int) -> str:
        with self._text() as text:
            return text.read(characters)

    def tail(self, characters: int) -> str:
        with self._text(max(0, self.size - 4 * characters)) as text:
            return text.read()[-characters:]

    def contains(self, needle: str) -> bool:
        with self._text() as text:
            plan = ""
            while needle not in plan:
                if not (chunk := text.read(_CHUNK)):
                    return False
                plan = plan[-len(needle) :] + chunk
        return True

    def lines(self) -> Iterator[str]:
        """A very long line comes in pieces."""
        with self._text() as text:
            while line := text.readline(_CHUNK):
                yield line

    @contextmanager
    def _text(self, start: int = 0) -> Iterator[io.TextIOWrapper]:
        self._file.seek(start)
        text = io.TextIOWrapper(self._file, encoding="utf-8", errors="replace")
        try:
            yield text
        finally:
            text.detach()
