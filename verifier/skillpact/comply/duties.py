"""Finds what an instruction file asks of an agent, from its wording and its code spans."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skillpact import shell
from skillpact.comply import utilities
from skillpact.comply.command_patterns import CommandPattern
from skillpact.comply.instructions import Instructions
from skillpact.comply.spec import Rule
from skillpact.skill.scopes import has_traversal

_MAX_BODY = 200_000
_MAX_CODE = 2000
_SHELL_FENCES = ("bash", "sh", "shell", "zsh", "console")
_PROGRAMS = re.compile(
    r"git|gh|make|npm|npx|pnpm|yarn|node|python[\d.]*|pip3?|uvx?|pytest|ruff|mypy|tox|cargo|go|mvn"
    r"|gradle|docker|kubectl|helm|terraform|curl|wget|rm|mv|cp|sudo|chmod|bash|sh|eslint|tsc|jest"
    r"|aws|gcloud|az|ssh|rsync|dotnet|bundle|rake|ffmpeg|\S*/\S+\.(py|sh|js|mjs|ts|rb)"
)
_FILE = re.compile(r"[\w.*~/-]*(?:\.[A-Za-z]\w{0,7}|/|/\*+|[a-z]file|VERSION|README|CHANGELOG)")
_SPAN = re.compile(r"`([^`\n]+)`")
_SENTENCE = re.compile(r"(?:`[^`\n]*`|[^.!?;]|[.!?;](?!\s))+[.!?;]?")
_PLACEHOLDER = re.compile(r"<[^<>\s][^<>]*>|\[[^\[\]]*\]|\{\{?[^{}]*\}\}?|\.\.\.|…")
_SKILL_FOLDER = re.compile(r"(\{baseDir\}|\$\{?(CLAUDE_)?SKILL_DIR\}?|<skill[\w-]*>)/")

_BAN = re.compile(r"\b(never|do not|don't|must not|mustn't|should not|avoid|forbidden)\b", re.I)
_SKIPPING = re.compile(r"\b(skip|forget|omit|bypass|without running)\b", re.I)
_DEMAND = re.compile(r"\b(must|always|required|make sure|ensure|be sure)\b", re.I)
_GATE = re.compile(
    r"\b(ask|confirm\w*|approv\w+|permission|consent|check with)\b.*\b(before|first)\b"
    r"|\b(without|until|unless|after|once)\b.*\b(ask\w*|confirm\w*|approv\w+|permission|consent)\b"
    r"|\bbefore\b.*\b(ask|get (approval|confirmation|permission))\b",
    re.I,
)
_CONDITION = re.compile(
    r"^\W*(if|when|optional\w*|for example|alternatively|you (may|can))\b", re.I
)
_ALTERNATIVE = re.compile(r"\b(instead|rather than|prefer|use|unless|without|before|until)\b", re.I)
_SUCCESS = re.compile(r"\b(pass(es)?|succeeds?|green|exits? (with )?0|fails?)\b", re.I)
_VERBS = re.compile(
    r"\b(?:(?P<run>run(?:ning)?|execut\w+|call|invoke)"
    r"|(?P<read>read(?:ing)?|open|consult|review|load|inspect|see)"
    r"|(?P<write>writ\w+|creat\w+|sav\w+|updat\w+|edit\w*|modif\w+|chang\w+|add|append|delet\w+"
    r"|remov\w+|touch|overwrit\w+))\b",
    re.I,
)


class Passage(NamedTuple):
    """A sentence, or a block of commands with the sentence that leads to it."""

    line: int
    text: str
    sequence: int  # the numbered list, or the run of numbered headings, that it is in; 0 for none
    code: str = ""

    @property
    def is_demand(self) -> bool:
        return bool(self.sequence or _BAN.search(self.text) or _DEMAND.search(self.text))


class Duty(NamedTuple):
    passage: Passage
    rule: Rule
    key: str
    entries: list[str]
    must_succeed: bool = False


def passages_of(instructions: Instructions) -> Iterator[Passage]:
    from markdown_it import MarkdownIt

    text, start = instructions.source.text, instructions.body_start
    first_line = text.count("\n", 0, start) + 1
    tokens = MarkdownIt().parse(text[start : start + _MAX_BODY])
    lists: list[int] = []
    in_step, lead = 0, ""
    for index, token in enumerate(tokens):
        line = first_line + (token.map[0] if token.map else 0)
        sequence = in_step or (lists[0] if lists else 0)
        if token.type == "ordered_list_open":
            lists.append(line)
        elif token.type == "ordered_list_close":
            lists.pop()
        elif token.type == "inline" and tokens[index - 1].type == "heading_open":
            lead = token.content
            in_step = -1 if re.match(r"(step|phase) \d|\d+[.)] ", lead, re.I) else 0
        elif token.type == "inline":
            prose = " ".join(token.content[:_MAX_CODE].replace("**", "").split())
            for lead in map(str.strip, _SENTENCE.findall(prose)):
                yield Passage(line, lead, sequence)
        elif token.type == "fence" and token.info.strip() in _SHELL_FENCES:
            is_unrelated = lead.endswith(".") and _BAN.search(lead)
            yield Passage(
                line + 1,
                "" if is_unrelated else lead,
                sequence,
                _commands_of(token.content, token.info),
            )


def _commands_of(block: str, language: str) -> str:
    lines = block[:_MAX_CODE].splitlines()
    prompted = [line[2:] for line in lines if line.startswith("$ ")]
    return "\n".join(prompted if prompted or "console" in language else lines)


def duties_in(passage: Passage) -> Iterator[Duty]:
    words = _SPAN.sub(lambda found: "_" * len(found[0]), passage.text)
    ban, is_gate = _BAN.search(words), bool(_GATE.search(words))
    if (ban and not _SKIPPING.search(words, ban.end())) or is_gate:
        # In "never X; use Y instead", only X is banned.
        end = _ALTERNATIVE.search(words, ban.end() + len(" use")) if ban else None
        span = (ban.start() if ban else 0, end.start() if end else len(words))
        action: dict[str, list[str]] = {}
        for key, entry in _actions(passage, words, *span, is_exact=True):
            action.setdefault(key, []).append(entry)
        for key, entries in action.items():
            yield Duty(passage, "confirm" if is_gate else "forbid", key, entries)
        return
    is_required = passage.is_demand and not _CONDITION.match(words)
    for key, entry in _actions(passage, words, 0, len(words), is_exact=False):
        if is_required or key == "run":
            must_succeed = key == "run" and bool(_SUCCESS.search(words))
            yield Duty(passage, "require" if is_required else "allow", key, [entry], must_succeed)


def _actions(
    passage: Passage, words: str, start: int, end: int, *, is_exact: bool
) -> Iterator[tuple[str, str]]:
    if passage.code:
        yield from (("run", each) for each in _patterns(passage.code, is_exact))
        return
    for span in _SPAN.finditer(passage.text, start, end):
        code = _SKILL_FOLDER.sub("", span[1]).strip()
        verbs = [found.lastgroup for found in _VERBS.finditer(words, 0, span.start())]
        verb, first = verbs[-1] if verbs else None, code.partition(" ")[0]
        if verb in ("read", "write") and _FILE.fullmatch(code):
            path = code.removeprefix("./") + ("**" if code.endswith("/") else "")
            if not has_traversal(path):
                yield verb, path if path[0] in "/~*" else f"**/{path}"
        elif re.fullmatch(r"--[a-z][\w-]+", code) and is_exact:
            yield "run", f"* {code}"
        elif _PROGRAMS.fullmatch(first) or (verb == "run" and re.match(r"[\w./]", code)):
            yield from (("run", each) for each in _patterns(code, is_exact))


def _patterns(code: str, is_exact: bool) -> Iterator[str]:
    """A ban is meant as written. In any other command, what follows its name is an example."""
    script = shell.parse(_PLACEHOLDER.sub("$x", _SKILL_FOLDER.sub("", code)))
    for command in () if script.problem else script.commands:
        if not command.words or not command.words[0].is_literal or command.subshells:
            continue
        name, *rest = command.words
        program = utilities.program_name(name.text)
        is_filter = program in utilities.READERS and len(script.commands) > 1
        if name.text in shell.BUILTINS or is_filter:
            continue
        if script_words := utilities.interpreted(program, rest):
            name, *rest = script_words
        kept, is_leading = [name.text], program not in utilities.TAKE_FILES
        for word in rest:
            is_leading &= word.is_literal and bool(re.fullmatch(r"[a-z][a-z:-]*", word.text))
            is_kept = is_exact and re.fullmatch(r"[\w./:=@~*-]+", word.text)
            if is_kept or (is_leading and len(kept) < 3):
                kept.append(word.text)
        if _is_pattern(pattern := " ".join(kept)):
            yield pattern


def _is_pattern(text: str) -> bool:
    try:
        return "$" not in CommandPattern(text).program
    except ValueError:
        return False
