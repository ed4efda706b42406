"""A plain timeline, which a person writes or makes from a log of commands."""

import re
from collections.abc import Iterable

from skillpact.companions.comply.timeline import Kind, Outcome
from skillpact.companions.comply.traces.recorder import Recorder, by_exit_code
from skillpact.companions.comply.traces.tools import new_call

_ENTRY = re.compile(r"(\$|(?:user|agent|plan|read|write|fetch|skill):)\s+(\S.*)")
_ENDING = re.compile(r"(?<=\s)#\s*(ok|failed|refused|exit -?\d+)$")
_KINDS: dict[str, Kind] = {"read": "read", "write": "write", "fetch": "fetch", "skill": "skill"}
_OUTCOMES: dict[str, Outcome] = {"ok": "ok", "failed": "failed", "refused": "refused"}


def read_plain(lines: Iterable[str], to: Recorder) -> bool:
    """Returns whether any line is an entry. Others are damage, as one may be a mistyped call."""
    has_entry = False
    for line in map(str.strip, lines):
        if entry := _ENTRY.fullmatch(line):
            has_entry = True
            _read_entry(entry[1].rstrip(":"), entry[2], to)
        elif line and not line.startswith("#"):
            to.rows.note_damage("a line is no entry of a plain timeline")
    if has_entry and not to.actions:
        to.stop("it holds nothing that was carried out")
    return has_entry


def _read_entry(key: str, text: str, to: Recorder) -> None:
    if key == "user":
        to.prompt(text)
    elif key == "agent":
        to.says(f"{text}\n", continues=True)
    elif key != "plan":
        ending = _ENDING.search(text)
        subject = text[: ending.start()].rstrip() if ending else text
        said = ending[1] if ending else "ok" if key in _KINDS else ""
        action = to.call(None, new_call(key, _KINDS.get(key, "shell"), subject, (), to.cwd))
        to.end(action, _OUTCOMES.get(said) or by_exit_code(said.removeprefix("exit ")))
