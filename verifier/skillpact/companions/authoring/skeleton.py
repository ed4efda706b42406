"""The parts of a new contract that do not depend on what the skill does."""

import posixpath
from typing import Any

from skillpact.analysis.project import Project
from skillpact.analysis.scripts import CodeFile
from skillpact.audit import exemptions
from skillpact.skill.contract_writer import (
    MAX_SUMMARY,
    NO_VERSION,
    add_requirement,
    blank_contract,
    unused_id,
    valid_name,
)
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import FILE_NAME, SkillMd
from skillpact.support.wording import clip

_RUNTIMES = ("python3", "python", "node", "bash", "zsh", "uv", "deno", "bun", "ruby", "wasmtime")
ON_EVERY_SYSTEM = {
    *f"{exemptions.TEST_UTILITIES} {exemptions.SCRIPT_UTILITIES}".split(),
    *("sh", "date", "find", "xargs", "tee", "chmod", "mktemp", "ln", "rmdir", "seq", "du"),
}


def new_contract(skill: Skill, project: Project) -> dict[str, Any]:
    name = valid_name(skill.name) or valid_name(skill.folder.name) or "skill"
    data = blank_contract(name, project.version or NO_VERSION)
    licence = skill.skill_md.get("license") if isinstance(skill.skill_md, SkillMd) else None
    if isinstance(licence, str):
        data["skill"]["license"] = unmarked(licence)
    return data


def add_capability(
    data: dict[str, Any], id_parts: tuple[str, ...], summary: str, entry: dict[str, Any]
) -> dict[str, Any]:
    wanted = ".".join(valid_name(part) or "unnamed" for part in id_parts)
    capability = {
        "id": unused_id(wanted, data["capabilities"]),
        "summary": clip(unmarked(summary), MAX_SUMMARY),
        "entry": entry,
        "effects": [],
    }
    data["capabilities"].append(capability)
    return capability


def add_script(data: dict[str, Any], script: CodeFile, subcommand: str = "") -> dict[str, Any]:
    folder, file = posixpath.split(script.path)
    stem = posixpath.basename(folder) if file == "__main__.py" else posixpath.splitext(file)[0]
    words = [subcommand] if subcommand else []
    summary = script.traits.subcommands[subcommand] if subcommand else script.traits.summary
    summary = summary or f"Runs {' '.join([script.path, *words])}."
    return add_capability(data, ("tool", stem, *words), summary, {"cli": [*script.cli, *words]})


def add_guide(data: dict[str, Any]) -> dict[str, Any]:
    """The capability for what the agent itself does on the skill's instructions."""
    return add_capability(data, ("guide",), "The instructions.", {"doc": FILE_NAME})


def require_program(data: dict[str, Any], name: str, **details: Any) -> None:
    if name not in ON_EVERY_SYSTEM and "/" not in name:
        kind = "runtimes" if name in _RUNTIMES else "binaries"
        add_requirement(data, kind, {"name": name, **details})


def add_case(data: dict[str, Any], case: dict[str, Any]) -> None:
    cases = data.setdefault("tests", {}).setdefault("cases", [])
    cases.append(case | {"id": unused_id(case["id"], cases)})


def unmarked(text: str) -> str:
    """A skill's own text must not look like a draft's marker, or break the file's encoding."""
    return text.replace("TODO(", "TODO (").encode(errors="replace").decode().replace("\0", "")
