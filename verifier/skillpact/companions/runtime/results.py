"""From how a tool's process ended to its result, or to the reason that there is none."""

import json
import re
from typing import Any, NamedTuple

from skillpact.companions.runtime.errors import Code, SkillError, forbidden
from skillpact.companions.runtime.tools import Tool
from skillpact.environment.secret_mask import SecretMask
from skillpact.sandbox.command import Outcome
from skillpact.skill.strict_json import depth_exceeds
from skillpact.skill.user_schema import mismatches
from skillpact.testing.printed_json import DECODER, MAX_DEPTH

_MAX_STDERR = 2**16
_MAX_MESSAGE = 4000
_CRASH = re.compile(r"^(Traceback \(most recent call last\):|Node\.js v\d)", re.MULTILINE)


class Result(NamedTuple):
    """What a successful call returned and printed."""

    value: Any  # the JSON that a manifest's tool printed, or the text that a command did
    stdout: bytes
    stderr: str
    exit_code: int = 0  # or another that the contract's cases expect
    notes: tuple[str, ...] = ()  # ours, on what the tool was not shown or what did not arrive


def require_end(tool: Tool, outcome: Outcome, secrets: SecretMask) -> None:
    """Raises unless the process came to its own end, and asked for no host that it must not."""
    for host, reason in outcome.hosts_refused.items():
        raise forbidden(secrets.hide_in(f"{tool.name} asked for the host {host}, but {reason}."))
    if outcome.exit_code is not None:
        return
    code: Code = "SKILL_EXECUTION_ERROR" if outcome.was_stopped else "SKILL_ENGINE_UNAVAILABLE"
    if outcome.stdout.size > tool.limits.output_bytes:
        code = "SKILL_OUTPUT_LIMIT"
    elif outcome.timed_out:
        code = "SKILL_TIMEOUT"
    raise SkillError(code, f"{tool.name}: {outcome.failure}.")


def result_of(tool: Tool, outcome: Outcome, secrets: SecretMask, *, was_shown: bool) -> Result:
    """Raises if the tool failed. With `was_shown`, the caller has seen all that it printed."""
    exit_code, stdout = outcome.exit_code or 0, b"" if was_shown else outcome.stdout.raw()
    stderr = secrets.tail(outcome.stderr, _MAX_STDERR)
    # A crash ends with 1, as does many a tool's verdict.
    if exit_code not in tool.expected_exit_codes or (exit_code and _CRASH.search(stderr)):
        said = stderr[-_MAX_MESSAGE:].strip() or (
            "see its stdout" if stdout else "it printed nothing"
        )
        message = (
            f"{tool.name} ended with the exit code {exit_code}{'.' if was_shown else f': {said}'}"
        )
        text = secrets.hide_in(stdout.decode(errors="surrogateescape"))
        stdout = text.encode(errors="surrogateescape")
        raise SkillError("SKILL_EXECUTION_ERROR", message, stdout=stdout, exit_code=exit_code)
    value = _json_of(tool, stdout) if tool.manifest else stdout.decode(errors="replace")
    return Result(value, stdout, stderr, exit_code)


def _json_of(tool: Tool, stdout: bytes) -> Any:
    try:
        if not stdout.endswith(b"\n"):
            raise ValueError("it does not end in a newline" if stdout else "it is empty")
        value = DECODER.decode(stdout.decode())
        if depth_exceeds(value, MAX_DEPTH):
            raise ValueError(f"it is nested deeper than {MAX_DEPTH} levels")
        json.dumps(
            value, allow_nan=False, ensure_ascii=False
        ).encode()  # 1e999, or half a character
        if faults := mismatches(tool.output_schema or {}, value, len(stdout)):
            raise ValueError("; ".join(faults))
    except (ValueError, RecursionError) as error:
        message = f"The output of {tool.name} is not one fitting JSON value: {error}."
        raise SkillError("SKILL_OUTPUT_INVALID", message) from None
    return value
