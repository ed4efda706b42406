"""Why a machine cannot confine or trace. This module loads on every platform."""

import sys
from typing import Literal, NamedTuple

Kind = Literal[
    "platform", "bubblewrap", "apparmor", "container", "namespaces", "strace", "ptrace", "unknown"
]


class Obstacle(NamedTuple):
    kind: Kind
    cause: str
    cure: str

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}"


def platform_obstacle(*, is_confined: bool = True) -> Obstacle | None:
    cure = "Run the tests on Linux, or leave them out with `--no-tests` (`run-tests: false`)."
    obstacle = Obstacle("platform", "The sandbox needs Linux.", cure)
    can_run = sys.platform == "linux" or (not is_confined and sys.platform != "win32")
    return None if can_run else obstacle
