"""Checks of the two files as wholes: present, readable, in shape and about the same skill."""

import os
from collections.abc import Iterator
from typing import Any

from skillpact.skill import contract as contract_model
from skillpact.skill import skill_md
from skillpact.skill.contract import Contract
from skillpact.skill.contract_reader import UnsupportedVersion
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Place, Problem, Source, Unreadable
from skillpact.skill.strict_json import Pointer
from skillpact.support.wording import count, nearest, show


def check_skill_md_is_readable(skill: Skill) -> Iterator[CodedProblem]:
    if isinstance(skill.skill_md, Unreadable):
        yield CodedProblem("FRONTMATTER_MISSING", skill.skill_md.problem)
    elif skill.skill_md:
        yield from _check_bom(skill.skill_md.source)
    elif misnamed := [name for name in _names_in(skill) if name.lower() == "skill.md"]:
        message = f"Harnesses look for SKILL.md, in capitals, and do not find {misnamed[0]}."
        fix = f"Run `git mv {misnamed[0]} SKILL.md` to rename it."
        if misnamed[0] == skill_md.FILE_NAME:
            message, fix = "SKILL.md is a link that leads nowhere.", "Replace it with the file."
        yield CodedProblem(
            "SKILL_MD_MISSING", Problem(message, fix, Place(skill.shown(misnamed[0])))
        )
    else:
        from skillpact.skill.discovery import is_archive

        has = "has no SKILL.md" if skill.folder.is_dir() else "is not a folder"
        fix = "Name the folder that holds the skill's SKILL.md."
        if is_archive(skill.path):
            fix = "Unpack it, or give it to `skillpact check`, which takes archives."
        place = Place(skill.shown(skill_md.FILE_NAME))
        yield CodedProblem("SKILL_MD_MISSING", Problem(f"{show(skill.path)} {has}.", fix, place))


def check_contract_is_readable(skill: Skill) -> Iterator[CodedProblem]:
    if error := skill.unreadable_contract:
        is_unsupported = isinstance(error, UnsupportedVersion)
        code = "CONTRACT_VERSION_UNSUPPORTED" if is_unsupported else "CONTRACT_JSON"
        yield CodedProblem(code, error.problem)
    elif skill.contract:
        yield from _check_bom(skill.contract.document.source)
    else:
        near = misnamed_contract(skill)
        fix = "Draft one with `skillpact init`, or admit the skill with `allow-uncontracted`."
        if skill.contract_inside != contract_model.FILE_NAME or not skill.folder.is_dir():
            fix = "Correct its path."
        yield CodedProblem(
            "CONTRACT_MISSING",
            Problem(
                f"The contract {show(skill.contract_path)} does not exist.",
                f"If {show(near)} is the contract, rename it." if near else fix,
                Place(skill.shown(skill_md.FILE_NAME) if skill.skill_md else skill.contract_path),
            ),
        )


def misnamed_contract(skill: Skill) -> str | None:
    json_files = [name for name in _names_in(skill) if name.lower().endswith(".json")]
    return nearest(os.path.basename(skill.contract_path), json_files) if json_files else None


def check_schema(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for each in contract.schema_problems:
        yield CodedProblem("SCHEMA", each.problem)


def check_names_agree(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    name = skill.skill_md.get("name") if isinstance(skill.skill_md, SkillMd) else None
    if isinstance(name, str) and contract.name and contract.name != name:
        message = f"The contract is for {show(contract.name)}, but SKILL.md says {show(name)}."
        fix = "Use the same name in both."
        yield CodedProblem("NAME_MISMATCH", contract.problem(("skill", "name"), message, fix))


def check_draft_is_confirmed(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    data, text = contract.document.data, contract.document.source.text
    markers: list[Pointer] = []
    if "TODO(" in text or "\\u00" in text:
        markers += _todo_markers({key: value for key, value in data.items() if key != "x"}, ())
    for tool in ("init", "import"):
        section = data["x"].get(tool) if isinstance(data.get("x"), dict) else None
        if isinstance(section, dict) and section.get("uncertain"):
            markers.append(("x", tool, "uncertain"))
    if markers:
        message = f"This is a draft, with {count(len(markers), 'marker')} left."
        fix = 'Confirm each guess: replace every "TODO(…)", and empty the "uncertain" list.'
        yield CodedProblem("UNCONFIRMED_DRAFT", contract.problem(markers[0], message, fix))


CONTRACT_CHECKS = (check_schema, check_names_agree, check_draft_is_confirmed)


def _todo_markers(value: Any, at: Pointer) -> Iterator[Pointer]:
    if isinstance(value, str) and "TODO(" in value:
        yield at
    elif isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _todo_markers(member, (*at, step))


def _check_bom(source: Source) -> Iterator[CodedProblem]:
    if source.has_bom:
        message = "The file starts with a byte-order mark (BOM), which some tools cannot read."
        yield CodedProblem(
            "X_BOM", Problem(message, "Save it as UTF-8 without a BOM.", source.place(0))
        )


def _names_in(skill: Skill) -> list[str]:
    return sorted(os.listdir(skill.folder)) if skill.folder.is_dir() else []
