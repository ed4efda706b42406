"""The first line of a script."""

import os
import re

# What pip and uv write where the path of Python is too long for a first line, or holds a space.
_THROUGH_A_SHELL = re.compile(rb"""#!/bin/sh\n'''exec' ["']?(/[^"'\n]*/python[\d.]*)["']? "\$0" """)


def interpreter_of(script: str) -> str | None:
    """The program that a script's first line names."""
    try:
        with open(script, "rb") as file:
            return interpreter_in(file.read(1024))
    except OSError:
        return None


def interpreter_in(content: bytes) -> str | None:
    if python := _THROUGH_A_SHELL.match(content):
        return os.fsdecode(python[1])
    line = re.match(rb"#!([^\n\0]{0,254})", content)
    words = os.fsdecode(line[1]).split() if line else []
    return next((word for word in words if not re.fullmatch(r"(.*/)?env|-.*|\w+=.*", word)), None)
