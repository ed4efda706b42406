"""What an example can be expected to do again, on another day and another machine."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from skillpact.audit import exemptions
from skillpact.companions.authoring.observe import timestamps
from skillpact.companions.authoring.observe.observation import Observation
from skillpact.environment.paths import spell
from skillpact.environment.secret_mask import SecretMask
from skillpact.sandbox.view import SKILLS
from skillpact.support.posix_paths import is_within
from skillpact.testing.printed_json import ABSENT

_MAX_CHECKS = 5
_LONGEST_TEXT = 80
# Numbers, paths, dates and systems: runs in one minute agree on these, and prove nothing.
_PASSING = re.compile(
    rf"\x1b\[[0-9;]*\w|(?<!\S)\S*[0-9/\\]\S*|TODO\(|[\x00-\x1f\ufffd]|{timestamps.NAMES}"
    r"|\b(?:[Ll]inux|[Dd]ebian|[Uu]buntu)\b"
)


def expectations(observations: Sequence[Observation], secrets: SecretMask) -> dict[str, Any]:
    expect: dict[str, Any] = {"exit_code": observations[0].exit_code}
    if all(
        observation.json is not ABSENT and isinstance(observation.json, dict | list)
        for observation in observations
    ):
        expect["stdout_json"] = list(
            _json_checks([observation.json for observation in observations], secrets)
        )
    elif text := _steady_text([observation.stdout for observation in observations], secrets):
        expect["stdout_contains"] = text
    if files := list(_files(observations))[:_MAX_CHECKS]:
        expect["files"] = files
    return expect


def _json_checks(values: list[Any], secrets: SecretMask) -> Iterator[dict[str, Any]]:
    keys = [
        key
        for key in (values[0] if isinstance(values[0], dict) else ())
        if re.fullmatch(r"[A-Za-z_][A-Za-z_-]*", key)
        and _is_lasting(key, secrets)
        and all(isinstance(value, dict) and key in value for value in values)
    ]
    for key in keys[:_MAX_CHECKS]:
        first = values[0][key]
        is_word = isinstance(first, str) and len(first) <= 20 and _is_lasting(first, secrets)
        is_steady = all(value[key] == first for value in values)
        is_known = is_steady and (is_word or isinstance(first, bool))
        yield {"path": key, "equals": first} if is_known else {"path": key, "exists": True}
    if not keys:
        is_filled = all(value and isinstance(value, list) for value in values)
        yield {"path": "$.0" if is_filled else "$", "exists": True}


def _steady_text(outputs: list[str], secrets: SecretMask) -> str:
    """The first phrase that every run printed."""
    for piece in _PASSING.split(secrets.hide_in(outputs[0]).replace("***", "\n")):
        phrase = piece.strip(" =-_*#:|─═")[:_LONGEST_TEXT].strip()
        is_telling = sum(map(str.isalpha, phrase)) >= 4
        if is_telling and all(phrase in output for output in outputs):
            return phrase
    return ""


def _is_lasting(text: str, secrets: SecretMask) -> bool:
    return text.isprintable() and not _PASSING.search(text) and secrets.hide_in(text) == text


def _files(observations: Sequence[Observation]) -> Iterator[dict[str, Any]]:
    for path in sorted(observations[0].changes, key=lambda path: (path.count("/"), path)):
        made = [
            entry
            for observation in observations
            if (entry := observation.changes.get(path)) and entry.is_file
        ]
        spelt = spell(path, SKILLS)
        is_result = is_within(spelt, "$WORKDIR") and not exemptions.exempts(
            exemptions.CACHES, spelt
        )
        is_named_alike = (
            spelt.isprintable() and "/." not in spelt and timestamps.without_dates(spelt) == spelt
        )
        if len(made) == len(observations) and is_result and is_named_alike:
            check = {"path": spelt.removeprefix("$WORKDIR/")}
            yield {**check, "min_bytes": 1} if all(entry.size for entry in made) else check
