"""A short cut for the usual line: plain commands, joined by operators, with nothing nested.

Only its words are read here. What its operators mean is asked of the grammar, once for each shape.
"""

import re
from functools import lru_cache

from skillpact.analysis.shell.quoting import unquote
from skillpact.analysis.shell.script import Redirection, Script, ShellCommand, Word

_LONGEST = 2000
_PLAIN = r"[\w./:=@%+,-]"
# Atomic groups, as `(...)*+` keeps part of a failed round in early releases of Python 3.11.
_WORD = rf"""(?>(?:{_PLAIN}++|[*?~]|'[ -&(-~]*+'|"[ !#%-\[\]-_a-~]*+")+)"""
_NAME = (
    r"(?!(?:case|coproc|declare|do|done|elif|else|esac|exec|exit|export|fi|for|function|if|in"
    r"|local|readonly|return|select|set|then|trap|typeset|unset|until|while)\b)[A-Za-z./][\w./-]*+"
)
_SIMPLE = rf"{_NAME}(?>(?: ++(?:2>&1(?![^ ;|&])|(?:2?>>?|<) *+{_WORD}|{_WORD}))*)"
_FLAT = re.compile(rf"{_SIMPLE}(?>(?: *+(?:&&|\|\|?|;) *+{_SIMPLE})*) *+", re.ASCII)
_TOKEN = re.compile(rf" *+(?:(&&|\|\|?|;)|2>&1|(?:2?(>>?)|(<))? *({_WORD}))", re.ASCII)
_IS_PLAIN = re.compile(f"{_PLAIN}+").fullmatch


def read_flat(text: str) -> Script | None:
    if len(text) > _LONGEST or not _FLAT.fullmatch(text):
        return None
    words: list[Word] = []
    redirections: list[Redirection] = []
    parts, shape = [(words, redirections)], ""
    for operator, writes, reads, word in _TOKEN.findall(text):
        if operator:
            shape += f"{'cd' if words[0].text == 'cd' else 'x'} {operator} "
            parts.append((words := [], redirections := []))
        elif writes or reads:
            redirections.append(Redirection(bool(writes), _word(word)))
        elif word:
            words.append(_word(word))
    commands = [
        ShellCommand(
            tuple(words), (), tuple(redirections), None, 1, like.status, (), like.reads_pipe
        )
        for (words, redirections), like in zip(parts, _commands_of(shape), strict=True)
    ]
    return Script(tuple(commands), frozenset(), None)


@lru_cache(maxsize=4096)
def _word(text: str) -> Word:
    return Word(text) if _IS_PLAIN(text) else unquote(text)[0]


@lru_cache(maxsize=256)
def _commands_of(shape: str) -> tuple[ShellCommand, ...]:
    from skillpact.analysis.shell.reader import read

    return read(f"{shape}x".encode()).commands
