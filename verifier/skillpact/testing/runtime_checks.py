"""Holds what a case printed against `x.runtime`: its progress events and its error code."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from skillpact.sandbox.command import Outcome
from skillpact.sandbox.output import Output
from skillpact.skill.contract import Case, Contract, Progress, Runtime
from skillpact.skill.source import Problem
from skillpact.support.wording import choices, show, suggest
from skillpact.testing import printed_json
from skillpact.testing.printed_json import ABSENT, is_number

_MAX_BAD_EVENTS = 10


def check_runtime(
    contract: Contract, case: Case, outcome: Outcome
) -> tuple[list[Problem], dict[str, Any]]:
    """The failures, and the details for the report."""
    capability = contract.capability_of(case)
    runtime = capability.runtime if capability else contract.runtime
    failures: list[tuple[str, str]] = []
    details: dict[str, Any] = {}
    if progress := runtime.progress:
        output = outcome.stdout if progress.stream == "stdout" else outcome.stderr
        details["progress_events"], faults = _check_progress(progress, output)
        failures += [(f"PROGRESS_EVENT: {fault}.", "") for fault in faults]
        if "progress" in case.tags and not details["progress_events"]:
            message = f"PROGRESS_MISSING: {progress.stream} holds no progress event."
            failures.append(
                (message, 'Pass the progress flag in "run", or remove the tag "progress".')
            )
    if runtime.error_classes and (code := _error_code(runtime, outcome.stdout)) is not None:
        details |= {"error_code": code, "error_class": runtime.error_classes.get(code)}
        if code not in runtime.error_classes:
            fix = suggest(code, runtime.error_classes, "Add it to x.runtime.errors.classes.")
            failures.append((f"ERROR_UNCLASSIFIED: the error code {show(code)} has no class.", fix))
    return [contract.problem((*case.at, "id"), *failure) for failure in failures], details


def _check_progress(progress: Progress, output: Output) -> tuple[int, list[str]]:
    events, latest = 0, 0.0
    faults: list[str] = []
    for event in _progress_events(output):
        events += 1
        fault, percent = _malformation(event, progress), event.get("percent")
        if not fault and percent is not None:
            fault = f"percent fell from {latest:g} to {percent:g}" if percent < latest else None
            latest = percent
        if fault and len(faults) < _MAX_BAD_EVENTS:
            faults.append(f"in event {events}, {fault}")
    return events, faults


def _progress_events(output: Output) -> Iterator[dict[str, Any]]:
    for line in map(str.strip, output.lines()):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                if printed_json.is_progress_event(value := printed_json.DECODER.decode(line)):
                    yield value


def _malformation(event: dict[str, Any], progress: Progress) -> str | None:
    step = event.get("step")
    if not isinstance(step, str) or not step:
        return '"step" is not a non-empty string'
    for key, highest, words in (("percent", 100, "0 to 100"), ("eta_s", float("inf"), "0 or more")):
        value = event.get(key, ABSENT)
        if value is not None and not (is_number(value) and 0 <= value <= highest):
            return (
                f'"{key}" is {"missing" if value is ABSENT else show(value)}, not {words} or null'
            )
    if progress.steps and step not in progress.steps:
        return f"the step {show(step)} is not {choices(progress.steps)}"
    return None


def _error_code(runtime: Runtime, stdout: Output) -> str | None:
    for mode in ("strict", "last"):
        with suppress(printed_json.NotJson):
            value = printed_json.parse(stdout, mode)
            for key in runtime.code_path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            return value if isinstance(value, str) else None
    return None
