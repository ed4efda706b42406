"""The warnings that the caller does not want to see."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from skillpact.rules.catalogue import RULES, Finding
from skillpact.skill.contract import VERSIONS
from skillpact.skill.discovery import is_excluded
from skillpact.support.errors import UsageError
from skillpact.support.wording import show, suggest


class Ignored(NamedTuple):
    """A warning's code, in all files or in those that a glob matches or holds."""

    code: str
    glob: str = ""

    def hides(self, finding: Finding) -> bool:
        is_there = not self.glob or is_excluded(finding.problem.place.file, [self.glob])
        return finding.code == self.code and not finding.is_error and is_there


def read_ignored(texts: Iterable[str]) -> tuple[Ignored, ...]:
    """Each line is a code with a glob after a space or a colon, or else only codes."""
    ignored: list[Ignored] = []
    for line in filter(None, (line.strip() for text in texts for line in text.splitlines())):
        code, *rest = re.split(r"[\s:,]+", line, maxsplit=1)
        if re.fullmatch(r"[A-Z_\s,]*", line):
            ignored += map(Ignored, line.replace(",", " ").split())
        else:
            ignored.append(Ignored(code, "".join(rest)))
    for code, _ in ignored:
        if code not in RULES:
            fix = suggest(code, RULES, "`skillpact explain` lists them all.")
            raise UsageError(f"`ignore` names {show(code)}, which is no code. {fix}")
        if RULES[code].error_from == VERSIONS[0]:
            raise UsageError(f"`ignore` takes warnings only, and {code} is an error.")
    return tuple(ignored)
