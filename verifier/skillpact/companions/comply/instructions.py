"""The file under test: a skill, a rule, a command or an agent's definition."""

from pathlib import Path
from typing import Literal, NamedTuple

from skillpact.skill import skill_md
from skillpact.skill.contract import Contract
from skillpact.skill.loader import load_skill
from skillpact.skill.source import Source, Unreadable
from skillpact.support.errors import Refusal, UsageError

Kind = Literal["skill", "rule", "command", "agent"]

SPEC_SUFFIX = ".comply.yaml"

_KINDS_BY_FOLDER: dict[str, Kind] = {"commands": "command", "prompts": "command", "agents": "agent"}


class Instructions(NamedTuple):
    """A loaded instruction file, with its contract if it has one."""

    path: Path
    kind: Kind
    name: str  # by which a harness knows it
    description: str
    source: Source
    body_start: int
    contract: Contract | None


def file_of(named: str) -> Path:
    """A skill's folder stands for its SKILL.md."""
    path = Path(named, skill_md.FILE_NAME) if Path(named).is_dir() else Path(named)
    if not path.exists():
        raise UsageError(f"{path.as_posix()} does not exist. Name a skill, its file or a spec.")
    return path


def spec_path_of(file: Path) -> Path:
    return file.with_name(file.stem + SPEC_SUFFIX)


def read_source(path: Path) -> Source:
    try:
        return Source.read(path, path.as_posix())
    except Unreadable as error:
        raise Refusal(error.problem.located) from None


def load_instructions(path: Path, kind: Kind | None = None) -> Instructions:
    source, folder = read_source(path), path.absolute().parent
    is_skill = path.name == skill_md.FILE_NAME
    kind = kind or ("skill" if is_skill else _KINDS_BY_FOLDER.get(folder.name, "rule"))
    name, description, body_start = folder.resolve().name if is_skill else path.stem, "", 0
    try:
        parsed = skill_md.read_skill_md(source)
    except Unreadable as error:
        if kind == "skill":
            raise Refusal(error.problem.located) from None
    else:
        body_start, description = parsed.body_start, str(parsed.get("description") or "")
        if kind != "command" and isinstance(parsed.get("name"), str):
            name = parsed.get("name").strip() or name
    contract = _contract_beside(path) if is_skill else None
    return Instructions(path, kind, name, description, source, body_start, contract)


def _contract_beside(path: Path) -> Contract | None:
    skill = load_skill(str(path.parent))
    if skill.unreadable_contract:
        raise Refusal(skill.unreadable_contract.problem.located)
    if (contract := skill.contract) and not contract.is_sound("permissions"):
        raise Refusal(
            f"The permissions of the contract beside {path.as_posix()} are not valid. "
            "Run `skillpact validate` on the skill."
        )
    return contract
