"""Checks of SKILL.md's body. A pattern finds each suspect, and only then is the Markdown parsed."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from skillpact.analysis.markdown import Block, Span, blocks
from skillpact.analysis.sentences import forbids, lead_up
from skillpact.skill.folder_names import with_skill_dir
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.host import repository_root
from skillpact.support.wording import count, show, suggest

_MAX_REPORTED = 50
_MAX_CHARACTERS = 256 * 1024

# Claude Code leaves `\$1`, `${1}` and `$1x` alone. A price is replaced too, but breaks no command.
_PLACEHOLDER = re.compile(r"\$(?<!\\\$)[0-2](?!\w|[.,]\d|/[a-z]{2,5}\b(?![/.]))")
_AWK_PROGRAM = re.compile(r"\b[gm]?awk\b[^'|]*(?:'[^']{0,3}'\s[^'|]*)?'[^']*$")

_FENCE = re.compile(r"^[ \t>]*+(`{3,}+|~{3,}+)[ \t]*+([^`\n]*+)$", re.MULTILINE)

_NAMED_FILE = re.compile(
    r"(?<![^\s`\"'])(\$SKILL_DIR/|(?:\./)?(?=(?:scripts|references|assets)/))"
    r"((?:[\w-][\w.-]*/)*[\w-][\w.-]*\.[a-z]\w{0,4})(?![^\s`\"'#])"
)
_SHIPPED = re.compile(r"(references|assets)/.*|.*\.(md|py|sh|[cm]?[jt]s)")
_SAMPLE_NAME = re.compile(
    r"/(example|sample|foo|bar|x+|xyz|file|script|topic|\w*name|(my|your|some)[_-][\w-]+)\.\w",
    re.IGNORECASE,
)
_NOT_AN_ORDER = re.compile(
    r"\b(examples?|such as|for instance|would|could|might|optional\w*|exists?|if present"
    r"|creat\w+|add|writes?|written|sav\w+|stor\w+|generat\w+|put|move\w*|renam\w+|remov\w+"
    r"|repo\w*|projects?|their|its|(?<!this )skill['\u2019]s)\b",
    re.IGNORECASE,
)
_POINTS_TO = re.compile(
    r"\b(run|execute|read|see|load|open|use|consult|follow|refer to)\b", re.IGNORECASE
)


def check_argument_placeholders(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    if not _PLACEHOLDER.search(md.source.text, md.body_start):
        return
    parsed = _blocks(md)
    takes_arguments = md.fields.keys() & {"argument-hint", "arguments"} or any(
        block.kind != "code" and _PLACEHOLDER.search(block.text) for block in parsed
    )
    found = [
        (block.line + index, placeholder[0])
        for block in parsed
        if block.kind == "code"
        for index, line in enumerate(block.text.split("\n"))
        if (placeholder := _first_placeholder(line, only_in_awk=bool(takes_arguments)))
    ]
    if found:
        (line, text), others = found[0], len(found) - 1
        message = f"Claude Code replaces `{text}` with an argument of the skill, even in code"
        message += f" (here and on {count(others, 'more line')})." if others else "."
        fix = f"Write `${{{text[1]}}}` in shell or `$({text[1]})` in awk, or move it to a script."
        place = md.source.place_in_line(line, text)
        yield CodedProblem("X_ARGUMENT_PLACEHOLDER", Problem(message, fix, place))


def check_fences(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    """The first only, since it turns the code and the prose after it inside out."""
    fences = _FENCE.findall(md.source.text, md.body_start)
    is_paired = len({mark for mark, _ in fences}) < 2 and len(fences) % 2 == 0
    if is_paired and not any(label for _, label in fences[1::2]):
        return
    fenced = [each for each in _blocks(md) if each.kind == "code" and each.label != "indented"]
    for before, block in zip([None, *fenced], fenced, strict=False):
        outer = re.search("`{3,}|~{3,}", md.source.line(block.line - 1))
        inner = [f for f in _FENCE.finditer(block.text) if outer and f[1].startswith(outer[0])]
        if inner and inner[-1][2]:
            # An inner fence without a language ends its sample, and the rest looks like a block.
            is_a_rest = not block.label and before and before.label in ("md", "markdown")
            cut = before if before and is_a_rest else block
            last = cut.line + cut.text.count("\n")
            message = f"This code block holds another fence, and so ends at line {last}."
            fix = "Make the outer fence longer than the inner one, or close it first."
            place = md.source.place_in_line(cut.line - 1, "")
            yield CodedProblem("X_FENCE_NESTED", Problem(message, fix, place))
            return


def check_named_files(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    text = with_skill_dir(md.source.text)
    if not any(start in text for start in ("scripts/", "references/", "assets/", "$SKILL_DIR/")):
        return
    named = {found[2] for found in _NAMED_FILE.finditer(text)}
    absent = (path for path in sorted(named) if not _is_in_skill(skill, path))
    missing = set(islice(filter(_SHIPPED.fullmatch, absent), _MAX_REPORTED))
    for block in _blocks(md) if missing else ():
        linked = " ".join(link.text for link in block.links)
        missing -= {path for path in missing if path in linked}  # `check_links` reports those
        for span in block.code:
            for anchor, path in _NAMED_FILE.findall(with_skill_dir(span.text)):
                if path not in missing or not _is_relied_on(block, span):
                    continue
                missing.remove(path)  # the first mention that relies on it decides
                if anchor == "$SKILL_DIR/" or _is_meant_as_own(skill, path, block, span):
                    message = f"SKILL.md names {show(path)}, which is not in the skill."
                    fix = suggest(path, skill.files.entries, "Add the file, or correct the path.")
                    place = md.source.place_in_line(span.line, path)
                    yield CodedProblem("X_FILE_MISSING", Problem(message, fix, place))


CHECKS = (check_argument_placeholders, check_fences, check_named_files)


def _blocks(md: SkillMd) -> list[Block]:
    body = md.source.text[md.body_start : md.body_start + _MAX_CHARACTERS]
    return blocks(body, md.source.place(md.body_start).line)


def _first_placeholder(line: str, *, only_in_awk: bool) -> re.Match[str] | None:
    for found in islice(_PLACEHOLDER.finditer(line), _MAX_REPORTED):
        if not only_in_awk or _AWK_PROGRAM.search(line, max(0, found.start() - 200), found.start()):
            return found
    return None


def _is_in_skill(skill: Skill, path: str) -> bool:
    return path in skill.files.entries or os.path.lexists(f"{skill.folder}/{path}")


def _is_relied_on(block: Block, span: Span) -> bool:
    """Not an example, a file to be written, or somebody else's."""
    lead, end = lead_up(block.text, span.start), span.start + len(span.text) + 2
    rest = re.split(r"[.;!?]\s", block.text[end : end + 60])[0]
    is_conditional = re.search(r"\b(if|when) (it |they )?(exists?|present)|would|could", rest)
    around = block.text[max(0, span.start - 80) : end + 80]
    is_sample = _SAMPLE_NAME.search(around) or "e.g." in around[: min(80, span.start)]
    return not (_NOT_AN_ORDER.search(lead) or forbids(lead) or is_conditional or is_sample)


def _is_meant_as_own(skill: Skill, path: str, block: Block, span: Span) -> bool:
    """A bare path may also be one of the user's project, or of another skill."""
    if any(each.endswith(f"/{path}") for each in skill.files.entries):
        return False
    words = set(re.findall(r"[\w-]+", block.text[:2000]))
    if any(os.path.exists(f"{skill.folder.parent}/{word}/{path}") for word in words):
        return False
    top = repository_root(skill.folder) or skill.folder.parent.parent
    holders = [each for each in skill.folder.parents if each.is_relative_to(top)]
    holder = next((each for each in holders if os.path.exists(each / path)), None)
    if holder and skill.folder.relative_to(holder).parts[0].startswith("."):
        return False  # a project's own skill, as in .claude/skills, runs in that project
    folder, lead = path.partition("/")[0], lead_up(block.text, span.start)
    is_ordered = _POINTS_TO.search(lead)
    if _is_in_skill(skill, folder):
        is_listed = span.start == 0 or lead.rstrip().endswith(":")
        return bool(is_ordered or is_listed or folder == "references")
    return bool(is_ordered and (holder or folder == "references"))
