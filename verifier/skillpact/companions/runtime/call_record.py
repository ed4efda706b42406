"""Sees to it that every call, however it ends, leaves one record."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from skillpact.companions.runtime.audit_log import AuditLog, Record, now
from skillpact.companions.runtime.errors import SkillError, forbidden
from skillpact.environment.workspace import TooLarge
from skillpact.sandbox.command import Cancelled
from skillpact.support.errors import Stop
from skillpact.support.wording import clip

Facts = dict[str, Any]  # the fields of a Record, as they become known


class CallRecorder:
    """Records each call when it ends."""

    def __init__(self, log: AuditLog, on_record: Callable[[Record], None] | None) -> None:
        self.log, self._on_record = log, on_record
        self._changed = threading.Condition()
        self._open_calls = 0

    def wait_for_calls(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._open_calls)

    @contextmanager
    def call(self, name: str, *, is_confined: bool) -> Iterator[Facts]:
        """Whatever ends the call becomes a SkillError."""
        try:
            self.log.ensure_writable()
        except OSError as error:
            why = f"The audit log {self.log.path} cannot be written: {error.strerror}."
            raise forbidden(f"{why} Name another with `--audit-log`.") from None
        facts: Facts = dict.fromkeys(Record._fields)
        facts |= {
            "time": now(),
            "tool": clip(name, 100),
            "outcome": "refused",
            "sandbox": is_confined,
        }
        started = time.monotonic()
        with self._counted():
            try:
                yield facts
            except KeyboardInterrupt:
                facts |= {"outcome": "cancelled", "code": "SKILL_CANCELLED"}
                raise
            except (Stop, Cancelled, OSError, TooLarge) as error:
                failure = _as_skill_error(error)
                facts["code"] = failure.code
                facts["outcome"] = "cancelled" if isinstance(error, Cancelled) else facts["outcome"]
                raise failure from None
            finally:
                facts["duration_ms"] = round((time.monotonic() - started) * 1000, 1)
                self.log.append(record := Record(**facts))
                if self._on_record:
                    self._on_record(record)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self._changed:
            self._open_calls += 1
        try:
            yield
        finally:
            with self._changed:
                self._open_calls -= 1
                self._changed.notify_all()


def _as_skill_error(error: Exception) -> SkillError:
    if isinstance(error, SkillError):
        return error
    if isinstance(error, Cancelled):
        return SkillError(
            "SKILL_CANCELLED",
            " ".join(["The call was cancelled.", *getattr(error, "__notes__", ())]).strip(),
        )
    return SkillError("SKILL_EXECUTION_ERROR", f"{str(error).rstrip('.')}.")
