"""Runs a case a second time, to see whether it writes the same bytes."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from skillpact.environment.workspace import Workspace
from skillpact.sandbox.command import Outcome
from skillpact.skill.contract import Case
from skillpact.skill.source import Problem
from skillpact.support.hashing import digest
from skillpact.support.wording import listing
from skillpact.testing.context import TestEnvironment
from skillpact.testing.expectations import locate_expected_file


def check_idempotency(
    environment: TestEnvironment,
    case: Case,
    workspace: Workspace,
    run_again: Callable[[], Outcome],
    *,
    has_passed: bool,
) -> tuple[list[Problem], dict[str, Any]]:
    """The failures, and the details for the report."""
    if not (mode := _mode(environment, case)):
        return [], {}
    is_enforced = mode == "bit_exact"
    first = _digests(environment, case, workspace) if has_passed and not case.uses_network else {}
    report: dict[str, Any] = {
        "mode": mode,
        "enforced": is_enforced,
        "compared": [*first],
        "differs": [],
    }
    if not first:
        why = "the case lists no output file" if has_passed else "the first run failed"
        report["skipped"] = "a network case is not repeated" if case.uses_network else why
        return [], {"idempotency": report}
    for file, _ in first.values():
        with suppress(FileNotFoundError, PermissionError):  # listed twice, or locked by the case
            os.unlink(file)
    workspace.rescan()
    with closing(run_again()) as again:
        second = _digests(environment, case, workspace)
    report["differs"] = [
        path for path, (_, digest) in first.items() if second.get(path, ("", ""))[1] != digest
    ]
    faults = [f"{path} {'differs' if path in second else 'is gone'}" for path in report["differs"]]
    if again.exit_code != case.expect.exit_code:
        report["rerun_exit_code"] = again.exit_code
        faults.append(again.failure or f"the exit code is {again.exit_code}")
    message = f"IDEMPOTENCY_DIFFERS: on a second run, {listing(faults)}."
    fix = 'Take times and chance out of the output, or declare "content_equivalent".'
    if "rerun_exit_code" in report:
        fix = "Make it work in a folder that holds the rest of its earlier run."
    failures = (
        [environment.contract.problem((*case.at, "id"), message, fix)]
        if faults and is_enforced
        else []
    )
    return failures, {"idempotency": report}


def _mode(environment: TestEnvironment, case: Case) -> str | None:
    if not (capability := environment.contract.capability_of(case)):
        return None
    declared = capability.runtime.idempotency
    if declared == "bit_exact":
        return declared
    is_asked = environment.options.check_idempotent and capability.is_idempotent
    return "idempotent" if is_asked and declared is None else None


def _digests(
    environment: TestEnvironment, case: Case, workspace: Workspace
) -> dict[str, tuple[str, str]]:
    """Each expected regular file of the workspace, with its place on the host and its digest."""
    found = {}
    for check in case.expect.files:
        path = locate_expected_file(environment, check, workspace).path
        if check.exists and (entry := workspace.listing.get(path)) and entry.is_file:
            with suppress(PermissionError):
                file = workspace.host_path(path)
                found[check.path] = file, digest(file)
    return found
