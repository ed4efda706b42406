"""The packages of python-uv tools: fetched once in the sandbox, and read-only ever after."""

import hashlib
import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from skillpact.companions.runtime.errors import SkillError
from skillpact.companions.runtime.tools import Tool
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.sandbox.command import Egress
from skillpact.sandbox.view import Mount
from skillpact.skill.inline_metadata import read_inline_metadata
from skillpact.skill.source import Source
from skillpact.support import host

SEEN_AT = "/skillpact/environment"
SECONDS = 600

_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")
_UV_SETTINGS = {
    "VIRTUAL_ENV": f"{SEEN_AT}/venv",
    "UV_LINK_MODE": "copy",
    "UV_COMPILE_BYTECODE": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_NO_PROGRESS": "1",
    "UV_NATIVE_TLS": "1",  # the system's certificates, as pip's users expect
}
PYTHON = f"{_UV_SETTINGS['VIRTUAL_ENV']}/bin/python"


def cache() -> Path:
    return host.own_folder("XDG_CACHE_HOME", ".cache") / "environments"


def prepared(environment: SkillEnvironment, tool: Tool) -> Mount:
    if not (folder := _folder_of(environment, tool)).is_dir():
        message = f"The packages of {tool.name} have not been fetched. Run `skillpact prepare`."
        raise SkillError("SKILL_ENGINE_UNAVAILABLE", message)
    return Mount(str(folder), SEEN_AT)


def prepare(environment: SkillEnvironment, tool: Tool, *, allows_local: bool) -> None:
    if (folder := _folder_of(environment, tool)).is_dir():
        return
    if not environment.has_program("uv"):
        raise SkillError("SKILL_ENGINE_UNAVAILABLE", "uv is not on PATH. Install it.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=folder.parent))
    try:
        _sync(environment, tool, unfinished, allows_local=allows_local)
        if not folder.is_dir():  # another process may have been quicker
            unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _sync(environment: SkillEnvironment, tool: Tool, folder: Path, *, allows_local: bool) -> None:
    assert tool.manifest
    index = {name: os.environ[name] for name in _INDEX_VARIABLES if os.environ.get(name)}
    # A package's build is a stranger's code, so it must not run beside the login of an index.
    has_login = any(urlsplit(url).username for url in index.values())
    argv = (
        "uv",
        "sync",
        "--quiet",
        "--active",
        "--script",
        tool.manifest.script,
        *["--no-build"] * has_login,
    )
    workspace = environment.new_workspace(is_for_cases=False)
    command = environment.command(argv, workspace, SECONDS, _UV_SETTINGS | index)
    command = command._replace(
        view=command.view.adding(Mount(str(folder), SEEN_AT, is_writable=True)),
        egress=Egress.of(lambda _: True, declares_local=True, allows_local=allows_local),
    )
    with closing(environment.launch(command)) as outcome:
        workspace.discard()
        if outcome.exit_code != 0:
            refusals = [
                f"{name} was refused: {why}." for name, why in outcome.hosts_refused.items()
            ]
            said = " ".join(refusals or [outcome.failure or outcome.stderr.tail(1000).strip()])
            raise SkillError("SKILL_PREPARE_FAILED", f"uv could not prepare {tool.name}: {said}")


def _folder_of(environment: SkillEnvironment, tool: Tool) -> Path:
    """One for each skill's list of packages, and for each Python."""
    assert tool.manifest
    script = Source.read(
        Path(environment.skill.files.locate(tool.manifest.path)), tool.manifest.path
    )
    block = read_inline_metadata(script.text)
    python = shutil.which("python3", path=environment.variables["PATH"]) or ""
    terms = (environment.skill.folder, block and block.text, os.path.realpath(python))
    key = hashlib.sha256(os.fsencode("\0".join(map(str, terms)))).hexdigest()[:32]
    return cache() / key
