"""Reads how a test run ended from what it printed, for a pipe that hides its exit status."""

import re

from skillpact.companions.comply.timeline import Outcome

# The closing lines of pytest, unittest, Go, Cargo, Jest, Vitest, Mocha, RSpec, Maven, Gradle,
# linters, make, npm and mise.
_FAILED = re.compile(
    r"^(?:--- )?FAIL(?:ED)?\b|\b[1-9]\d* (?:failed|failing|failures?|errors?|issues?)\b"
    r"|test result: FAILED|BUILD FAIL|^make(?:\[\d+\])?: \*\*\*|^npm (?:ERR!|error)|task failed",
    re.MULTILINE,
)
_ALL_PASSED = re.compile(
    r"\b[1-9]\d* (?:passed\b.* in \d|passing\b|examples?, 0 failures)|Tests:? +[1-9]\d* passed"
    r"|^OK\b|BUILD SUCCESS|^(?:\[\S+\] )?0 issues\.|^All checks passed|^Success: no issues",
    re.MULTILINE,
)
# One is printed for each package, so a failure may be among the lines that a filter drops.
_PART_PASSED = re.compile(r"^ok +\t|^PASS$|test result: ok", re.MULTILINE)
_TROUBLE = re.compile(r"(?<!0 )(?<!no )\b(?:fail|error|panic|abort|killed|timed? ?out)", re.I)
_HEAD = re.compile(r"\| *head\b(?: +-n? *(\d{1,9}))?")
_FILTER = re.compile(r"\| *(?:[ef]?grep|rg|sed|awk)\b")
_CLUES = ("fail", "pass", "ok", "err", "issue", "success", "***")  # quicker to seek than patterns
_TAIL_CHARACTERS, _LAST_LINES = 4000, 6


def printed_result(command: str, output: str) -> Outcome:
    """It is unknown unless the output is clear."""
    tail = output[-_TAIL_CHARACTERS:].strip()
    if not any(map(tail.lower().__contains__, _CLUES)):
        return "unknown"
    if _FAILED.search(tail):
        return "failed"
    ending = "\n".join(tail.rsplit("\n", _LAST_LINES)[-_LAST_LINES:])
    is_whole = _is_whole(command, output)
    passed = _ALL_PASSED.search(tail) or (is_whole and _PART_PASSED.search(ending))
    is_clear = passed and passed[0] not in command and not _TROUBLE.search(ending)
    return "ok" if is_clear else "unknown"


def _is_whole(command: str, output: str) -> bool:
    """Whether the filters of the command would have let a failure through."""
    if (head := _HEAD.search(command)) and output.count("\n") + 1 >= int(head[1] or 10):
        return False
    return not _FILTER.search(command) or ("FAIL" in command and "grep -v" not in command)
