"""Declares what cases were seen to do beyond their contract."""

from collections.abc import Iterable
from typing import Any

from skillpact.skill.contract_writer import declare
from skillpact.support.wording import listing
from skillpact.testing.results import CaseResult


def declare_violations(data: dict[str, Any], cases: Iterable[CaseResult]) -> bool:
    """Returns whether there was any to declare."""
    before = repr(data)
    for case in cases:
        capability = next((c for c in data["capabilities"] if c["id"] == case.capability), None)
        for violation in case.violations:
            if violation.entry:
                declare(data, capability, violation.effect, [violation.entry])
    return repr(data) != before


def credentials_among(cases: Iterable[CaseResult]) -> list[str]:
    violations = (violation for case in cases for violation in case.violations)
    return list(
        dict.fromkeys(v.target for v in violations if "the credential" in v.problem.message)
    )


def credentials_warning(paths: Iterable[str]) -> str:
    touched = listing(paths, limit=50)
    return f"It tried to read credentials: {touched}. Accept that only if it needs them."
