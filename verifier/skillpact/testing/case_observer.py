"""The interface through which `init --observe` receives each case's events."""

from collections.abc import Callable
from typing import Protocol

from skillpact.audit.case_verdict import AuditResult
from skillpact.environment.workspace import Listing
from skillpact.sandbox.command import Outcome
from skillpact.sandbox.events import Event
from skillpact.skill.contract import Case


class CaseObserver(Protocol):
    """Receives one case's events, and then its outcome."""

    def observe(self, event: Event) -> None: ...

    def conclude(self, outcome: Outcome, findings: AuditResult, after: Listing) -> None: ...


ObserverFactory = Callable[
    [Case, Listing], CaseObserver
]  # given the workspace as the case finds it
