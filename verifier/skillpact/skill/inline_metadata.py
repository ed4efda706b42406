"""The `# /// script` block of PEP 723, in which a Python script lists its packages."""

import tomllib
from typing import NamedTuple

_OPENING, _CLOSING = "# /// script", "# ///"


class InlineMetadata(NamedTuple):
    """One script's block, and the dependencies in it."""

    text: str  # the block, as TOML
    line: int
    dependencies: tuple[str, ...] | None  # None where it has no array of strings


def read_inline_metadata(script: str) -> InlineMetadata | None:
    lines = script.split("\n")
    if _OPENING not in lines:
        return None
    start = end = lines.index(_OPENING)
    for number in range(start + 1, len(lines)):
        if lines[number] != "#" and not lines[number].startswith("# "):
            break
        end = number if lines[number] == _CLOSING else end
    text = "\n".join(line[2:] for line in lines[start + 1 : end])
    try:
        listed = tomllib.loads(text).get("dependencies")
    except (tomllib.TOMLDecodeError, RecursionError):
        listed = None
    if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
        return InlineMetadata(text, start + 1, tuple(listed))
    return InlineMetadata(text, start + 1, None)
