"""One difference between a contract and an earlier one."""

from typing import Literal, NamedTuple

from skillpact.skill.source import Place, Problem

Direction = Literal["widened", "narrowed", "changed"]


class Change(NamedTuple):
    """One difference, and whether it widens or narrows."""

    direction: Direction
    kind: str  # an effect, or a word such as "capability" or "signer"
    message: str
    place: Place

    @property
    def widens(self) -> bool:
        return self.direction == "widened"


def direction(*, is_wider: bool) -> Direction:
    return "widened" if is_wider else "narrowed"


class Comparison(NamedTuple):
    """A skill, held against an earlier version of it."""

    changes: tuple[Change, ...] = ()
    version_problem: Problem | None = None
    deletes_contract: bool = False
    is_untouched: bool = False
    is_accepted: bool = False  # by a maintainer

    @property
    def widens(self) -> bool:
        return any(change.widens for change in self.changes)
