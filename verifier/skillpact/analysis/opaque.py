"""Recognises what cannot be read: binaries, other languages and invisible text."""

import posixpath
import re

from skillpact.analysis.traits import Traits
from skillpact.support.wording import word_set

_CODE_MAGIC = (
    b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm"
)  # fmt: skip
_BYTECODE = frozenset([".pyc", ".pyo", ".class", ".jar", ".pkl", ".pickle"])
_PACKED = word_set(".exe .dll .so .dylib .node .bin .whl .pyz .zip .tar .gz .tgz .7z .xz")
_SCRIPTED = word_set(
    ".rb .pl .php .ps1 .psm1 .bat .cmd .vbs .lua .r .scpt .applescript .fish .ipynb .swift"
)
_COMPILED = word_set(".go .rs .c .cc .cpp .java .kt .cs .m")
# Tag characters and selectors can spell a whole text, and the others reorder what a person sees.
# A flag's tags, an emoji's selector and the joiners of real scripts are none of that.
_INVISIBLE = re.compile(
    r"(?<![\U0001f3f4\U000e0020-\U000e007f])[\U000e0000-\U000e007f]|[\U000e0000-\U000e007f]{8}"
    r"|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3}|[\u200b-\u200d\u2060-\u2064\ufeff]{4}|[\u202d\u202e]"
)
_MAY_BE_INVISIBLE = re.compile(
    r"[\u200b-\u200d\u202d\u202e\u2060-\u2064\ufe00-\ufeff\U000e0000-\U000e01ef]"
)


def why_unreadable(path: str, start: bytes, *, is_material: bool) -> str | None:
    """For a file of no language that we parse. None: it is data, or a sample to be compiled."""
    ending = posixpath.splitext(path)[1].lower()
    if ending in _BYTECODE:
        return "it is bytecode"
    if start.startswith(_CODE_MAGIC) or ending in _PACKED or (not ending and b"\0" in start):
        return "it is a binary"
    is_build = ending in _COMPILED or posixpath.basename(path).lower() in ("makefile", "justfile")
    is_source = ending in _SCRIPTED or (is_build and not is_material)
    return "its language is not read" if is_source or start.startswith(b"#!") else None


def note_invisible_text(traits: Traits) -> None:
    text = traits.source.text
    if text.isascii() or not _MAY_BE_INVISIBLE.search(text):
        return
    lines = (traits.source.place(found.start()).line for found in _INVISIBLE.finditer(text))
    for line in list(dict.fromkeys(lines))[:20]:
        traits.opaque("it holds invisible text", line)
