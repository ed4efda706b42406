"""Checks that the files which SKILL.md links to are in the skill, in the same letter case."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from skillpact.skill.folder_names import with_skill_dir
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.wording import show, suggest

_MAX_REPORTED = 50
_MAX_CHARACTERS = 256 * 1024
# Finds every link and more. The parser is asked only about broken ones.
_POSSIBLE_LINK = re.compile(r"\](?:\(|:)[ \t]*(?:<([^<>\n]+)>|((?:[^\s()]++|\([^\s()]*+\))+))")


def check_links(skill: Skill, md: SkillMd) -> Iterator[CodedProblem]:
    text = md.source.text
    if len(text) > (end := md.body_start + _MAX_CHARACTERS):
        text = text[: text.rfind("\n", 0, end) + 1]
    names_in = cache(_names_in)
    broken: list[tuple[re.Match[str], str, str, set[str]]] = []
    for link in _POSSIBLE_LINK.finditer(text, md.body_start):
        path = _path_in_skill(link[1] or link[2])
        if path and len(broken) < _MAX_REPORTED * 10:
            folder, steps = skill.folder, path.split("/")
            while steps and steps[0] in names_in(folder) and not folder.is_symlink():
                folder /= steps.pop(0)
            if steps and not folder.is_symlink():
                broken.append((link, path, steps[0], names_in(folder)))
    real_links = _real_links(text, md.body_start, [link for link, *_ in broken]) if broken else ()
    for link, path, step, beside in [broken[index] for index in real_links][:_MAX_REPORTED]:
        if other_case := [name for name in beside if name.lower() == step.lower()]:
            message = f"The link to {show(path)} breaks wherever letter case counts."
            fix = f"Write {show(other_case[0])} in place of {show(step)}."
        else:
            message = f"The linked file {show(path)} is missing."
            fix = suggest(step, beside, "Add the file, or remove the link.")
        place = md.source.place(*link.span(1 if link[1] else 2))
        yield CodedProblem("X_LINK_BROKEN", Problem(message, fix, place))


def _names_in(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if not folder.is_symlink() and folder.is_dir() else set()


def _path_in_skill(target: str) -> str | None:
    """None for a URL, an anchor, a placeholder or a place outside the skill."""
    path = unquote(
        re.split("[#?]", with_skill_dir(target).replace("$SKILL_DIR/", "./", 1))[0].replace(
            "\\_", "_"
        )
    )
    is_placeholder = re.search(r"[{}<>$*…]|\.\.\.", path) or not re.search("[./]", path)
    if is_placeholder or re.match(r"[A-Za-z][\w+.-]*:|[/~]|www\.", path):
        return None
    path = posixpath.normpath(path)
    return None if path.split("/")[0] in (".", "..") else path


def _real_links(text: str, start: int, candidates: list[re.Match[str]]) -> list[int]:
    """The indexes of the candidates that Markdown renders as links, and not as code."""
    from skillpact.analysis.markdown import blocks

    pieces = []
    for index, candidate in enumerate(candidates):
        target_start, target_end = candidate.span(1 if candidate[1] else 2)
        pieces += [text[start:target_start], f"candidate:{index}"]
        start = target_end
    links = (link for block in blocks("".join([*pieces, text[start:]])) for link in block.links)
    found = {link.text.removeprefix("candidate:") for link in links}
    return [index for index in range(len(candidates)) if str(index) in found]
