"""The warnings that come from reading all of a skill's files. `validate` does not run them."""

import ast
import os
import re
import warnings
from collections.abc import Iterator

from skillpact.analysis.scripts import CodeFile, Contents
from skillpact.rules import instructions
from skillpact.skill.files import Kind, is_in_git_folder
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Place, Problem, Source
from skillpact.support.host import repository_root
from skillpact.support.wording import show, word_set

_MAX_LINKS_REPORTED = 50
_INSTALLED = re.compile(r"(^|/)(node_modules|\.?venv)(/|$)")
_CONFLICT = re.compile(r"^<{7} .*", re.MULTILINE)
# A template, or what a later Python than ours may accept.
_MAY_BE_VALID = re.compile(
    r"""(?i:\br?[ft]r?["'])|^\s*(type|lazy|except)\b|\b(def|class)\s+\w+\[|[\[{(]\s*\*|\{[{%]""",
    re.MULTILINE,
)
_HOME = re.compile(
    r"(?<![\w./}>)~*-])(?:(?:/mnt/c)?/Users/|/home/|[A-Z]:\\{1,2}Users\\{1,2})([A-Za-z][\w.-]{2,})(?=[/\\])"
)
# Placeholders, and the accounts of containers, runners and hosted agents.
_NOBODYS_NAME = re.compile(
    r".*(user|name|example|test|demo|sample|doe|work|project|data).*|(you|my|some|xx).*"
)
_SHARED_ACCOUNTS = word_set(
    "admin administrator agent alice app bob bun circleci claude coder codespace default deploy "
    "dev developer docker foo git gitpod jane jenkins john jovyan linuxbrew node nonroot oai "
    "public root runner sandbox shared ubuntu vagrant victim vscode www"
)


def check_contents(skill: Skill, contents: Contents) -> Iterator[CodedProblem]:
    scripts = [each for each in contents.scripts.values() if contents.is_for_use(each)]
    sources = [script.traits.source for script in scripts]
    if isinstance(skill.skill_md, SkillMd):
        sources.insert(0, skill.skill_md.source)
        for check in instructions.CHECKS:
            yield from check(skill, skill.skill_md)
    yield from _check_symbolic_links(skill)
    yield from _check_home_paths(sources)
    for script in scripts:
        if "opaque" in script.traits.uses and (problem := _certain_syntax_error(script)):
            yield CodedProblem("X_SCRIPT_SYNTAX", problem)


def _check_symbolic_links(skill: Skill) -> Iterator[CodedProblem]:
    links = sorted(
        path
        for path, kind in skill.files.entries.items()
        if kind is Kind.LINK and not _INSTALLED.search(path) and not is_in_git_folder(path)
    )
    top = repository_root(skill.folder) if links else None
    problems = []
    for path in links:
        link = skill.folder / path
        # Whether something exists outside the checkout is not for a stranger to learn.
        if top and not os.path.realpath(link).startswith(os.path.join(top, "")):
            where = "out of the repository, so other copies of the skill lack it"
        elif not os.path.exists(link):
            where = f"to {show(os.readlink(link))}, which does not exist"
        else:
            continue
        message = f"The symbolic link {show(path)} leads {where}."
        fix = "Point it at a file of the repository, or remove it."
        problems.append(Problem(message, fix, Place(skill.shown(path))))
    return (CodedProblem("X_LINK_DANGLING", each) for each in problems[:_MAX_LINKS_REPORTED])


def _check_home_paths(sources: list[Source]) -> Iterator[CodedProblem]:
    """The first in each file."""
    for source in sources:
        if "Users" not in source.text and "/home/" not in source.text:
            continue
        for home in _HOME.finditer(source.text):
            name = home[1].lower()
            if name not in _SHARED_ACCOUNTS and not _NOBODYS_NAME.fullmatch(name):
                message = f"{show(home[0])} is one person's home folder, which others do not have."
                fix = "Start the path at the skill's folder, or at `~`."
                yield CodedProblem("X_HOME_PATH", Problem(message, fix, source.place(*home.span())))
                break


def _certain_syntax_error(script: CodeFile) -> Problem | None:
    """Our grammars for shell and JavaScript refuse some valid scripts, so they prove nothing."""
    source = script.traits.source
    if conflict := _CONFLICT.search(source.text):
        message = f"{show(script.path)} does not parse: it holds a merge conflict."
        return Problem(message, "Resolve the conflict.", source.place(*conflict.span()))
    if script.language != "python" or "python2" in source.line(1):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source.text)
    except SyntaxError as error:
        first = max(error.lineno or 1, 1)
        lines = source.text.split("\n")[first - 1 : max(first, error.end_lineno or 1)]
        if "f-string" not in error.msg and not _MAY_BE_VALID.search("\n".join(lines)):
            message = f"{show(script.path)} does not parse: {error.msg.rstrip('.?')}."
            return Problem(message, "Correct the syntax.", source.place_in_line(first, ""))
    except (ValueError, RecursionError, MemoryError):
        pass  # a limit of this Python, and no fault of the script
    return None
