"""The innocent reasons for which a file's hash can differ."""

import hashlib
import os

_LARGEST_TEXT_FILE = 16 * 2**20


def explain_mismatch(path: str, expected: str) -> tuple[str, str] | None:
    """A cause and its fix, when git rather than a person changed the file."""
    if os.path.getsize(path) > _LARGEST_TEXT_FILE:
        return None
    with open(path, "rb") as file:
        content = file.read()
    if content.startswith(b"version https://git-lfs.github.com/spec/"):
        return (
            "is a Git LFS pointer, not the file that was hashed",
            "Run `git lfs pull`, or give actions/checkout `lfs: true`.",
        )
    with_lf = content.replace(b"\r\n", b"\n")
    for hashed_with, variant in (("LF", with_lf), ("CRLF", with_lf.replace(b"\n", b"\r\n"))):
        if hashlib.sha256(variant).hexdigest() == expected:
            return (
                f"differs only in its line endings: it was hashed with {hashed_with}",
                "Restore them, and put `* -text` in .gitattributes so that git leaves them alone.",
            )
    return None
