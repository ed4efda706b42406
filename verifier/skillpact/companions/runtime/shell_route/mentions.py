"""A quick look at a command line, which spares most commands the parser and all that follows."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile

SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")

_LONGEST_LINE = 8000
_MAX_LOOKUPS = 500
_WORD = r"""(?:[^\s;&|()<>'"\\]|\\.|'[^']*'|"[^"]*")+"""
_EXPANDS = frozenset("$`*?[{")
_KEYWORDS = frozenset(("if", "then", "elif", "else", "while", "until", "do", "!", "{", "[", "[["))
_INTERPRETERS = frozenset(("python", "node", "tsx", "ruby", "perl"))
_SHELLS = ("sh", "bash", "dash", "zsh", "eval")
# Not taken from the table of launchers, which is slow to load. A test holds the two together.
_STARTS_OTHERS = frozenset(
    "source . exec command builtin env sudo nice nohup time timeout stdbuf"  # noqa: SIM905
    " xargs find bun bunx deno uv uvx npx npm pnpm yarn poetry pipenv pdm hatch pipx bundle"
    " case function coproc".split()
).union(_SHELLS)


def skill_holding(path: str) -> str | None:
    """The nearest folder, from a real path up, that is a skill."""
    while path != "/":
        if os.path.isfile(f"{path}/SKILL.md"):
            return path
        path = os.path.dirname(path)
    return None


def may_concern_a_skill(line: str, cwd: str) -> bool:
    """False only where no word leads into a skill, and it is plain what each command runs."""
    if len(line) > _LONGEST_LINE or "skillpact" in line or line.count("cd ") > 1:
        return True
    if not _is_plain_line(line, cwd):
        return True
    words = _words(line)
    folders = [cwd, *filter(os.path.isdir, (_joined(cwd, word) for word in words))]
    return len(words) * len(folders) > _MAX_LOOKUPS or leads_into_a_skill(line, folders)


def script_names(before: Sequence[str], named: str) -> list[str]:
    """The files that a launcher's operand may stand for."""
    if not before or before[-1] != "-m":
        return [named]
    return [f"{named.replace('.', '/')}{end}" for end in (".py", "/__main__.py")]


def leads_into_a_skill(text: str, folders: Iterable[str]) -> bool:
    """Whether the text names something that is in a skill, seen from any of the folders."""
    paths = (_joined(folder, word) for folder in folders for word in (".", *_words(text)))
    return any(skill_holding(os.path.realpath(path)) for path in filter(os.path.exists, paths))


def _is_plain_line(line: str, cwd: str) -> bool:
    if "<<" in line:
        line = re.sub(r"(?s)<<(['\"])(\w+)\1([^\n]*)\n.*?(?<=\n)\2(?=\n|$)", r"\3", line)
    while "$(" in line and (
        inner := re.search(r"\$\(((?:[^()'\"\\]|'[^']*'|\"[^\"(]*\")*)\)", line)
    ):
        if not _is_plain_line(inner[1], cwd):
            return False
        line = line.replace(inner[0], "$X")
    if "`" in line or "$(" in line or "<<" in line:
        return False
    commands: list[list[str]] = [[]]
    for token in re.findall(rf"[;&|()\n]|[0-9]*[<>]+&? *(?:{_WORD})?|{_WORD}", line, re.DOTALL):
        if token in ";&|()\n":
            commands.append([])
        elif token.lstrip("0123456789")[:1] not in ("<", ">"):
            commands[-1].append(token)
    return all(_is_plain(words, cwd) for words in commands)


def _is_plain(words: list[str], cwd: str) -> bool:
    words = list(dropwhile(lambda word: word in _KEYWORDS - {"[", "[["} or "=" in word, words))
    if not words or words[0] in _KEYWORDS:
        return True
    name = _program(words[0])
    if name in _INTERPRETERS:
        operand = next((word for word in words[1:] if not word.startswith("-")), "-")
        if _program(operand) in (*_INTERPRETERS, *_STARTS_OTHERS) or "=" in operand:
            return False
        is_simple = {"-W", "-X", "-r", "--require", "--import"}.isdisjoint(words)
        words = [words[0], operand] if is_simple else words
    elif name not in (*_STARTS_OTHERS, "cd", "pushd"):
        words = words[:1]
    elif any(_program(word) in _SHELLS for word in words):
        return False
    # Instructions name a script from their skill's folder, wherever the agent is.
    scripts = (word for word in map(_unquoted, words) if word.endswith(SCRIPT_ENDINGS))
    is_there = all(os.path.exists(_joined(cwd, word)) for word in scripts)
    return is_there and _EXPANDS.isdisjoint("".join(words))


def _program(word: str) -> str:
    return _unquoted(word).rpartition("/")[2].rstrip("0123456789.") or "."


def _unquoted(word: str) -> str:
    return word.replace("\\\n", "").translate(dict.fromkeys(b"\\'\""))


def _words(text: str) -> set[str]:
    words = map(_unquoted, re.findall(_WORD, text, re.DOTALL))
    return {*words, *re.findall(r"[\w.~/@+-]+", text)}


def _joined(folder: str, word: str) -> str:
    return os.path.join(folder, os.path.expanduser(word.replace("\0", "")))
