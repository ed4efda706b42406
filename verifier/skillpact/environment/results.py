"""The answer to one requirement of a contract."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from skillpact.skill.source import Place, Problem

NOT_ON_PATH = "not on PATH"  # one of the reasons


class Requirement(NamedTuple):
    """One requirement, and why it is unmet if it is."""

    name: str
    kind: Literal["program", "feature", "package", "skill", "env"]
    place: Place
    reason: str = ""  # why it is unmet; empty when it is met
    fix: str = ""
    details: Mapping[str, Any] = {}  # what was asked for and found, under the report's keys

    @property
    def is_met(self) -> bool:
        return not self.reason

    @property
    def problem(self) -> Problem:
        return Problem(
            f"The requirement {self.name} is not met: {self.reason}.", self.fix, self.place
        )
