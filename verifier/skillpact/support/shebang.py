"""The first line of a script."""

import os
import re


def interpreter_of(script: str) -> str | None:
    """The program that a script's first line names."""
    try:
        with open(script, "rb") as file:
            return interpreter_in(file.read(256))
    except OSError:
        return None


def interpreter_in(content: bytes) -> str | None:
    line = re.match(rb"#!([^\n\0]{0,254})", content)
    words = os.fsdecode(line[1]).split() if line else []
    return next((word for word in words if not re.fullmatch(r"(.*/)?env|-.*|\w+=.*", word)), None)
