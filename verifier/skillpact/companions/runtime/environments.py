"""The packages of python-uv tools: fetched once in the sandbox, and read-only ever after."""

from skillpact.companions.runtime.errors import SkillError
from skillpact.companions.runtime.tools import Tool
from skillpact.environment.packages.model import InstallFailure
from skillpact.environment.packages.wanted import WantedScript, read_script
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.sandbox.view import Mount


def prepared(environment: SkillEnvironment, tool: Tool) -> Mount:
    """The tool's virtual environment. Raises SkillError unless `prepare` has built it."""
    try:
        stored = environment.session.python_installer.prepared(
            _script(environment, tool).environment
        )
    except InstallFailure as failure:
        raise SkillError("SKILL_ENGINE_UNAVAILABLE", f"{tool.name}: {failure}") from None
    if not stored:
        message = f"The packages of {tool.name} have not been fetched. Run `skillpact prepare`."
        raise SkillError("SKILL_ENGINE_UNAVAILABLE", message)
    return stored.mount


def prepare(environment: SkillEnvironment, tool: Tool) -> None:
    installer, script = environment.session.python_installer, _script(environment, tool)
    try:
        installer.require_version(script.requires_python)
        installer.prepare(script.environment)
    except InstallFailure as failure:
        subject = f"{failure.package.name}, for {tool.name}" if failure.package else tool.name
        raise SkillError("SKILL_PREPARE_FAILED", f"{subject}: {failure}") from None


def _script(environment: SkillEnvironment, tool: Tool) -> WantedScript:
    assert tool.manifest
    if script := read_script(environment.skill, tool.manifest.path):
        return script
    message = f"{tool.manifest.path} must be a file of the skill itself, with a PEP 723 block."
    raise SkillError("SKILL_ENGINE_UNAVAILABLE", message)
