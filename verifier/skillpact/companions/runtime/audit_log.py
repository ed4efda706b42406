"""One line of JSON for each call and each refusal. It holds no argument, output or variable."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from skillpact.support import host

VERSION = 1

Decision = Literal["allow", "approved", "ask", "deny"]  # "ask": nobody said yes


class Record(NamedTuple):
    """One line of the audit log."""

    time: str
    skill: str | None
    tool: str
    digest: str | None  # of the skill's files, once they have been verified
    decision: Decision | None  # None: the call ended before one
    outcome: Literal["ok", "refused", "failed", "cancelled"]
    code: str | None
    duration_ms: float
    sandbox: bool


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def default_path() -> Path:
    return host.own_folder("XDG_STATE_HOME", ".local/state") / "audit.jsonl"


class AuditLog:
    """The file is opened for each line, so it can be rotated at any time."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))

    def ensure_writable(self) -> None:
        os.close(self._open())

    def append(self, record: Record) -> None:
        import fcntl

        line = json.dumps({"log_version": VERSION, **record._asdict()}).encode() + b"\n"
        with open(self._open(), "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = os.fstat(file.fileno()).st_size
            # A writer that ran out of disk must not take the next line with it.
            is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" + line if is_torn else line)

    def _open(self) -> int:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
