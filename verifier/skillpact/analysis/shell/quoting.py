"""Takes the quotes off a word, and tells whether anything in it expands."""

import re

from skillpact.analysis.shell.script import Word

HOLE = "\0"  # stands for an expansion that the grammar has found

_PIECE = re.compile(
    r"""\\(.)|'([^']*)'|\$'((?:\\.|[^'\\])*)'|\$?"((?:\\.|[^"\\]+)*+)"|(\$\$|[\w./-]+|.)""", re.S
)
_INERT_PIECE = re.compile(r"""'([^'\0]*+)'|"([^"$`\\\0]*+)"|([\w./:=@%+,-]++)""")
_INERT = re.compile(f"(?:{_INERT_PIECE.pattern})++")
_PARAMETER = re.compile(r"\0|\$[\w@#$!?*\[{-]")
_PATTERN = re.compile(r"[*?(]|\[[^\[]*\]|\{[^{]*(?:,|\.\.)|(?:^|[=:])~")
_SUBSTITUTION = re.compile(r"`|\$\(")
_ESCAPE = re.compile(r"\\.", re.S)
_ANSI_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def hides_substitution(text: str) -> bool:
    return bool(_SUBSTITUTION.search(_ESCAPE.sub("_", text.replace("\\\n", ""))))


def unquote(masked: str) -> tuple[Word, bool]:
    """The word, and whether it is one word with no substitution that the grammar missed."""
    if _INERT.fullmatch(masked):
        return Word("".join(map("".join, _INERT_PIECE.findall(masked)))), True
    text, bare, expanding, is_literal = [], [], [], True
    for piece in _PIECE.finditer(masked):
        escaped, single, ansi, double, plain = piece.groups()
        if escaped == "\n":
            continue
        bare.append(plain or "'")
        if ansi is not None:
            text.append(_ESCAPE.sub(lambda found: _ANSI_ESCAPES.get(found[0][1], found[0]), ansi))
            is_literal &= all(found[1] in _ANSI_ESCAPES for found in _ESCAPE.findall(ansi))
        elif double is not None:
            text.append(re.sub(r'\\(?:([$`"\\])|\n)', r"\1", double))
            expanding.append("'" + _ESCAPE.sub("'", double.replace("\\\n", "")) + "'")
        else:
            text.append(escaped or single or plain or "")
            expanding.append(plain or "'")
        if plain in ("'", '"', "\\", " ", "\t", "\n", ";", "&", "|", "<", ">"):
            expanding.append("`")
    active = "".join(expanding)
    is_literal &= not (_PARAMETER.search(active) or _PATTERN.search("".join(bare)))
    return Word("".join(text), is_literal), not _SUBSTITUTION.search(active)
