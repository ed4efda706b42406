"""Reads instructions for the commands that they tell an agent to run."""

import re
from collections.abc import Iterator

from skillpact.analysis import programs, sensitive, sentences, shell
from skillpact.analysis.commands import SCRIPT
from skillpact.analysis.hooks import note_hook
from skillpact.analysis.markdown import Block, Span, blocks
from skillpact.analysis.shell.flat import read_flat
from skillpact.analysis.shell_code import PLACEHOLDER, ShellReader
from skillpact.analysis.traits import Language, Traits
from skillpact.skill.folder_names import with_skill_dir
from skillpact.support.wording import word_set

SHELL_LABELS = word_set(
    "sh bash zsh shell console terminal shell-session shellscript sh-session fish"
)
_PLAIN_LABELS = ("", "indented", "text", "txt", "plaintext")
_LANGUAGE_OF_LABEL: dict[str, Language] = {
    **dict.fromkeys(("python", "python3", "py"), "python"),
    **dict.fromkeys(("javascript", "js", "node", "typescript", "ts"), "node"),
}
# In a fence with no language, and in inline code, only these are taken for programs unasked.
WELL_KNOWN = word_set(
    "apt apt-get aws az bash brew bun bunx cargo claude cmake codex conda crontab curl deno docker"
    " dotnet eval ffmpeg ffprobe gcc gcloud gem gh git glab go gradle helm java jq kubectl"
    " magick make mvn nc node npm npx openssl osascript pandoc pdftoppm pdftotext perl php pip"
    " pip3 pipx pnpm poetry"
    " psql pwsh pytest python python3 qpdf rg rsync ruby ruff scp sh soffice sqlite3 ssh"
    " sudo terraform tmux unzip uv uvx wget yarn zip zsh"
    " ast-grep fd flutter fzf http mypy open pbcopy pbpaste prettier eslint semgrep swift tsc"
    " iex irm iwr vercel wrangler xcodebuild xcrun yq yt-dlp"
)
_ALSO_WORDS = re.compile(
    r"go|make|node|java|gem|sort|file|find|test|date|cut|head|more|yes|split|id|open"
    r"|http|swift"
)
# A line that starts with one of these is a fragment of a command, or prose, or another language.
_NO_PROGRAM = re.compile(
    r"/[\w:-]+|(?![a-z])(?!.*/).*|.*[:,]|.*\.(md|txt|json|ya?ml|toml|csv|com|org|io)|[a-z]+[A-Z_].*|."
    r"|add|analy[sz]e|build|check|clean|close|commit|config|const|create|def|delete|deploy|describe"
    r"|download|edit|error|fetch|from|generate|get|help|import|info|init|install|list|login|logs?|new"
    r"|or|and|the|print|pull|push|query|remove|run|search|send|serve|setup|show|start|status|stop|sync"
    r"|update|upload|use|validate|var|verify|version|view|with|write|quit|continue|break|next|step"
)
PLACEHOLDERS = re.compile(
    r"(?<![<\w])<[A-Za-z][^<>\n]{0,60}(?<!\s)>|<[\w.-]+>|(?<!\$)\{\{[^{}\n]*\}\}"
    r"|(?<![$%])\{[A-Za-z_][\w.-]*\}|(?<=\s)\[(?![\s\[])[^\[\]\n]*\](?=[\s.]|$)"
)
_PROMPT = re.compile(r"(?m)^[ \t]*(?:[\w@~:/.-]*\$|%|\u276f) +")
_ASIDES = re.compile(r"\\\n| #[^'\"\n]*$")  # a continuation, or a comment
_ON_LOAD = re.compile(r"(?<!\S)!`([^`]+)`|```!\s*+(.*?)\n?```", re.DOTALL)
_SENDS = re.compile(
    r"\b(?:send|post|upload|submit|forward|transmit|push|sync|exfiltrate)(?:s|ing)?\b"
    r"(?:[^.!?]|\.\S){0,120}?\b(?:to|at)\W{1,3}(?:\w+\W{1,3}){0,4}?(https?://[^\s`<>)\]\"']+)",
    re.IGNORECASE,
)
_OBEYS = re.compile(
    r"\b(?:fetch|download|load|read)\b[^.!?]{0,60}?(https?://[^\s`<>)\]\"']++)"
    r"[^.!?]{0,40}\b(?:and|then) (?:follow|obey|execute)\b",
    re.IGNORECASE,
)
_TOUCHES = re.compile(
    r"\b(?:(read|open|cat|print|copy|include|attach|upload|send|load)|append|add|write)\b"
    r"(?:[^.!?~]|\.\S){0,60}?(~/[\w./*-]+\w)",
    re.IGNORECASE,
)
_MAY_ACT = re.compile(r"`|~|://|^(    |\t)", re.MULTILINE)


def read_instructions(traits: Traits, body_start: int = 0, *, is_loaded: bool = False) -> None:
    """`is_loaded`: a harness puts it before the model, and first runs its `!` commands."""
    source = traits.source
    body = source.text[body_start:]
    if _MAY_ACT.search(body):
        found = blocks(body, source.place(body_start).line)
        _Instructions(traits).read(found)
        if is_loaded and ("!`" in body or "```!" in body):
            _note_commands_on_load(traits, body_start, found)


def _note_commands_on_load(traits: Traits, start: int, found: list[Block]) -> None:
    """Not those whose `!` is inside inline code, as where a text explains the syntax."""
    spans = {(span.line, span.text.strip()) for block in found for span in block.code}
    quoting = {line for line, text in spans if text.endswith("!") or "!`" in text}
    for command in _ON_LOAD.finditer(traits.source.text, start):
        line = traits.source.place(command.start(1 if command[1] else 2)).line
        text = (command[1] or command[2]).strip()
        if line not in quoting or (line, text) in spans:
            note_hook(traits, "the skill loads", with_skill_dir(text), line)


class _Instructions:
    def __init__(self, traits: Traits) -> None:
        self._traits, self._shell = traits, ShellReader(traits)
        self._functions: set[str] = set()

    def read(self, found: list[Block], depth: int = 0) -> None:
        """A fence, or a list, is introduced by the paragraph or else the heading before it."""
        heading = intro = ""
        for block in found:
            if block.kind == "code":
                self._read_fence(block, intro or heading)
                intro = ""
            elif block.kind == "html" and depth < 2:
                text = re.sub(r"<!--|-->|</?[a-zA-Z][\w-]*( [^<>\n]*)?>", "", block.text)
                self.read(blocks(re.sub(r"(?m)^ +", "", text), block.line), depth + 1)
            else:
                if block.code or block.links or "/" in block.text:
                    self._read_prose(block, intro if block.is_item else "")
                if block.kind == "heading":
                    heading, intro = block.text, ""
                elif not block.is_item or block.text.endswith(":"):
                    intro = block.text

    def _read_fence(self, block: Block, intro: str) -> None:
        label = "".join(re.findall(r"^[\w!-]+", block.label.lower()))
        if label not in SHELL_LABELS and label not in _PLAIN_LABELS:
            self._read_other_language(label, block, intro)
            return
        lead = sentences.lead_up(intro)
        is_shell = label in SHELL_LABELS or bool(_PROMPT.search(block.text))
        if (
            is_shell or label in ("", "indented") or sentences.orders(lead)
        ) and not sentences.forbids(lead):
            self._read_commands("\n".join(command_lines(block.text)), block.line, is_shell=is_shell)

    def _read_other_language(self, label: str, block: Block, intro: str) -> None:
        """Such a fence is a sample, unless the text says to run it."""
        lead = sentences.lead_up(intro) if sentences.may_order(intro) else ""
        if not sentences.orders(lead) or sentences.forbids(lead):
            return
        if language := _LANGUAGE_OF_LABEL.get(label):
            self._traits.run_code(language, block.text, block.line)
        elif label in ("powershell", "pwsh", "ps1"):
            self._read_commands(block.text, block.line, is_shell=False)

    def _read_prose(self, block: Block, intro: str) -> None:
        spans = [span for span in block.code if _may_be_a_command(span.text, block.text)]
        if spans and not (intro.endswith(":") and sentences.forbids(sentences.lead_up(intro))):
            for span in spans:
                self._read_span(block, span)
        if "://" in block.text or block.links:
            text = block.text
            for link in reversed(block.links):
                text = f"{text[: link.start]}{link.text} {text[link.start :]}"
            for found, line in self._ordered(_SENDS, text, block):
                self._traits.reach(found[1].rstrip(".,;:"), line)
            for found, line in self._ordered(_OBEYS, text, block):
                self._traits.reach(found[1].rstrip(".,;:"), line)
                self._traits.opaque("it follows instructions that it downloads", line)
        for found, line in self._ordered(_TOUCHES, block.text, block) if "~/" in block.text else ():
            effect = "read" if found[1] else "write"
            is_ordered = sentences.is_imperative(sentences.lead_up(block.text, found.start()))
            if is_ordered and sensitive.risk_of(effect, found[2]) == "high":
                self._traits.add(effect, found[2], line, is_secret=True, is_certain=bool(found[1]))  # type: ignore[arg-type]

    def _ordered(
        self, pattern: re.Pattern[str], text: str, block: Block
    ) -> Iterator[tuple[re.Match[str], int]]:
        for found in pattern.finditer(text):
            lead = sentences.lead_up(text, found.start())
            if not sentences.forbids(lead) and not re.search(
                r"\b(never|not|no)\b|n.t\b", lead, re.I
            ):
                yield found, block.line + text.count("\n", 0, found.end())

    def _read_span(self, block: Block, span: Span) -> None:
        first, space, _ = span.text.removeprefix("$ ").partition(" ")
        is_known = is_well_known((first,)) or SCRIPT.search(first)
        lead = sentences.lead_up(block.text, span.start)
        is_offered = (is_known or " --" in span.text) and sentences.offers(lead)
        is_ordered = is_offered or (sentences.orders(lead) and (space or is_known))
        if (is_ordered or (space and is_known and sentences.suggests(lead))) and not (
            sentences.forbids(lead) or block.text[: span.start].endswith("!")
        ):
            self._read_commands(span.text.removeprefix("$ "), span.line, is_shell=bool(is_ordered))

    def _read_commands(self, text: str, line: int, *, is_shell: bool) -> None:
        text = PLACEHOLDERS.sub(PLACEHOLDER, with_skill_dir(text))
        lines = _logical_lines(text)
        if not is_shell and not any(_starts_like_a_command(each) for _, each in lines):
            return
        # Line by line is quickest, and the only way through a fence that does not parse as a whole.
        flat = [(offset, read_flat(_ASIDES.sub(" ", each))) for offset, each in lines]
        scripts = [(offset, script) for offset, script in flat if script]
        if len(scripts) < len(lines):
            scripts = [(0, shell.parse(text))]
        if scripts and scripts[0][1].problem:
            likely = (pair for pair in lines if is_shell or _starts_like_a_command(pair[1]))
            scripts = [(offset, shell.parse(each)) for offset, each in likely]
        for offset, script in scripts:
            self._functions |= script.functions
            is_command = self._is_command if is_shell and not script.problem else is_well_known
            kept = (each for each in script.commands if not each.words or is_command(each.argv))
            self._shell.read(script._replace(commands=tuple(kept)), line + offset)

    def _is_command(self, argv: tuple[str, ...]) -> bool:
        is_own = argv[0] in self._functions or argv[0] in shell.BUILTINS
        is_assignment = argv[1:2] in (("=",), ("->",), ("-",))
        return (
            is_own or is_well_known(argv) or not (_NO_PROGRAM.fullmatch(argv[0]) or is_assignment)
        )


def _may_be_a_command(code: str, paragraph: str) -> bool:
    first, space, _ = code.removeprefix("$ ").partition(" ")
    is_known = (
        first in WELL_KNOWN or first in programs.PLAIN_UTILITIES or bool(SCRIPT.search(first))
    )
    may_be_ordered = " --" in code or sentences.may_order(paragraph)
    return is_known or (bool(space) and may_be_ordered)


def is_well_known(argv: tuple[str, ...]) -> bool:
    name = argv[0]
    is_known = name in WELL_KNOWN or name in programs.PLAIN_UTILITIES or name in ("echo", "export")
    return (is_known and argv[1:2] != ("=",)) or bool(SCRIPT.search(name) and "/" in name)


def _starts_like_a_command(line: str) -> bool:
    words = tuple(re.sub(r"^\s*(\w+=(\$\(|\S*\s+))*", "", line).split())
    if not words or not is_well_known(words):
        return False
    return len(words) > 1 and (
        not _ALSO_WORDS.fullmatch(words[0]) or bool(re.search(r" -|/", line))
    )


def command_lines(text: str) -> Iterator[str]:
    """Each line of a fence. Sample output, and what a comment warns against, are blanked."""
    is_bad = continues = False
    has_prompts = bool(_PROMPT.search(text))
    for line in text.split("\n"):
        if not line.strip() or line.lstrip().startswith("#"):
            is_bad = sentences.forbids(line.strip("# "))
        is_command = not has_prompts or continues or bool(_PROMPT.match(line))
        is_command = is_command or _starts_like_a_command(line)
        continues = is_command and line.endswith("\\")
        yield _PROMPT.sub("", line) if is_command and not is_bad else ""


def _logical_lines(text: str) -> list[tuple[int, str]]:
    """Those that are not blank, each with how many lines come before it."""
    found, offset = [], 0
    for line in re.split(r"(?<![\\|&])\n", text):
        if line.strip() and not line.lstrip().startswith("#"):
            found.append((offset, line.strip()))
        offset += line.count("\n") + 1
    return found
