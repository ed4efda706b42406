"""The result of `validate`, as JSON and for a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from skillpact.report.json_forms import FINDING, Json
from skillpact.rules.catalogue import Finding
from skillpact.rules.validation import Validation
from skillpact.support.wording import count

if TYPE_CHECKING:
    from skillpact.report.terminal import Terminal


def validate_json(findings: tuple[Finding, ...]) -> Json:
    errors = sum(finding.is_error for finding in findings)
    return {
        "ok": not errors,
        "errors": errors,
        "warnings": len(findings) - errors,
        "findings": [FINDING.write(finding) for finding in findings],
    }


def validation_text(validation: Validation, terminal: "Terminal") -> Iterator[str]:
    for finding in sorted(validation.findings, key=lambda finding: not finding.is_error):
        yield from terminal.problem(
            "error" if finding.is_error else "warning", finding.code, finding.problem
        )
        yield ""
    errors = len(validation.errors)
    warnings = len(validation.findings) - errors
    yield terminal.verdict(not errors, f"{count(errors, 'error')}, {count(warnings, 'warning')}")
