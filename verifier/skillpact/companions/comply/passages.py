"""An instruction file's sentences and blocks of commands, each with what leads up to it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

from skillpact.companions.comply.instructions import Instructions

BAN = re.compile(
    r"\b(never|do not|don['\u2019]t|must not|mustn't|should not|(?<!to )avoid|forbidden)\b", re.I
)
DEMAND = re.compile(r"\b(must|always|required|make sure|ensure|be sure)\b", re.I)
CONDITION = re.compile(
    r"^\W*(when|or|option\w*|usage|(for )?examples?|alternatively)\b"
    r"|\b(if|unless|optional(ly)?|as needed|you (may|can))\b",
    re.I,
)

_MAX_BODY, _MAX_BLOCK, _MAX_LEAD_IN = 200_000, 2000, 40
_SHELL_FENCES = ("bash", "sh", "shell", "zsh", "console")
_SENTENCE = re.compile(r"(?:`[^`\n]*`|[^.!?;]|[.!?;](?!\s))+[.!?;]?")
_STEP_HEADING = re.compile(r"(step|phase) \d|\d+[.)] ", re.I)
_CATALOGUE = re.compile(r"capabilit|feature|use case|example|pattern|tools|issues|practices", re.I)
NUMBERED_HEADINGS = -1


class Passage(NamedTuple):
    """A sentence, or a block of commands with the sentence before it."""

    line: int
    text: str
    sequence: int  # the line of the numbered list that it is in, NUMBERED_HEADINGS, or 0
    code: str = ""

    @property
    def is_insistent(self) -> bool:
        return bool(BAN.search(self.text) or DEMAND.search(self.text))


def passages_of(instructions: Instructions) -> Iterator[Passage]:
    text, start = instructions.source.text, instructions.body_start
    first_line = text.count("\n", 0, start) + 1
    tokens = MarkdownIt().enable("table").parse(text[start : start + _MAX_BODY])
    lists: list[tuple[int, str]] = []  # for each open list, its line if numbered, and its lead-in
    step_tag, is_in_step, last, topic = "", False, "", ""
    for token, before in zip(tokens, [None, *tokens], strict=False):
        line = first_line + (token.map[0] if token.map else 0)
        sequence = NUMBERED_HEADINGS if is_in_step else next((n for n, _ in lists if n), 0)
        if token.type.endswith("_list_open"):
            lists.append((line if token.tag == "ol" else 0, _lead_in(last)))
        elif token.type.endswith("_list_close"):
            lists.pop()
        elif token.type == "inline" and before and before.type == "heading_open":
            last = token.content
            if not step_tag or before.tag <= step_tag:
                step_tag = before.tag if _STEP_HEADING.match(last) else ""
                topic = topic if step_tag or before.tag == "h1" else last
            # Under "Features", numbered headings are no procedure.
            is_in_step = bool(step_tag) and not (CONDITION.search(last) or _CATALOGUE.search(topic))
        elif token.type == "inline":
            prose = " ".join(token.content[:_MAX_BLOCK].replace("**", "").split())
            lead_in = lists[-1][1] if lists else ""
            for last in map(str.strip, _SENTENCE.findall(prose)):
                yield Passage(line, lead_in + last, sequence)
                lead_in = ""
        elif token.type == "fence" and token.info.strip() in _SHELL_FENCES:
            is_unrelated = last.endswith(".") and BAN.search(last)
            code = _commands_of(token.content, token.info)
            yield Passage(line + 1, "" if is_unrelated else last, sequence, code)


def _lead_in(text: str) -> str:
    """A list under "Never:" is a list of bans."""
    is_rule = len(text) < _MAX_LEAD_IN and (BAN.search(text) or DEMAND.search(text))
    return f"{text.rstrip(':')}: " if is_rule and "`" not in text and text[-1] != "." else ""


def _commands_of(block: str, language: str) -> str:
    lines = block[:_MAX_BLOCK].splitlines()
    prompted = [line[2:] for line in lines if line.startswith("$ ")]
    return "\n".join(prompted if prompted or "console" in language else lines)
