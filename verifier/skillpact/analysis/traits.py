"""What the code of one file shows, whatever its language."""

import re
from typing import NamedTuple

from skillpact.skill.scopes import LOCAL, Effect, is_local

UNKNOWN = "TODO(init)"  # a program or a host that only a run would show
HOLE = "\0"  # in a text, the part that is not known before the code runs

_URL = re.compile(r"(?:https?|wss?|ftp)://(?:[^/@\s]*@)?([A-Za-z0-9.-]+)(?:$|[:/?#\0])")
_ADDRESS_NAME = re.compile(r"url|base|endpoint|api|host", re.IGNORECASE)
_EVERYONES_VARIABLES = re.compile(
    r"HOME|PATH|PWD|OLDPWD|USER|USERNAME|USERPROFILE|LOGNAME|SHELL|TERM|LANG|LC_.*|TZ|TMPDIR|TE?MP"
    r"|XDG_.*|(LOCAL)?APPDATA|NO_COLOR|CI|PYTHON.*|NODE_.*|SKILL_DIR|WORKDIR"
)
# Libraries whose one purpose is to speak to a service.
_SERVICE_OF = {
    "anthropic": "api.anthropic.com",
    "@anthropic-ai/sdk": "api.anthropic.com",
    "openai": "api.openai.com",
    "google.genai": "generativelanguage.googleapis.com",
    "google.generativeai": "generativelanguage.googleapis.com",
    "@google/genai": "generativelanguage.googleapis.com",
    "@google/generative-ai": "generativelanguage.googleapis.com",
    "googleapiclient": "*.googleapis.com",
    "googleapis": "*.googleapis.com",
    "boto3": "*.amazonaws.com",
    "github": "api.github.com",
    "@octokit/rest": "api.github.com",
    "slack_sdk": "slack.com",
    "@slack/web-api": "slack.com",
    "huggingface_hub": UNKNOWN,
    "yt_dlp": UNKNOWN,
}


class Import(NamedTuple):
    ecosystem: str
    module: str
    is_optional: bool = False


class Traits:
    def __init__(self) -> None:
        # Each effect's entries, with the line that first shows each.
        self.uses: dict[Effect, dict[str, int]] = {}
        self.imports: set[Import] = set()
        self.includes: set[str] = set()  # paths, or their ends, of files that become part of it
        self.calls: set[str] = set()  # the same for files that it starts
        self.functions: set[str] = set()  # of a shell, where they look like programs
        self.variables: set[str] = set()
        self.subcommands: dict[str, str] = {}  # each with its summary
        self.mcp_tools: dict[str, str] = {}
        self.summary = ""
        self.has_help = False
        self.is_understood = True
        self.is_program: bool | None = None  # None: it is one, unless another file includes it
        self._addresses: dict[str, int] = {}

    def use(self, effect: Effect, entry: str, line: int) -> None:
        self.uses.setdefault(effect, {}).setdefault(entry, line)

    def read(self, line: int) -> None:
        self.use("read", "$INPUT", line)

    def write(self, line: int) -> None:
        self.use("write", "$OUTPUT", line)

    def reach(self, url: str, line: int) -> None:
        self.use("network", host_of(url) or UNKNOWN, line)

    def note_constant(self, name: str, text: str, line: int) -> None:
        if _ADDRESS_NAME.search(name) and (host := host_of(text)):
            self._addresses.setdefault(host, line)

    def note_import(self, wanted: Import, line: int) -> None:
        self.imports.add(wanted)
        for library, host in _SERVICE_OF.items():
            if f"{wanted.module}.".startswith(f"{library}."):
                self.use("network", host, line)

    def note_variable(self, name: str) -> None:
        if re.fullmatch(r"[A-Z][A-Z0-9_]+", name) and not _EVERYONES_VARIABLES.fullmatch(name):
            self.variables.add(name)

    def conclude(self) -> "Traits":
        """A request whose address cannot be followed probably goes to one that the file names."""
        hosts = self.uses.get("network", {})
        if UNKNOWN in hosts and self._addresses:
            del hosts[UNKNOWN]
            hosts.update(self._addresses)
        return self


def host_of(url: str) -> str | None:
    found = _URL.match(url)
    if not found or found[1].endswith((".", "-")) or found[1].startswith("."):
        return None
    return LOCAL if is_local(found[1]) else found[1].lower()


def first_sentence(text: str) -> str:
    paragraph = " ".join(text.strip().split("\n\n")[0].split())
    return re.split(r"(?<=[.!?]) ", paragraph)[0]
