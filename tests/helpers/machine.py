"""What the tests need from the machine."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BASE_PYTHON = Path(sys.base_prefix, "bin", "python3")
ORIGINAL_ENVIRONMENT = dict(os.environ)


def require(condition, what):
    if not condition:
        (pytest.fail if os.environ.get("SKILLPACT_TEST_STRICT") else pytest.skip)(f"needs {what}")


def installed(name):
    search = f"{Path(sys.executable).parent}{os.pathsep}{ORIGINAL_ENVIRONMENT['PATH']}"
    found = shutil.which(name, path=search)
    require(found, name)
    return found


def plain_path():
    """The system's folders, and then those with a Python and a Node, wherever they are."""
    node = shutil.which("node", path=ORIGINAL_ENVIRONMENT["PATH"])
    folders = ["/usr/bin", "/bin", BASE_PYTHON.parent, *([Path(node).parent] if node else [])]
    return os.pathsep.join(dict.fromkeys(map(str, folders)))


def with_loopback_only(*options):
    """The start of a command that runs the rest in a network namespace of its own."""
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    helper = Path(__file__).with_name("loopback_world.py")
    return [
        installed("unshare"),
        *as_root,
        "--net",
        "--mount",
        sys.executable,
        helper,
        *options,
        "--",
    ]


def processes_with(marker):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in command_line.read_bytes():
                found.append(command_line.parent.name)
        except OSError:
            continue
    return found
