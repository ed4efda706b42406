"""Finds the commands that might become a skill's cases."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from skillpact.analysis import shell
from skillpact.analysis.instructions import PLACEHOLDERS, SHELL_LABELS, command_lines
from skillpact.analysis.markdown import blocks
from skillpact.analysis.scripts import Code, CodeFile
from skillpact.analysis.shell.launchers import launched
from skillpact.skill.folder_names import with_skill_dir
from skillpact.skill.loader import Skill
from skillpact.skill.named_paths import named_in_words
from skillpact.skill.skill_md import SkillMd

_MAX_FOR_A_SCRIPT = 2
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_NODE_TEST = re.compile(r"[.-]test\.[cm]?js$")
_NOT_ITS_OWN = re.compile(r"(^|/)(node_modules|site-packages|fixtures|assets|templates|examples)/")
_LIKE_A_PATH = re.compile(r"\S*/\S*|\S+\.[A-Za-z]\w{0,7}")
_LIKE_A_PLACEHOLDER = re.compile(r"[A-Z][A-Z_]{2,}|\.\.\.|…|.*\[.*")
_BEFORE_A_PATH = re.compile(r"(<[^<>\n]+>|(?<!\$)\{+[\w-]+\}+)(?=/)")


class Candidate(NamedTuple):
    """A command, as it would be typed in the skill's folder."""

    command: str
    script: CodeFile | None = None  # None: it runs the skill's test suite
    is_help: bool = False


def suite_commands(skill: Skill) -> Iterator[Candidate]:
    paths = sorted(path for path in skill.files.entries if not _NOT_ITS_OWN.search(path))
    if tests := [*filter(_PYTHON_TEST.search, paths)]:
        folders = dict.fromkeys(posixpath.dirname(path) or path for path in tests)
        yield Candidate(shlex.join(["python3", "-m", "pytest", "-q", *folders]))
    if tests := [*filter(_NODE_TEST.search, paths)]:
        yield Candidate(shlex.join(["node", "--test", *tests]))


def documented_commands(skill: Skill, code: Code) -> Iterator[Candidate]:
    """Those of SKILL.md that run a script of the skill, and need no file that it lacks."""
    by_script: dict[str, dict[str, None]] = {}
    for text in _code_of(skill):
        for command in shell.parse(text).commands:
            words = launched(command.words)
            script = code.scripts.get(code.locate(words[0].text) or "") if words else None
            if not script or not code.is_for_use(script) or command.reads_pipe:
                continue
            arguments = [word.text for word in words[1:]]
            if all(word.is_literal for word in words[1:]) and _are_at_hand(arguments, skill):
                by_script.setdefault(script.path, {})[_command(script, *arguments)] = None
    for path, commands in by_script.items():
        for each in [*commands][:_MAX_FOR_A_SCRIPT]:
            yield Candidate(each, code.scripts[path])


def help_command(script: CodeFile) -> Candidate:
    return Candidate(_command(script, "--help"), script, is_help=True)


def usage_command(script: CodeFile) -> Candidate:
    """For a script that takes `--help` for a file's name, but says its usage if it gets none."""
    return Candidate(_command(script), script, is_help=True)


def _command(script: CodeFile, *arguments: str) -> str:
    """A script that imports the package that it is in can only be run as a module."""
    package, _, rest = script.path.partition("/")
    modules = (each.module.partition(".")[0] for each in script.traits.imports)
    if script.interpreter == "python3" and rest.endswith(".py") and package in modules:
        return shlex.join(["python3", "-m", script.path[:-3].replace("/", "."), *arguments])
    if re.search(r"\.[cm]?tsx?$", script.path):  # runners have no Bun, and may have an old Node
        return shlex.join(["npx", "-y", "tsx", script.path, *arguments])
    return shlex.join([*script.cli[:-1], script.path, *arguments])


def _code_of(skill: Skill) -> Iterator[str]:
    """Each command line of SKILL.md, with a variable in place of each placeholder."""
    if not isinstance(md := skill.skill_md, SkillMd):
        return
    for block in blocks(md.source.text[md.body_start :]):
        lines = [span.text for span in block.code if " " in span.text]
        if block.kind == "code" and block.label.lower() in (*SHELL_LABELS, "", "indented"):
            lines = re.split(r"(?<![\\|])\n", "\n".join(command_lines(block.text)))
        for line in lines:
            yield PLACEHOLDERS.sub("$UNKNOWN", _BEFORE_A_PATH.sub(".", with_skill_dir(line)))


def _are_at_hand(arguments: list[str], skill: Skill) -> bool:
    if {"--help", "-h"}.intersection(arguments):
        return False
    for path, is_for_output in named_in_words(arguments):
        is_missing = posixpath.normpath(path) not in skill.files.entries
        if path == "." or path.startswith(("/", "~", "..")) or _LIKE_A_PLACEHOLDER.fullmatch(path):
            return False
        if is_missing and not is_for_output and _LIKE_A_PATH.fullmatch(path):
            return False
    return True
