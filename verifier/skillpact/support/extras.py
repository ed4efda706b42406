"""The libraries that are large and seldom needed. Each extra is named for the module it brings."""

import importlib.util
import json
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Literal

from skillpact.support.errors import MachineError

Extra = Literal["mcp", "model-signing", "sigstore"]
_installing = threading.Lock()


def has_extra(name: Extra) -> bool:
    with _installing:
        return bool(importlib.util.find_spec(name.replace("-", "_"))) or _install(name)


def require(name: Extra) -> None:
    if not has_extra(name):
        raise MachineError(f"The library `{name}` is missing. To use this, {advice(name)}.")


def advice(name: Extra) -> str:
    return f"run `pip install '.[{name}]'` in a clone of this verifier"


@cache
def _install(name: Extra) -> bool:
    """Our own installer leaves a way to fetch an extra later."""
    import subprocess

    recipe = Path(sys.prefix, "install-extra.json")
    if not recipe.is_file():
        return False
    command = [*json.loads(recipe.read_bytes()), name]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    importlib.invalidate_caches()
    return done.returncode == 0
