"""Declares what cases were seen to do beyond their contract."""

from collections.abc import Iterable
from typing import Any

from skillpact.conformance.results import CaseResult
from skillpact.skill.contract_writer import declare


def declare_violations(data: dict[str, Any], cases: Iterable[CaseResult]) -> bool:
    """Returns whether there was any to declare."""
    before = repr(data)
    for case in cases:
        capability = next((c for c in data["capabilities"] if c["id"] == case.capability), None)
        for violation in case.violations:
            if violation.entry != "HOST":  # a look-up whose name the trace does not show
                declare(data, capability, violation.effect, [violation.entry])
    return repr(data) != before
