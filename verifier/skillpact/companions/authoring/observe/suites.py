"""Recognises a command that runs a skill's own test suite, such as `pytest tests`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from shutil import which
from typing import Any

from skillpact.analysis.shell import Word
from skillpact.analysis.shell.launchers import launched, program_name
from skillpact.companions.authoring import skeleton
from skillpact.skill.contract_writer import add_requirement

# A suite is written to be run in the skill's folder, and finds its imports from there.
IN_THE_SKILL = ("env", "--chdir=$SKILL_DIR")

_RUNNERS = ("pytest", "py.test", "unittest", "bats", "jest", "vitest", "mocha")
_WITH_A_TEST_COMMAND = ("npm", "pnpm", "yarn", "bun", "deno", "go", "cargo")
_OF_A_SUITE = re.compile(r"(^|/)(_*tests?_*/|test_|conftest\.py)|[._](test|spec)\.\w+$|\.bats$")


def runner_of(words: Sequence[str]) -> str | None:
    """The name of the test runner that a command starts, if it starts one."""
    first = program_name(words[0])
    if first == "node" and "--test" in words[1:3]:
        return first
    if first in _WITH_A_TEST_COMMAND and [w for w in words[1:3] if w != "run"][:1] == ["test"]:
        return first
    name = next((program_name(w.text) for w in launched([Word(word) for word in words])), "")
    return name if name in _RUNNERS else None


def is_of_a_suite(path: str) -> bool:
    return bool(_OF_A_SUITE.search(path))


def require_runner(data: dict[str, Any], runner: str, program: str) -> None:
    """`program` is the first word of the command. As a package, pytest can be installed for CI."""
    if runner in ("pytest", "py.test") and not (program == runner and _stands_alone(program)):
        add_requirement(data, "packages", {"ecosystem": "pypi", "name": "pytest"})
        if program == runner:
            return
    skeleton.require_program(data, program)


def _stands_alone(program: str) -> bool:
    """Whether it has a virtualenv of its own, as from pipx, which `python3` does not see."""
    folder = Path(os.path.realpath(which(program) or "/")).parent
    python = Path(os.path.realpath(os.path.dirname(which("python3") or "/")))
    return os.path.isfile(folder.parent / "pyvenv.cfg") and folder != python
