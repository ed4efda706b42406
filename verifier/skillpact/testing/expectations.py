"""Holds how a case ended against its `expect`. Each failure says what was wanted and what came."""

import os
import posixpath
from collections.abc import Iterator
from typing import Any

from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.environment.workspace import Entry, Workspace
from skillpact.sandbox.command import Outcome
from skillpact.sandbox.view import WORKDIR, Resolved, resolve
from skillpact.skill.contract import Case, Contract, FileCheck, JsonCheck
from skillpact.skill.source import Problem
from skillpact.skill.strict_json import Pointer
from skillpact.skill.user_schema import mismatches
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import count, show, suggest
from skillpact.testing import printed_json
from skillpact.testing.printed_json import ABSENT

_COMMAND_NOT_FOUND = 127  # a shell's exit code
_NOT_FOUND_FIX = (
    "A program was not found. Install it, and name it in permissions.exec.scope: outside the "
    "system's folders, the tests see only the programs that the contract names."
)
_Failure = tuple[Pointer, str, str]


def check_expectations(
    environment: SkillEnvironment, case: Case, outcome: Outcome, workspace: Workspace
) -> list[Problem]:
    if outcome.exit_code is None:
        key, fix = (
            ("timeout_s", 'Raise "timeout_s" if it needs longer.')
            if outcome.timed_out
            else ("run", "")
        )
        return [environment.contract.problem((*case.at, key), f"{outcome.failure}.", fix)]
    failures = (
        *_check_streams(case, outcome),
        *_check_json(environment.contract, case, outcome),
        *(f for check in case.expect.files for f in _check_file(environment, check, workspace)),
    )
    return [environment.contract.problem(*failure) for failure in failures]


def locate_expected_file(
    environment: SkillEnvironment, check: FileCheck, workspace: Workspace
) -> Resolved:
    def read_link(path: str) -> str | None:
        is_own_file = is_within(path, environment.skill_dir) and not environment.is_skill_writable
        return environment.view.read_link(path) if is_own_file else workspace.links.get(path)

    return resolve(posixpath.join(WORKDIR, environment.substitute(check.path)), read_link)


def _check_streams(case: Case, outcome: Outcome) -> Iterator[_Failure]:
    expect = case.expect
    if outcome.exit_code != expect.exit_code:
        message = f"exit code: expected {expect.exit_code}, got {outcome.exit_code}."
        fix = _NOT_FOUND_FIX if outcome.exit_code == _COMMAND_NOT_FOUND else ""
        yield (*expect.at, "exit_code"), message, fix
    for name, output, wanted in (
        ("stdout", outcome.stdout, expect.stdout_contains),
        ("stderr", outcome.stderr, expect.stderr_contains),
    ):
        if not output.contains(wanted):
            got = "it is empty" if not output.size else "it does not"
            message = f"{name}: expected it to contain {show(wanted, 300)}, but {got}."
            yield (*expect.at, f"{name}_contains"), message, ""


def _check_json(contract: Contract, case: Case, outcome: Outcome) -> Iterator[_Failure]:
    expect, capability = case.expect, contract.capability_of(case)
    schemas = {}
    if expect.validate_outputs:
        if capability and capability.outputs is not None:
            schemas["validate_outputs"] = capability.outputs
        else:
            message = 'validate_outputs: the case has no capability with "outputs" to check.'
            yield (*expect.at, "validate_outputs"), message, "Add that schema, or remove this key."
    if expect.json_schema is not None:
        schemas["stdout_json_schema"] = expect.json_schema
    if not schemas and not expect.json_checks:
        return
    try:
        value = printed_json.parse(outcome.stdout, expect.json_mode)
    except printed_json.NotJson as error:
        yield (
            expect.at,
            f"stdout is not JSON: {error}.",
            "Print one JSON value, and logs on stderr.",
        )
        return
    for key, schema in schemas.items():
        for mismatch in mismatches(schema, value, outcome.stdout.size):
            yield (*expect.at, key), f"{key}: {mismatch}.", ""
    for check in expect.json_checks:
        yield from _check_json_path(check, value)


def _check_json_path(check: JsonCheck, document: Any) -> Iterator[_Failure]:
    value, subject = printed_json.follow(document, check.path), f"stdout_json {check.path}"
    if value is ABSENT:
        if check.exists:
            above, _, key = check.path.rpartition(".")
            siblings = printed_json.follow(document, above)
            fix = suggest(key, list(siblings)[:1000], "") if isinstance(siblings, dict) else ""
            yield (*check.at, "path"), f"{subject}: expected a value, but it is missing.", fix
        return
    if not check.exists:
        yield (*check.at, "exists"), f"{subject}: expected no value, got {show(value)}.", ""
    if check.equals and not printed_json.are_equal(value, check.equals[0]):
        message = f"{subject}: expected {show(check.equals[0])}, got {show(value)}."
        yield (*check.at, "equals"), message, ""
    for key, bound, words in (
        ("min", check.minimum, "at least"),
        ("max", check.maximum, "at most"),
    ):
        is_number = printed_json.is_number(value)
        if bound is not None and not (
            is_number and (value >= bound if key == "min" else value <= bound)
        ):
            got = show(value) if is_number else f"{show(value)}, which is not a number"
            yield (*check.at, key), f"{subject}: expected {words} {show(bound)}, got {got}.", ""


def _check_file(
    environment: SkillEnvironment, check: FileCheck, workspace: Workspace
) -> Iterator[_Failure]:
    path, subject = locate_expected_file(environment, check, workspace).path, f"file {check.path}"
    at = (*check.at, "path")
    if not is_within(path, WORKDIR) and not is_within(path, environment.skill_dir):
        yield at, f"{subject}: it leads outside $WORKDIR.", "Expect only files in the work folder."
        return
    entry = workspace.listing.get(path) or _own_file(environment, path)
    if check.exists != (entry is not None):
        wanted = (
            "expected it, but it is missing" if check.exists else "expected none, but it exists"
        )
        beside = (
            p.rpartition("/")[2]
            for p in workspace.listing
            if os.path.dirname(p) == os.path.dirname(path)
        )
        yield (
            at,
            f"{subject}: {wanted}.",
            suggest(os.path.basename(path), beside, "") if check.exists else "",
        )
    elif entry and check.min_bytes and (size := _size(path, entry, workspace)) < check.min_bytes:
        message = f"{subject}: expected at least {count(check.min_bytes, 'byte')}, got {size:,}."
        yield (*check.at, "min_bytes"), message, ""


def _size(path: str, entry: Entry, workspace: Workspace) -> int:
    """A folder is as large as what it holds."""
    inside = (
        (e for p, e in workspace.listing.items() if is_within(p, path)) if entry.is_folder else ()
    )
    return entry.size + sum(each.size for each in inside)


def _own_file(environment: SkillEnvironment, path: str) -> Entry | None:
    if environment.is_skill_writable or not is_within(path, environment.skill_dir):
        return None
    try:
        status = os.lstat(environment.view.host_path(path) or "")
    except (OSError, ValueError):
        return None
    return Entry(status.st_mode, status.st_size)
