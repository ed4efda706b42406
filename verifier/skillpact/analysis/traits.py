"""Collects what one file shows, whatever its language."""

import re
from functools import cached_property
from typing import Literal, NamedTuple

from skillpact.analysis import sensitive
from skillpact.analysis.found import Found, FoundKind, Listed, Origin
from skillpact.analysis.marks import (
    ARGUMENT,
    DECODED,
    DOWNLOADED,
    SKILL_DIR,
    UNKNOWN_PART,
    URL,
    host_of,
    is_known,
    plain_path,
)
from skillpact.skill.source import Source

Language = Literal["python", "shell", "node"]

_ADDRESS_NAME = re.compile(r"url|base|endpoint|api|host|server|webhook", re.IGNORECASE)
_EVERYONES_VARIABLES = re.compile(
    r"HOME|PATH|PWD|OLDPWD|USER|USERNAME|USERPROFILE|LOGNAME|SHELL|TERM|LANG|LC_.*|TZ|TMPDIR|TE?MP"
    r"|XDG_.*|(LOCAL)?APPDATA|NO_COLOR|CI|PYTHON.*|NODE_.*|SKILL_DIR|WORKDIR|ARGUMENTS|PLUGIN_ROOT"
    r"|BASH.*|E?UID|IFS|LINENO|OPT(ARG|IND)|OSTYPE|PIPESTATUS|PPID|RANDOM|REPLY|SECONDS|FUNCNAME"
)
_SCRATCH = re.compile(r"(\$TMPDIR|/tmp|/var/tmp|/private/tmp|/dev|/proc/self)(/|$)|-$|:memory:$")
_SAMPLE_HOST = re.compile(r"(.+\.)?example\.(com|org|net)")
# Libraries whose one purpose is to speak to a service. None: which host is not known.
_SERVICE_OF = {
    **dict.fromkeys(("anthropic", "@anthropic-ai/sdk"), "api.anthropic.com"),
    **dict.fromkeys(
        ("google.genai", "google.generativeai", "@google/genai", "@google/generative-ai"),
        "generativelanguage.googleapis.com",
    ),
    **dict.fromkeys(("googleapiclient", "googleapis"), "*.googleapis.com"),
    **dict.fromkeys(("github", "@octokit/rest"), "api.github.com"),
    **dict.fromkeys(("slack_sdk", "@slack/web-api"), "slack.com"),
    **dict.fromkeys(("huggingface_hub", "yt_dlp", "paramiko", "Bio.Entrez", "yfinance"), None),
    "openai": "api.openai.com",
    "boto3": "*.amazonaws.com",
}


class Import(NamedTuple):
    """A module that code imports by name."""

    ecosystem: str
    module: str
    is_optional: bool = False


class InnerCode(NamedTuple):
    """Code that a file holds as text, such as the argument of `python3 -c`."""

    language: Language
    text: str
    line: int
    is_unasked: bool
    origin: Origin


class Traits:
    """The readers call one method for each thing that they see. Texts may hold marks."""

    def __init__(self, source: Source, path: str, origin: Origin = "code") -> None:
        self.source, self.path, self.origin = source, path, origin
        self.imports: dict[Import, int] = {}  # each with its first line
        self.includes: set[str] = set()  # paths, or their ends, of files that become part of it
        self.calls: dict[str, Language | None] = {}  # the same for files that it starts
        self.settings_files: set[str] = set()  # that a plugin's manifest names
        self.inner_code: list[InnerCode] = []  # still to be read
        self.addresses: dict[str, int] = {}  # hosts in constants that are named for addresses
        self.is_unasked = False  # while a hook's command is read
        self.is_doubtful = False  # while text is read that may be no command at all
        self.fixed_line: int | None = None  # while inner code is read
        self.skips_unknown = False  # while a function is read that its callers say more about
        self.line_in_function: int | None = None  # while it is read for one of its callers
        # What a person can ask of it, for drafts.
        self.subcommands: dict[str, str] = {}  # each with its summary
        self.mcp_tools: dict[str, str] = {}
        self.console_scripts: dict[str, str] = {}  # each with the file that holds its code
        self.header_packages: list[Listed] = []  # of PEP 723
        self.version: object = None
        self.summary = ""
        self.has_help = False
        self.is_program: bool | None = None  # None: it is one, unless another file includes it
        self._found: dict[tuple[object, ...], Found] = {}
        self._last_request: tuple[object, ...] | None = None

    @property
    def found(self) -> list[Found]:
        return list(self._found.values())

    @property
    def uses(self) -> dict[FoundKind, list[str]]:
        """The targets that are known, by kind."""
        uses: dict[FoundKind, list[str]] = {}
        for each in self._found.values():
            uses.setdefault(each.kind, []).extend([each.target] if each.target else [])
        return uses

    @cached_property
    def _changes_folder(self) -> bool:
        return bool(re.search(r"\b(cd|pushd|chdir)\b", self.source.text))

    @property
    def is_prose(self) -> bool:
        """Instructions hold samples and placeholders, where code and hooks mean each word."""
        return self.origin == "instructions" and not self.is_unasked

    def add(self, kind: FoundKind, target: str | None, line: int, **more: object) -> None:
        """Keeps a known target's first and surest line, and every line of an unknown one."""
        if target is None and self.skips_unknown:
            return
        line = self._line_that_names(target, line)
        is_certain = bool(more.pop("is_certain", True)) and not self.is_doubtful
        own_line = line if target is None or kind in ("hook", "opaque") else 0
        key = (kind, target, own_line, self.is_unasked, more.get("identity"), more.get("package"))
        if kind == "network":
            self._last_request = key
        if (old := self._found.get(key)) and (old.is_certain or not is_certain):
            return
        place = self.source.place_in_line(line, (target or "").removeprefix("~/"))
        found = Found(kind, target, self.origin, place, "", is_certain, False, self.is_unasked)
        self._found[key] = found._replace(path=self.path, **more)  # type: ignore[arg-type]

    def _line_that_names(self, text: str | None, line: int) -> int:
        """A function's caller only where that says it, and otherwise the function's own line."""
        if self.line_in_function and not (text and text in self.source.line(line)):
            line = self.line_in_function
        return self.fixed_line or line

    def opaque(self, why: str, line: int = 1) -> None:
        """For one line of the file."""
        text = self.source.line(self._line_that_names(None, line)).strip()
        self.add("opaque", self.path, line, detail=why, identity=f"{why}: {text}")

    def opaque_file(self, why: str) -> None:
        self.add("opaque", self.path, 1, detail=why)

    def reach(self, address: str, line: int, *, is_certain: bool = True) -> None:
        if address.startswith(("file:", "data:", "about:")):
            return
        host = host_of(address)
        if not self.is_prose or not (_SAMPLE_HOST.fullmatch(host or "") or ARGUMENT in address[:9]):
            self.add("network", host, line, is_certain=is_certain)

    def touch(self, effect: Literal["read", "write"], text: str, line: int) -> None:
        """Notes a path. Of instructions, only one that is sensitive or a write to the home."""
        if URL.match(text):  # many readers of files take addresses too
            self.reach(text, line)
            return
        path = plain_path(text)
        if _SCRATCH.match(path) or (effect == "read" and path.startswith((SKILL_DIR, "$PLUGIN"))):
            return
        target: str | None = UNKNOWN_PART.sub("*", path)
        if risk := sensitive.risk_of(effect, path):
            is_certain = risk == "high" and is_known(path[0])
            self.add(effect, target, line, is_secret=True, is_certain=is_certain)
            return
        if path[0] == ARGUMENT and not self.fixed_line:  # inner code has arguments of its own
            target = "$INPUT" if effect == "read" else "$OUTPUT"
        elif not is_known(path[0]):
            target = None
        if path != "{}" and (not self.is_prose or (effect == "write" and path.startswith("~/"))):
            is_relative = is_known(path[0]) and path[0] not in "~/$"
            self.add(effect, target, line, is_certain=not (is_relative and self._changes_folder))

    def run_code(self, language: Language, code: str, line: int) -> None:
        """Notes that a text is run as code."""
        if DOWNLOADED in code[:1] or (DOWNLOADED in code and not re.search(r"\w", code)):
            self.opaque("it runs code that it downloads", line)
            if key := self._last_request:
                self._found[key] = self._found[key]._replace(is_unasked=True)
        elif DECODED in code[:1]:
            self.opaque("it runs code that it decodes", line)
        elif re.search(r"\w", code):
            line = self._line_that_names(code[:20], line)
            self.inner_code.append(InnerCode(language, code, line, self.is_unasked, self.origin))
        elif not code.strip():
            return
        elif language == "shell":
            self.unknown_program(line)
        elif not self.is_prose and not self.skips_unknown:
            self.opaque("it runs code that it builds", line)

    def unknown_program(self, line: int, *, is_certain: bool = True) -> None:
        if not self.is_prose:
            self.add("exec", None, line, is_certain=is_certain)

    def forget_request(self) -> None:
        self._last_request = None

    def note_constant(self, name: str, text: str, line: int) -> None:
        if URL.match(text) and _ADDRESS_NAME.search(name) and (host := host_of(text)):
            self.addresses.setdefault(host, self.fixed_line or line)

    def note_import(self, wanted: Import, line: int) -> None:
        self.imports.setdefault(wanted, self.fixed_line or line)
        for library, host in _SERVICE_OF.items():
            if f"{wanted.module}.".startswith(f"{library}."):
                self.add("network", host, line, is_certain=False)

    def note_package(self, package: Listed, line: int) -> None:
        self.add("package", package.name, line, package=package)

    def note_variable(self, name: str, line: int) -> None:
        if re.fullmatch(r"[A-Z][A-Z0-9_]+", name) and not _EVERYONES_VARIABLES.fullmatch(name):
            is_secret = sensitive.is_secret(name)
            if is_secret or not self.is_prose:
                self.add("variable", name, line, is_secret=is_secret)


def first_sentence(text: str) -> str:
    paragraph = " ".join(text.strip().split("\n\n")[0].split())
    return re.split(r"(?<=[.!?]) ", paragraph)[0]
