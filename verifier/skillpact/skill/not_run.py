"""`x.skillpact.not_run`: the files of a skill that are templates or samples."""

from collections.abc import Iterator
from typing import NamedTuple

from skillpact.skill import skill_md
from skillpact.skill.contract import Contract
from skillpact.skill.globs import glob
from skillpact.skill.strict_json import Pointer

_AT = ("x", "skillpact", "not_run")


class NotRun(NamedTuple):
    """One mark. Without a `path` it is malformed, and marks nothing."""

    at: Pointer
    path: str = ""

    def covers(self, file: str) -> bool:
        """Nothing covers SKILL.md, which an agent always follows."""
        is_matched = bool(self.path) and glob(f"{self.path.rstrip('/')}/**").matches(file)
        return is_matched and file != skill_md.FILE_NAME


def not_run_marks(contract: Contract) -> Iterator[NotRun]:
    try:
        listed = contract.document.value(_AT)
    except (LookupError, TypeError):
        return
    if not isinstance(listed, list):
        yield NotRun(_AT)
        return
    for index, each in enumerate(listed):
        texts = [each.get(key) if isinstance(each, dict) else None for key in ("path", "why")]
        is_whole = all(isinstance(text, str) and text.strip() for text in texts)
        yield NotRun((*_AT, index), each["path"] if is_whole else "")
