"""Turns what uv or npm said into the package that is at fault, the reason and the fix."""

import re
from collections.abc import Sequence

from skillpact.environment.packages.model import InstallFailure, WantedPackage
from skillpact.support.wording import clip

BY_HAND = "install it in a step before the check, if you trust it"

# The first pattern that is found in what was said decides.
_FIXES = (
    (
        r"\b(401|403|E401|E403)\b",
        "Give the index your login, in the settings of uv, pip or npm. "
        "A fork's pull request gets only the public indexes.",
    ),
    (
        r"(?i)hash mismatch|EINTEGRITY",
        "The index has another file than the one that was locked. Find out why, then lock again.",
    ),
    (
        r"Failed to (fetch|download)|\bE(CONN\w+|TIMEDOUT|AI_AGAIN|NOTFOUND|5\d\d)\b|certificate",
        "The index did not answer. Try again, or correct its address in the settings of uv, pip "
        "or npm.",
    ),
    (
        r"(?i)(requires|depends on) Python|does not satisfy Python|matching Python",
        "Put a Python that fits first on PATH. The Action takes `python-version`.",
    ),
    (
        r"no usable wheels|no wheels|source is disabled",
        "Only wheels are installed, since a build runs the package's code. Choose a version that "
        "has one. Or, if you trust it, run `pip wheel` before the check and name that folder in "
        "UV_FIND_LINKS.",
    ),
    (
        r"no versions? of|only .* (is|are) available|was not found|\b(E404|ETARGET)\b",
        "Correct the name or the version, or set up the index that has it.",
    ),
    (r"unsatisfiable|ERESOLVE", "Make the versions that the skill asks for agree."),
)
_NOISE = re.compile(
    r"^\s*(npm (error|ERR!)|error:|cause:)|^(hint:|warning:|npm (warn|notice)).*"
    r"|(A complete log|Log files were|You can rerun|No solution found when).*|, we can conclude.*",
    re.MULTILINE,
)


def explain(said: str, packages: Sequence[WantedPackage]) -> InstallFailure:
    lines = (line.strip(" .") for line in _NOISE.sub("", said).splitlines())
    reason = clip("; ".join(dict.fromkeys(filter(None, lines))), 300) or "the installer failed"
    fixes = (fix for pattern, fix in _FIXES if re.search(pattern, " ".join(said.split())))
    fix = next(fixes, f"Correct that, or {BY_HAND}.")
    return InstallFailure(f"it cannot be installed ({reason})", fix, _first_named(said, packages))


def _first_named(said: str, packages: Sequence[WantedPackage]) -> WantedPackage | None:
    words = re.findall(r"@[\w.-]+/[\w.-]+|[\w.-]+", _plain(said).replace("%2f", "/"))
    by_name = {_plain(each.name): each for each in reversed(packages)}
    return next(filter(None, (by_name.get(word.rstrip("-")) for word in words)), None)


def _plain(text: str) -> str:
    return re.sub(r"[_.]", "-", text.lower())
