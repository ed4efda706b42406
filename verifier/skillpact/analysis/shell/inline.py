"""The little that we need to know about a command such as `sh -c SCRIPT`.

This only decides whose doing something is and which programs to show. It never decides what ran.
"""

import os
import re
from collections.abc import Sequence

SHELLS = ("sh", "bash", "dash", "zsh")

_COMMAND_WORD = re.compile(
    r"""(?:^|[;&|({`!\n]|\b(?:if|while|until|then|else|do|exec)\b)\s*(?:\w+=\S*\s+)*"?([\w$./+-]+)"""
)
_LONGEST_SCRIPT = 10_000


def inline_script(argv: Sequence[str]) -> str | None:
    """The script of `sh -c`, `bash -euo pipefail -c` and their like."""
    words, is_inline = iter(argv[1:]), False
    for word in words:
        if not word.startswith("-"):
            return word if is_inline else None
        if not word.startswith("--"):
            is_inline |= "c" in word
            if word.endswith("o"):
                next(words, None)
    return None


def command_words(argv: Sequence[str]) -> list[str]:
    """The first word of each command in an inline script."""
    script = inline_script(argv) if os.path.basename(argv[0]) in SHELLS else None
    return _COMMAND_WORD.findall((script or "")[:_LONGEST_SCRIPT])
