"""One difference between a contract and an earlier one."""

from typing import Literal, NamedTuple

from skillpact.skill.source import Place

Direction = Literal["widened", "narrowed", "changed"]


class Change(NamedTuple):
    direction: Direction
    kind: str  # an effect, or a word such as "capability" or "signer"
    message: str
    place: Place

    @property
    def widens(self) -> bool:
        return self.direction == "widened"


def direction(*, is_wider: bool) -> Direction:
    return "widened" if is_wider else "narrowed"
