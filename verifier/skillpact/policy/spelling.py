"""Takes entries apart into the few forms that targets know.

Each function gives what is exactly the entry, or else nothing; and for an ask or a deny, what is at
least as wide as the entry.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from skillpact.skill.scopes import LOCAL, has_traversal

# All of @local that a list of exact hosts can hold, and globs for its IPv4 ranges.
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
LOCAL_GLOBS = (
    "localhost",
    "[::1]",
    "127.*.*.*",
    "10.*.*.*",
    *(f"172.{number}.*.*" for number in range(16, 32)),
    "192.168.*.*",
    "169.254.*.*",
)

_MORE_LAUNCHERS = "fish ksh pwsh php lua awk make su doas ssh pip docker gtimeout"
_HOST = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
_PROGRAM = r"A-Za-z0-9_.+@/-"
_ODD_IN_A_PATH = r"[^\w.*?/@%=~+ -]|(?<![^/]) | (?![^/])"  # some target gives it a meaning


class Anchor(Enum):
    """The folder that a path entry starts from."""

    PROJECT = auto()
    HOME = auto()
    ROOT = auto()
    ANYWHERE = auto()  # the entry starts with **
    UNKNOWN = auto()  # a variable that has a value only when the skill runs


class Location(NamedTuple):
    """A path entry, as its anchor and the rest."""

    anchor: Anchor
    rest: str  # below the anchor; empty for the anchor itself
    is_exact: bool = True  # otherwise wildcards stand for odd characters


@lru_cache(maxsize=2**14)
def locate(entry: str) -> Location:
    first, _, rest = entry.partition("/")
    anchors = {"$WORKDIR": Anchor.PROJECT, "~": Anchor.HOME, "$HOME": Anchor.HOME, "": Anchor.ROOT}
    if has_traversal(entry) or "$" in rest:
        return Location(Anchor.UNKNOWN, "", is_exact=False)
    if first in anchors:
        anchor = anchors[first]
    elif first.startswith("~") or "$" in first or ":" in first:
        anchor = Anchor.UNKNOWN
    else:
        anchor, rest = Anchor.ANYWHERE if first == "**" else Anchor.PROJECT, entry
    plain = re.sub(_ODD_IN_A_PATH, "\0", rest)
    segments = (s if s == "**" else re.sub(r"[*\0]+", "*", s) for s in plain.split("/"))
    return Location(anchor, "/".join(segments), is_exact=plain == rest and "\0" not in rest)


def wider_path(entry: str) -> Location:
    """For an ask or a deny: a name below a variable may be in any folder."""
    found = locate(entry)
    if found.anchor is Anchor.UNKNOWN and entry.startswith("$") and has_a_name(entry):
        return Location(Anchor.ANYWHERE, f"**/{found.rest.removeprefix('**/')}", is_exact=False)
    return found


def has_a_name(entry: str) -> bool:
    """Whether a path entry picks files by name, as `**/.env` does and `~/**` or `$INPUT` do not."""
    return bool(locate(entry).rest.strip("*?/"))


def exact_hosts(entry: str) -> tuple[str, ...]:
    """An entry as host names, and names that start with `*.` for all their subdomains."""
    host = entry.lower().removesuffix(".")
    if re.fullmatch(r"\[?[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*\]?", host):
        return (f"[{host.strip('[]')}]",)
    found = re.fullmatch(rf"(\*\*?\.)?({_HOST})", host)
    if not found or (found[1] and found[2][-1].isdigit()):  # `*.1` would be addresses
        return ()
    name = found[2]
    return {None: (name,), "*.": (f"*.{name}",), "**.": (name, f"*.{name}")}[found[1]]


def allowed_hosts(entry: str) -> tuple[str, ...]:
    return LOOPBACK if entry == LOCAL else exact_hosts(entry)


def wider_hosts(entry: str) -> tuple[str, ...]:
    """Nothing, where only a rule on every host would do."""
    domain = re.search(rf"\.({_HOST})$", entry.lower().removesuffix("."))
    return exact_hosts(entry) or (exact_hosts(f"*.{domain[1]}") if domain else ())


def is_plain_program(entry: str) -> bool:
    return bool(re.fullmatch(f"[{_PROGRAM}]+", entry))


def runs_any_program(entry: str) -> bool:
    """Whether to allow this program with any arguments is to allow every other one."""
    from skillpact.analysis.shell import launchers

    name = launchers.program_name(entry).rstrip("0123456789.") or entry
    return name in launchers.NAMES or name in _MORE_LAUNCHERS.split()


def wider_program(entry: str) -> str | None:
    """A glob for the command's first word, whose `*` also spans folders."""
    if entry.startswith("$") and "/" in entry:  # it can be called by many paths
        entry = f"*{entry.rpartition('/')[2]}"
    pattern = re.sub(rf"(\$\w+|[^{_PROGRAM}])+", "*", entry)
    return pattern if pattern.strip("*/") else None
