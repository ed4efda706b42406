"""Why a machine cannot confine or trace. This module loads on every platform."""

import sys
from typing import Literal, NamedTuple

Kind = Literal[
    "platform", "bubblewrap", "apparmor", "container", "namespaces", "strace", "ptrace", "unknown"
]


class MachineProblem(NamedTuple):
    """What this machine lacks, and how to fix it."""

    kind: Kind
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}"


def platform_problem(*, is_confined: bool = True) -> MachineProblem | None:
    fix = "Run the tests on Linux, or leave them out with `--no-tests` (`run-tests: false`)."
    obstacle = MachineProblem("platform", "The sandbox needs Linux.", fix)
    can_run = sys.platform == "linux" or (not is_confined and sys.platform != "win32")
    return None if can_run else obstacle
