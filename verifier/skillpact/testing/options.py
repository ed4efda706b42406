"""What the caller decides about a test run. A contract can widen none of it."""

from typing import Any, NamedTuple

from skillpact.audit.results import AuditMode
from skillpact.environment.options import EnvironmentOptions


class TestOptions(NamedTuple):
    """The caller's options for running tests."""

    environment: EnvironmentOptions = EnvironmentOptions()
    only: tuple[str, ...] = ()
    audit: AuditMode = "fail"
    check_idempotent: bool = False
    network_skip_reason: str | None = None
    runs_without_cases: bool = False  # for the sake of the requirements alone

    def with_environment(self, **changes: Any) -> "TestOptions":
        return self._replace(environment=self.environment._replace(**changes))
