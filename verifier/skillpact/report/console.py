"""The only place that prints."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from skillpact.report.safe_text import as_json, one_line
from skillpact.support.errors import MachineError, Stop

if TYPE_CHECKING:
    from skillpact.report.terminal import Terminal

_CLEAR_LINE = "\r\x1b[K"


class _Unwritable(MachineError):
    """Standard output is closed or full."""


class Console:
    """Prints results, messages and progress in the chosen format."""

    def __init__(self, format_name: str | None) -> None:
        self.format = format_name or ("text" if sys.stdout and sys.stdout.isatty() else "json")
        if isinstance(sys.stdout, io.TextIOWrapper):
            encoding = None if self.format == "text" else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")

    @property
    def terminal(self) -> "Terminal":
        from skillpact.report.terminal import Terminal

        is_wanted = bool(os.environ.get("FORCE_COLOR")) or _is_interactive(sys.stdout)
        return Terminal(has_colour=is_wanted and not os.environ.get("NO_COLOR"))

    def lines(self, lines: Iterable[str]) -> None:
        print_out([f"{line}\n" for line in lines])

    def result(self, data: Mapping[str, Any], text: Callable[["Terminal"], Iterable[str]]) -> int:
        """Prints a result in the chosen format, and returns its exit status."""
        self.show(data, text)
        return 0 if data["ok"] else 1

    def show(self, data: Any, text: Callable[["Terminal"], Iterable[str]]) -> None:
        self.lines([as_json(data, indent=2)] if self.format == "json" else text(self.terminal))

    def say(self, data: Mapping[str, Any], *sentences: str) -> int:
        return self.result(data, lambda terminal: map(terminal.paint, sentences))

    def tell(self, lines: Iterable[str]) -> None:
        """For a person. Where stdout is for a program, it goes to stderr."""
        if self.format == "text":
            self.lines(lines)
        else:
            _print_aside("".join(f"{line}\n" for line in lines))

    def confirm(self, question: str, *, at_tty: bool = False) -> bool:
        """Without a terminal to ask at, the answer is no. `at_tty`: stdin may hold other input."""
        with ExitStack() as cleanup, suppress(OSError):
            keyboard = sys.stdin
            if at_tty and sys.stderr and sys.stderr.isatty():
                keyboard = cleanup.enter_context(open(os.ttyname(sys.stderr.fileno())))
            if keyboard and keyboard.isatty():
                _print_aside(f"{one_line(question)} [y/N] ")
                return keyboard.readline().strip().lower() in ("y", "yes")
        return False

    @contextmanager
    def progress(self) -> Iterator[Callable[[str], None]]:
        """A line on the terminal that counts cases as they end."""
        ended: list[str] = []

        def show(skill_name: str) -> None:
            ended.append(skill_name)
            show_progress(f"Cases run: {len(ended):,} ({skill_name[:50]})")

        try:
            yield show
        finally:
            if ended:
                show_progress("")

    def tool_failed(self, error: Stop) -> int:
        """As hosts of a manifest's tools expect it: `CODE: message` on stderr."""
        _print_aside("".join(f"{one_line(line)}\n" for line in str(error).splitlines()))
        return error.exit_status

    def stop(self, stop: Stop) -> int:
        if hasattr(stop, "code"):
            return self.tool_failed(stop)
        with suppress(_Unwritable, BrokenPipeError):  # then stderr still says why we stopped
            if self.format == "github" and not isinstance(stop, _Unwritable):
                from skillpact.report.github import publish_error

                self.lines([publish_error(str(stop))])
                return stop.exit_status
            if self.format == "json":
                self.lines([as_json({"ok": False, "error": str(stop)}, indent=2)])
        _print_aside(f"skillpact: {one_line(str(stop))}\n")
        return stop.exit_status

    def crash(self, error: Exception) -> int:
        if os.environ.get("SKILLPACT_DEBUG"):
            raise error
        return self.stop(
            MachineError(
                f"The verifier failed ({type(error).__name__}: {error}). That is a fault of ours: "
                "please report it, with the output of a run under SKILLPACT_DEBUG=1."
            )
        )

    def interrupted(self) -> int:
        _print_aside("skillpact: interrupted\n")
        return 130

    def hang_up(self) -> int:
        """Ends in silence, since the reader has gone, as `head` does."""
        _abandon(sys.stdout)
        return 141


def print_out(texts: list[str]) -> None:
    """Writes to stdout at once. Raises MachineError where that is closed or full."""
    if not sys.stdout:
        raise _Unwritable("Standard output is closed. To discard it, send it to /dev/null.")
    try:
        sys.stdout.writelines(texts)
        sys.stdout.flush()
    except BrokenPipeError:
        _abandon(sys.stdout)
        raise
    except OSError as error:
        _abandon(sys.stdout)
        raise _Unwritable(f"Standard output cannot be written: {error.strerror}.") from None


def show_progress(text: str) -> None:
    """Replaces the last line on a terminal. An empty text clears it."""
    if _is_interactive(sys.stderr):
        _print_aside(f"{_CLEAR_LINE}{one_line(text)}")


def _print_aside(text: str) -> None:
    """Writes to stderr. Where that is closed or full, the exit status has to say it all."""
    if sys.stderr:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:
            _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    """Drops what is left to write, of which Python would complain when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _is_interactive(stream: Any) -> bool:
    return bool(stream and stream.isatty()) and os.environ.get("TERM") != "dumb"
