"""Notices a case that passes without ever touching what it claims to test."""

import os
import posixpath

from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.sandbox.events import Program
from skillpact.skill.contract import Case
from skillpact.skill.source import CodedProblem
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import listing, show


class EntryWatch:
    """Watches whether a case reaches its capability's entry point."""

    def __init__(self, environment: SkillEnvironment, case: Case) -> None:
        self._contract, self._case = environment.contract, case
        capability = environment.contract.capability_of(case)
        cli = capability.cli if capability else ()
        self._named = [word for word in cli if word.startswith("$SKILL_DIR/")]
        self._files = [posixpath.normpath(environment.substitute(word)) for word in self._named]
        self._program = os.path.basename(cli[0]) if cli and not self._files else None
        self._is_touched = not cli

    def observe_start(self, program: Program) -> None:
        self._is_touched |= program.label == self._program
        self.observe_open(program.file)

    def observe_open(self, path: str) -> None:
        self._is_touched |= any(is_within(path, file) for file in self._files)

    def notices(self) -> list[CodedProblem]:
        if self._is_touched:
            return []
        case, entry = self._case, listing(self._named) or self._program
        message = f"The case {show(case.id)} passes without touching {entry}."
        fix = f"Run the entry of {show(case.capability)} in this case."
        return [
            CodedProblem(
                "X_ENTRY_NOT_EXERCISED", self._contract.problem((*case.at, "run"), message, fix)
            )
        ]
