"""Texts that are only partly known before code runs. A mark stands for each unknown part."""

import posixpath
import re

HOLE = "\0"  # anything
ARGUMENT = "\x01"  # something from the command line
DECODED = "\x02"  # what a decoder gave
DOWNLOADED = "\x03"  # what a request gave
ITEM = "\x1f"  # comes before each item of a list, so that adding lists is adding texts
HOME, SKILL_DIR, TEMPORARY = "~", "$SKILL_DIR", f"$TMPDIR/{HOLE}"
LOOPBACK = "localhost"
LONGEST_TEXT = 4000

UNKNOWN_PART = re.compile("[\0-\x03]+")
URL = re.compile(r"(?:https?|wss?|s?ftp|ssh|git|git\+\w+)://", re.IGNORECASE)
_AUTHORITY = re.compile(r"(?:[^/@\s?#]*@)?(\[[0-9a-fA-F:]+\]|[^/:?#\s]*)")
_HOST = re.compile(r"(\*\.)?[a-z0-9][a-z0-9_-]*(\.[a-z0-9_-]+)*|[0-9a-f:]+")
_ROOT = re.compile(rf"/(?=(?:~|\$SKILL_DIR|\$TMPDIR)(?:/|$))|^\./(?=[\0{ARGUMENT}])")
_FOLDER_VARIABLES = {
    **dict.fromkeys(("HOME", "USERPROFILE"), HOME),
    **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), "$TMPDIR"),
    **dict.fromkeys(("PWD", "WORKDIR", "CLAUDE_PROJECT_DIR"), "."),
    "SKILL_DIR": SKILL_DIR,
    "CLAUDE_SKILL_DIR": SKILL_DIR,
    "CLAUDE_PLUGIN_ROOT": "$PLUGIN_ROOT",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_DATA_HOME": "~/.local/share",
}


def is_known(text: str) -> bool:
    return not UNKNOWN_PART.search(text)


def folder_of_variable(name: str) -> str | None:
    return _FOLDER_VARIABLES.get(name)


def host_of(address: str) -> str | None:
    """The host of a URL or of a bare address. None where it is not known."""
    scheme = URL.match(address := address.strip())
    authority = _AUTHORITY.match(address, scheme.end() if scheme else 0)
    host = authority[1].lower().strip("[]") if authority else ""
    # What is appended to a whole name is taken for a path, as in BASE + path.
    host = re.sub(r"(?<=[a-z0-9]{2})[\0-\x03].*(?<![a-z])$", "", host) if "." in host else host
    host = re.sub(r"^.*[\0-\x03][\w-]*\.(?=[\w-]+\.\w)", "*.", host).removesuffix(".")
    if not _HOST.fullmatch(host):
        return None
    return LOOPBACK if re.fullmatch(r"127\.[0-9.]+|0\.0\.0\.0|::1?", host) else host


def plain_path(text: str) -> str:
    """Without `.` and `..`, and without what a later absolute part has replaced."""
    path = _ROOT.split(text)[-1] or "."
    root, slash, rest = path.partition("/")
    if slash and (root.startswith(("$", "~")) or not is_known(root)):  # `..` cannot remove these
        return f"{root}/{posixpath.normpath(rest.lstrip('/'))}".removesuffix("/.")
    return posixpath.normpath(path)


def parent_of(path: str) -> str:
    return path if path in (HOLE, ARGUMENT) else plain_path(f"{path}/..")
