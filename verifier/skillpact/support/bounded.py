"""Calls a function in a process of its own, so that a stranger's pattern cannot hang us."""

import json
import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

SECONDS = 10
_MEMORY = 2 * 2**30

Result = TypeVar("Result")


class TookTooLong(Exception):
    """The function did not return in time."""


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """The function must be at the top of a module, and take and return JSON values."""
    import subprocess

    request = json.dumps([function.__module__, function.__name__, arguments])
    start = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as b; b.serve()"
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", start],
            input=request.encode(),
            capture_output=True,
            timeout=SECONDS,
            check=True,
        )
    except (subprocess.TimeoutExpired, subprocess.CalledProcessError):
        raise TookTooLong(f"it took over {SECONDS} s or {_MEMORY >> 30} GiB") from None
    result: Result = json.loads(done.stdout)
    return result


def serve() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS + 1, SECONDS + 1))
    module, name, arguments = json.load(sys.stdin)
    json.dump(getattr(import_module(module), name)(*arguments), sys.stdout)


def first_group(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None
