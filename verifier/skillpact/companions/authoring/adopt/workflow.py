"""The workflow that runs the gate, pinned to the commit that this verifier came from."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from skillpact.skill.git import GitError, Repository
from skillpact.support.host import find_program

FILE = ".github/workflows/skills.yml"
UNPINNED = "OWNER/skillpact-verifier@COMMIT_SHA"

_ON_GITHUB = re.compile(r"(?:\w+://)?(?:[^/@]+@)?github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_PLAIN_PATH = re.compile(r"[\w.][\w./ @+-]*")  # it is no glob, no expression and no YAML
_TEMPLATE = """\
name: Skills
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
permissions:
  contents: read
  actions: read # with the next, to tell which commit a label accepted
  pull-requests: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - id: check
        uses: ACTION
        with:
INPUTS
      - if: ${{ !cancelled() && steps.check.outputs.patch }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: skillpact-patch
          path: ${{ steps.check.outputs.patch }}
"""


class Workflow(NamedTuple):
    """A workflow's settings. Paths are seen from the top of the repository."""

    action: str
    path: str = "."
    excluded: Sequence[str] = ()
    gates_widening: bool = False
    python: str = ""  # the version with which the cases were seen to pass

    @property
    def text(self) -> str:
        inputs = "\n".join(f"{' ' * 10}{line}" for line in self._inputs())
        return _TEMPLATE.replace("ACTION", self.action, 1).replace("\nINPUTS\n", f"\n{inputs}\n")

    def _inputs(self) -> Iterator[str]:
        if self.path != ".":
            yield f'path: "{self.path}"'
        yield "allow-uncontracted: true"
        if self.python:
            yield f'python-version: "{self.python}"'
        if self.gates_widening:
            yield "fail-on-widen: true"
        else:
            yield "# A new contract is a widening, so switch this on once they are merged:"
            yield "# fail-on-widen: true"
        yield "accept-label: widening-accepted"
        if self.excluded:
            yield "# These have errors, which `skillpact check` names. Remove each once it passes."
            yield "exclude: |"
            yield from (f"  {each}" for each in self.excluded)


def can_be_named(path: str) -> bool:
    return bool(_PLAIN_PATH.fullmatch(path))


def callers_python() -> str:
    """The version of the `python3` that tests get, such as 3.12."""
    with suppress(OSError, subprocess.SubprocessError):
        argv = [find_program("python3") or "", "-I", "--version"]
        said = subprocess.run(argv, capture_output=True, text=True, timeout=30, check=True).stdout
        return "".join(re.findall(r"^Python (3\.\d+)", said))
    return ""


def existing_workflow(top: Path) -> Path | None:
    """One that runs the verifier already."""
    for file in sorted((top / FILE).parent.glob("*.y*ml")):
        if file.is_file() and re.search(rb"(?m)^[^#\n]*\bskillpact\b", file.read_bytes()):
            return file
    return None


def installed_action() -> str:
    """As `uses` names it. UNPINNED where that cannot be told."""
    for address, commit in _origins():
        if (found := _ON_GITHUB.fullmatch(address)) and re.fullmatch(r"[0-9a-f]{40}", commit):
            return f"{found[1]}@{commit}"
    return UNPINNED


def _origins() -> Iterator[tuple[str, str]]:
    """What pip has recorded, and then the clones that this may have been installed from."""
    clones = [Path(__file__).parents[5]]
    with suppress(metadata.PackageNotFoundError, ValueError, LookupError):
        record = metadata.distribution("skillpact-verifier").read_text("direct_url.json")
        source = json.loads(record or "")
        if source["url"].startswith("file://"):
            clones.append(Path(unquote(source["url"].removeprefix("file://"))))
        yield source["url"], source["vcs_info"]["commit_id"]
    with suppress(OSError, ValueError, LookupError):  # as scripts/install.py has written it
        installer = json.loads(Path(sys.prefix, "install-extra.json").read_bytes())[2]
        clones.append(Path(installer).parents[1])
    for clone in (each for each in clones if (each / "verifier/skillpact").is_dir()):
        git = Repository(clone)
        with suppress(GitError):
            is_pushed = git.run("branch", "--remotes", "--contains=HEAD", "--list", "origin/*")
            if is_pushed and (clone / ".git").exists():
                address = git.run("config", "remote.origin.url")
                yield address.strip(), git.run("rev-parse", "HEAD").strip()
