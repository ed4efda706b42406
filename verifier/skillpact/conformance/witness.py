"""Someone beside the audit who wants to know what each case does."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from skillpact.conformance.workspace import Listing
from skillpact.sandbox.command import Outcome
from skillpact.sandbox.events import Event
from skillpact.skill.contract import Case

if TYPE_CHECKING:
    from skillpact.conformance.audit.judgement import Findings


class Witness(Protocol):
    def observe(self, event: Event) -> None: ...

    def conclude(self, outcome: Outcome, findings: "Findings", after: Listing) -> None: ...


Summons = Callable[[Case, Listing], Witness]  # given the workspace as the case finds it
