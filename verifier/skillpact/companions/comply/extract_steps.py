"""Finds what an instruction file asks of an agent, from its wording and its code spans."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skillpact.analysis import programs, shell
from skillpact.analysis.shell import launchers
from skillpact.companions.comply.command_patterns import CommandPattern
from skillpact.companions.comply.passages import BAN, CONDITION, Passage
from skillpact.companions.comply.spec import Rule
from skillpact.skill.folder_names import from_skill_folder
from skillpact.skill.scopes import has_traversal

_PROGRAMS = re.compile(
    r"git|gh|make|npm|npx|pnpm|yarn|node|python[\d.]*|pip3?|uvx?|pytest|ruff|mypy|tox|cargo|go|mvn"
    r"|gradle|docker|kubectl|helm|terraform|curl|wget|rm|mv|cp|sudo|chmod|bash|sh|eslint|tsc|jest"
    r"|aws|gcloud|az|ssh|rsync|dotnet|bundle|rake|ffmpeg|\S*/\S+\.(py|sh|js|mjs|ts|rb)"
)
_FILE = re.compile(r"[\w.*~/-]*(?:\.[A-Za-z]\w{0,7}|/|/\*+|[a-z]file|VERSION|README|CHANGELOG)")
_TOOL = re.compile(r"[A-Za-z][A-Za-z0-9]*_[\w-]+")
_BUNDLED = re.compile(r"^(?:/path/to|~|\$x|\S*skills)\S*?/(?=scripts/)")
# Without their arguments these say nothing of a step, and an agent has tools that do the same.
_GENERIC = frozenset([*launchers.NAMES, *programs.TAKE_FILES, "git", "gh", "which", "open"])
_SPAN = re.compile(r"`([^`\n]+)`")
_PLACEHOLDER = re.compile(r"<[^<>\s][^<>]*>|\[[^\[\]]*\]|\{\{?[^{}]*\}\}?|\.\.\.|…")

_SKIPPING = re.compile(r"\b(skip|forget|omit|bypass|without running)\b", re.I)
_GATE = re.compile(
    r"\b(ask|confirm\w*|approv\w+|permission|consent|check with)\b.*\b(before|first)\b"
    r"|\b(without|until|unless|after|once)\b.*\b"
    r"(ask(ing|ed)?|confirm\w+|approv\w+|permission|consent)\b"
    r"|\bbefore\b.*\b(ask|get (approval|confirmation|permission))\b",
    re.I,
)
_ALTERNATIVE = re.compile(r"\b(instead|rather than|prefer|use|unless|without|before|until)\b", re.I)
_CHOICE = re.compile(r"`\s*(/|,? ?or)\s*`")
_NEAR = 40  # characters, between a verb and what it is about
_CALLS = re.compile(r"\b(run(ning)?|execut\w+|call|invoke):? (the |it with |or |and |[, ])*$", re.I)
_SUCCESS = re.compile(r"\b(pass(es)?|succeeds?|green|exits? (with )?0|fails?)\b", re.I)
_VERBS = re.compile(
    r"\b(?:(?P<run>run(?:ning)?|execut\w+|call|invoke)"
    r"|(?P<read>read(?:ing)?|open|consult|review|load|inspect)"
    r"|(?P<write>(?:(?:over)?writ|creat|sav|updat|chang|delet|remov)(?:e|ing)"
    r"|(?:edit|modify)(?:ing)?|add|append|touch))\b",
    re.I,
)


class ExtractedStep(NamedTuple):
    """One thing that a passage requires, forbids or wants confirmed."""

    passage: Passage
    rule: Rule
    key: str
    entries: list[str]
    must_succeed: bool = False


class _Action(NamedTuple):
    key: str
    entry: str
    is_conditional: bool = False


def steps_in(passage: Passage) -> Iterator[ExtractedStep]:
    words = _SPAN.sub(lambda found: "_" * len(found[0]), passage.text)
    ban, is_gate = BAN.search(words), bool(_GATE.search(words))
    if ban and passage.code and (len(words) - ban.end() > _NEAR // 2 or CONDITION.search(words)):
        ban = None  # unlike under "Never do this:", the block shows what to do instead
    if (ban and not _SKIPPING.search(words, ban.end())) or is_gate:
        # In "never X, use Y instead", only X is banned.
        end = _ALTERNATIVE.search(words, ban.end() + len(": use")) if ban else None
        span = (ban.start() if ban else 0, end.start() if end else len(words))
        is_exact = not (is_gate and passage.code)
        for key, entries in _by_key(_actions(passage, words, *span, is_exact=is_exact)):
            yield ExtractedStep(passage, "confirm" if is_gate else "forbid", key, entries)
        return
    is_required = (passage.sequence or passage.is_insistent) and not CONDITION.search(words)
    actions = list(_actions(passage, words, 0, len(words), is_exact=False))
    is_choice = not passage.code and _CHOICE.search(passage.text)
    for group in [actions] if is_choice else [[action] for action in actions]:
        for key, entries in _by_key(group):
            if is_required and not group[0].is_conditional:
                must_succeed = key == "run" and bool(_SUCCESS.search(words))
                yield ExtractedStep(passage, "require", key, entries, must_succeed)
            elif key == "run":
                yield ExtractedStep(passage, "allow", key, entries)


def _by_key(actions: Iterable[_Action]) -> list[tuple[str, list[str]]]:
    grouped: dict[str, list[str]] = {}
    for action in actions:
        grouped.setdefault(action.key, []).append(action.entry)
    return list(grouped.items())


def _actions(
    passage: Passage, words: str, start: int, end: int, *, is_exact: bool
) -> Iterator[_Action]:
    if passage.code:
        yield from _commands(passage.code, is_exact)
        return
    for span in _SPAN.finditer(passage.text, start, end):
        code = from_skill_folder(span[1]).strip()
        before = words[: span.start()].replace("_", "")[-_NEAR:]
        verbs = [found.lastgroup for found in _VERBS.finditer(before)]
        verb, first = verbs[-1] if verbs else None, code.partition(" ")[0]
        if verb in ("read", "write") and _FILE.fullmatch(code):
            path = code.removeprefix("./") + ("**" if code.endswith("/") else "")
            if not has_traversal(path):
                yield _Action(verb, path if path[0] in "/~*" else f"**/{path}")
        elif re.fullmatch(r"--[a-z][\w-]+", code) and is_exact:
            yield _Action("run", f"* {code}")
        elif _CALLS.search(before) and _TOOL.fullmatch(code):
            yield _Action("tool", f"*{code}")  # a harness puts the server's name before it
        elif _PROGRAMS.fullmatch(first) or (_CALLS.search(before) and re.match(r"[a-z.]", code)):
            yield from _commands(code, is_exact)


def _commands(code: str, is_exact: bool) -> Iterator[_Action]:
    """A ban is meant as written. In any other command, what follows its name is an example."""
    script = shell.parse(_PLACEHOLDER.sub("$x", from_skill_folder(code)))
    for command in () if script.problem else script.commands:
        if not command.words or not command.words[0].is_literal or command.subshells:
            continue
        name, *rest = command.words
        program = launchers.program_name(name.text)
        is_filter = program in programs.READERS and len(script.commands) > 1
        if name.text in shell.BUILTINS or is_filter:
            continue
        started = launchers.interpreted(program, rest) or command.words
        name, *rest = started if is_exact else launchers.launched(started)
        kept = [_BUNDLED.sub("", name.text)]
        is_leading = program not in programs.TAKE_FILES and "." not in name.text
        for word in rest:
            is_leading &= word.is_literal and bool(re.fullmatch(r"[a-z][a-z:-]*", word.text))
            is_kept = is_exact and re.fullmatch(r"[\w./:=@~*-]+", word.text)
            if is_kept or (is_leading and len(kept) < 3):
                kept.append(word.text)
        is_vague = not is_exact and launchers.program_name(kept[0]) in _GENERIC
        is_vague &= kept[1:] in ([], ["run"])
        if not is_vague and _is_pattern(pattern := " ".join(kept)):
            yield _Action("run", pattern, not command.status.runs_on_success)


def _is_pattern(text: str) -> bool:
    try:
        return "$" not in CommandPattern(text).program
    except ValueError:
        return False
