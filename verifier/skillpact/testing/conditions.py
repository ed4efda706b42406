"""How cases are watched. The usual way is the cheapest, and a case may need another."""

from enum import Enum, auto
from typing import NamedTuple

from skillpact.sandbox import events


class Parentage(Enum):
    """How the parent of each new process is known."""

    TOLD_WHILE_FEW = auto()  # by strace, until a program has so many threads that this is slow
    INFERRED = auto()  # from the order of the trace, until that leaves a doubt
    TOLD = auto()


class Conditions(NamedTuple):
    """Each of these changes in one direction, so the tests start over only a few times."""

    has_decoys: bool = False
    traces_writes: bool = False
    parentage: Parentage = Parentage.TOLD_WHILE_FEW

    def for_one_run_only(self) -> "Conditions":
        """The conditions that no event changes."""
        return self._replace(traces_writes=True, parentage=Parentage.TOLD)

    def needed_for(self, event: events.Event) -> "Conditions":
        if isinstance(event, events.UnreadQuery):
            return self._replace(traces_writes=True)
        if isinstance(event, events.ManyThreads) and self.parentage is Parentage.TOLD_WHILE_FEW:
            return self._replace(parentage=Parentage.INFERRED)
        if isinstance(event, events.UnknownParent):
            return self._replace(parentage=Parentage.TOLD)
        return self


class Unsuitable(Exception):
    """A case cannot be judged, or not in good time, unless it runs under these conditions."""

    def __init__(self, conditions: Conditions) -> None:
        self.conditions = conditions
