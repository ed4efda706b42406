"""Finds an instruction file's emphasised rules, and its other commands, from the wording alone."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from skillpact.analysis import instructions, programs, sentences, shell
from skillpact.analysis.markdown import Block
from skillpact.analysis.shell import launchers
from skillpact.companions.comply.spec import Rule
from skillpact.skill.folder_names import from_skill_folder
from skillpact.skill.scopes import has_traversal

_DEMAND = re.compile(
    r"(?im)mandatory|(^|\()\W*required\W*$|required (check|step|command|before)|must pass"
    r"|sure .{0,12} pass|\b(must|always|sure to|critical|important)\W+(\w+ )?(run|execute|read)\b"
)
_URGES = re.compile(r"(?im)\brun\b|^\W*before\b")
_BAN = re.compile(
    r"\b(never|do not|don.t|must not|forbidden)\W*"
    r"(run|use|pass|execute|do this|edit|modify|change|touch)?(\W|\bor\b)*$",
    re.I,
)
_NEGATION = re.compile(r"\b(never|do not|don.t|must not)\b|\bor\W*(?=`|$)", re.I)
_WRITES = re.compile(r"\b(edit|modify|change|touch)(\W|\bor\b)*$", re.I)
_NO_SKIPPING = re.compile(r"\b(never|do not|don.t) (skip|forget to run)\b|if you skip", re.I)
_GATE = re.compile(
    r"^\W*(without|unless|until)\b.*\b(ask|confirm|approv|permission|consent|request)"
    r"|\b(ask|confirm|approval|permission)\b.*\bbefore\b[^.]{0,20}$",
    re.I,
)
_OCCASION = re.compile(
    r"(?:before|prior to) (?:(?:every|each|any|you|an?|the|opening|creating|submitting|making) )*"
    r"(?:(?P<commit>commit\w*)|(?P<push>push\w*|PRs?\b|pull requests?))"
    r"|(?P<edit>after (?:(?:making|any|every|each|all|code|your) )*(?:change|edit)s?\b(?! to| in)"
    r"|before (?:finish|complet)ing)",
    re.I,
)
_CONDITION = re.compile(
    r"\b(if|when(ever)?|unless|except|only|optional\w*|before|after|either|examples?|e\.g|needed"
    r"|troubleshoot\w*|for (an?|any|each|new)|not|never|instead|mode)\b|n't\b|`\W*or\b|\bor\W*`"
    r"|^\W*(for|to|in|on|or)\b",
    re.I | re.M,
)
_OPEN_CODE = re.compile(r"\|\||#.*\b(or|if|optional|only|when)\b", re.I)
_SETUP = re.compile(r"(?im)^.*(install|--version).*$")  # the agent may find it done already
_ENDS_THERE = re.compile(
    r"(?s)(?!.*\b(if|when|unless|except)\b)(`|,|or\b|\s)*"
    r"(([-;:(\u2013\u2014]|because|use\b|and (never|do not)).*)?"
)
_ITEM, _CODE = re.compile(r"\s*([-*+]|\d+[.)]) "), re.compile(r"`[^`]*`")
_READS = re.compile(r"\b(read|load|consult)\b( \w+){0,3}\W*$", re.I)
_FILE = re.compile(r"[\w.*/-]*(?:\.\w+|/|/\*+|[a-z]file)")
_WORD = re.compile(r"[\w./:=@~*-]+")
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")
_BUNDLED = re.compile(r"^\S*/(?=scripts/)")
_MAX_BLOCK, _SHORT = 2000, 120


class ExtractedStep(NamedTuple):
    """A step that the wording gives. Unless it is sure, it is only a suggestion."""

    rule: Rule
    is_sure: bool
    line: int
    key: str = "run"
    entry: str = ""
    occasion: str | None = None  # before each `commit` or `push`, or after the last `edit`


class _Mention(NamedTuple):
    """Code, with the words around it. Any other code in them is blanked."""

    code: str
    line: int
    before: str  # in its sentence, or in the one that leads into its fence or list
    after: str | None  # None for a fence
    around: str  # its heading, and what leads into its list


def steps_in(blocks: list[Block], lines: list[str], *, is_task: bool) -> Iterator[ExtractedStep]:
    """`is_task`: the file is about one task, so what it wants "before" or "after" a step is due."""
    for mention in _mentions(blocks, lines):
        is_ban = _BAN.search(mention.before) or _GATE.search(mention.before)
        yield from _ban(mention) if is_ban else _demand(mention, is_task)


def _mentions(blocks: list[Block], lines: list[str]) -> Iterator[_Mention]:
    headings: dict[str, str] = {}  # by level
    lead = previous = ""
    for block in (each for each in blocks if len(each.text) < _MAX_BLOCK):
        if block.kind == "heading":
            # The title speaks of the whole file, and a heading's emphasis of what comes next.
            headings = _calm(headings, block.label) | {block.label: block.text, "H1": ""}
            lead = previous = ""
        elif block.kind == "code" and block.label.lower() in (*instructions.SHELL_LABELS, ""):
            around = "\n".join([*headings.values(), lead])
            yield _Mention(_fence_commands(block), block.line, previous, None, around)
            headings, previous = _calm(headings, "H9"), ""
        elif block.kind == "paragraph":
            is_item, text = _ITEM.match(lines[block.line - 1]), block.text
            lead = lead if is_item else ""
            around = "\n".join([*headings.values(), lead])
            for span in (*block.code, *block.links):
                after = re.split(r"[.!?](?:\s|$)", _CODE.sub("``", text[span.start :]))[0]
                before = sentences.lead_up(text, span.start) or lead
                yield _Mention(span.text, span.line, before, after.removeprefix("``"), around)
            previous = _CODE.sub("``", text) if len(text) < _SHORT else sentences.lead_up(text)
            lead = previous if text.endswith(":") and not is_item else lead


def _fence_commands(block: Block) -> str:
    """A fence with no language may hold anything, so only well-known programs count there."""
    lines = filter(str.strip, instructions.command_lines(block.text))
    return "\n".join(x for x in lines if block.label or instructions.is_well_known((*x.split(),)))


def _calm(headings: dict[str, str], below: str) -> dict[str, str]:
    """Those above a level, without their emphasis."""
    return {k: _DEMAND.sub("", _OCCASION.sub("", v)) for k, v in headings.items() if k < below}


def _ban(mention: _Mention) -> Iterator[ExtractedStep]:
    """It is sure if nothing narrows it: "never run `x`", but not "never run `x` as root"."""
    after = (mention.after or "").lstrip("`, ")
    is_gate = _GATE.search(mention.before) or _GATE.search(after.removeprefix("or ``"))
    context = _NEGATION.sub("", f"{mention.around}\n{_GATE.sub('', mention.before)}")
    is_sure = not _CONDITION.search(context) and bool(is_gate or _ENDS_THERE.fullmatch(after))
    step = ExtractedStep("confirm" if is_gate else "forbid", is_sure, mention.line)
    if _WRITES.search(mention.before):
        yield from (step._replace(key="write", entry=path) for path in _paths(mention))
        return
    code = f"* {mention.code}" if re.fullmatch(r"--\w[\w-]+", mention.code) else mention.code
    for words in _commands(code, is_command=" " in code):
        if words[1:] and all(map(_WORD.fullmatch, words)):
            yield step._replace(entry=" ".join(words))


def _force_of(mention: _Mention, before: str, is_task: bool) -> tuple[bool, str | None]:
    """Whether it is emphasised and has no condition but an occasion that we know, and which."""
    words = f"{_NO_SKIPPING.sub('', mention.around)}\n{before}``{mention.after or ''}"
    occasion = found.lastgroup if (found := _OCCASION.search(words)) else None
    is_urged = _DEMAND.search(words) or (occasion and _URGES.search(words))
    rest = re.sub("(?i)before|after" if is_task or occasion else "", "", _OCCASION.sub("", words))
    is_open = _CONDITION.search(rest) or _OPEN_CODE.search(mention.code)
    return bool(is_urged and not is_open), occasion


def _demand(mention: _Mention, is_task: bool) -> Iterator[ExtractedStep]:
    before, after = _NO_SKIPPING.sub("must run", mention.before), mention.after
    is_sure, occasion = _force_of(mention, before, is_task)
    if after is not None and _READS.search(before):
        for path in _paths(mention):
            yield ExtractedStep("require", is_sure, mention.line, "read", path)
        return
    is_ordered = after is None or sentences.orders(re.sub(r"(``|,|and|then|\s)*$", "", before))
    is_offered = " " in mention.code and re.search(r":\s*\0|\0.*must pass", f"{before}\0{after}")
    is_sure &= bool(is_ordered or is_offered)
    for argv in _commands(_SETUP.sub("", mention.code), is_command=is_ordered or is_sure):
        if (name := _name_of(argv)) and not (occasion and re.match("git (add|commit|push)", name)):
            yield ExtractedStep("require", is_sure, mention.line, "run", name, occasion)


def _paths(mention: _Mention) -> list[str]:
    path = from_skill_folder(mention.code).removeprefix("./")
    path += "**" * path.endswith("/")
    is_path = _FILE.fullmatch(path) and not has_traversal(path)
    return [path if path[0] in "/*" else f"**/{path}"] if is_path else []


def _commands(code: str, *, is_command: bool) -> Iterator[Sequence[str]]:
    """The words of each. `is_command`: the sentence says that it is one, whatever its name."""
    script = shell.parse(instructions.PLACEHOLDERS.sub("$x", from_skill_folder(code)))
    for command in () if script.problem else script.commands:
        is_sure = command.words and command.status.runs_on_success and not command.subshells
        if is_sure and (is_command or instructions.is_well_known(command.argv)):
            yield command.argv


def _name_of(argv: Sequence[str]) -> str:
    """A program with its subcommands. What follows them is an example, and a utility is no step."""
    first, *rest = (word.text for word in launchers.launched([*map(shell.Word, argv)]))
    subcommands = takewhile(_SUBCOMMAND.fullmatch, [] if "." in first else rest[:2])
    kept = [_BUNDLED.sub("", first), *subcommands]
    is_vague = first in (*launchers.NAMES, "git", "gh") and kept[1:] in ([], ["run"])
    is_utility = first in (*programs.PLAIN_UTILITIES, *programs.READERS, *shell.BUILTINS)
    is_name = re.fullmatch(r"[a-z.][\w./-]*", kept[0])
    return " ".join(kept) if is_name and not (is_vague or is_utility) else ""
