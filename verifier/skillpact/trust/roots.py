"""Which Sigstore instance the caller relies on, and getting the library that speaks to it."""

import importlib.util
import json
import sys
import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

LIBRARY_ADVICE = "install this verifier with its `sigstore` extra"
_installing = threading.Lock()


class Roots(NamedTuple):
    config_file: str | None = None  # a client trust configuration, in place of the public one
    uses_staging: bool = False


def has_library() -> bool:
    with _installing:
        return bool(importlib.util.find_spec("sigstore")) or _install_library()


@cache
def _install_library() -> bool:
    """It is large and seldom needed, so our own installer leaves a way to fetch it later."""
    import subprocess

    recipe = Path(sys.prefix, "install-sigstore.json")
    if not recipe.is_file():
        return False
    done = subprocess.run(json.loads(recipe.read_bytes()), stdout=subprocess.DEVNULL, check=False)
    importlib.invalidate_caches()
    return done.returncode == 0
