"""Repairs that have one right answer, and that let a skill do nothing more than before."""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from skillpact.rules.frontmatter import cut_comment
from skillpact.skill import skill_md
from skillpact.skill.contract import Contract
from skillpact.skill.contract_writer import valid_name
from skillpact.skill.loader import Skill, parse_contract
from skillpact.skill.skill_md import SkillMd, read_skill_md
from skillpact.skill.source import Source, Unreadable
from skillpact.support import atomic
from skillpact.trust.file_list import list_files
from skillpact.trust.roots import Roots
from skillpact.trust.signing import clear_leftovers, write_hashes

_PLAIN_VALUE = re.compile(r"(?P<key>[A-Za-z_][\w-]*:[ \t]+)(?P<value>[^\s'\"|>&!#].*?)[ \t]*")
_VERSION_NUMBER = re.compile(rb'("contract_version"\s*:\s*)(0\.[0-9])(?![0-9eE])')
_MAX_QUOTED = 20


class Repair(NamedTuple):
    """One file's content before and after a repair."""

    file: str
    reason: str
    before: bytes
    after: bytes


def repair(load: Callable[[], Skill], roots: Roots) -> Iterator[Repair]:
    """Applies each in turn."""
    skill = load()
    for find in (_skill_md_repairs, _contract_repairs):
        if not may_change(skill):
            return
        repairs = list(find(skill))
        for each in repairs:
            atomic.replace(Path(each.file), each.after)
            yield each
        skill = load() if repairs else skill
    if renewed := renew_hashes(skill, roots):
        yield renewed


def renew_hashes(skill: Skill, roots: Roots) -> Repair | None:
    contract = skill.contract
    if not contract or not contract.integrity or not may_change(skill):
        return None
    if contract.schema_problems:
        return None
    listed = list_files(clear_leftovers(skill), contract)
    if not write_hashes(skill, listed.digests, roots).changed:
        return None
    before, after = contract.document.source.raw, Path(skill.contract_path).read_bytes()
    reason = ". ".join(["renewed the hashes", *(note.rstrip(".") for note in listed.notes())])
    return Repair(skill.contract_path, reason, before, after)


def may_change(skill: Skill) -> bool:
    """A change would void a signature, and through a link it would reach another's file."""
    files = (skill.contract_path, skill.shown(skill_md.FILE_NAME))
    return not is_signed(skill) and not any(map(os.path.islink, files))


def is_signed(skill: Skill) -> bool:
    """A contract that cannot be read may be."""
    if skill.contract:
        integrity = skill.contract.document.data.get("integrity")
        return isinstance(integrity, dict) and bool(integrity.get("signatures"))
    source = _source(skill.contract_path)
    return bool(source and re.search(r'"(sig|bundle)"', source.text))


def _source(file: str) -> Source | None:
    try:
        return Source.read(Path(file), file)
    except (Unreadable, OSError):
        return None


def _skill_md_repairs(skill: Skill) -> Iterator[Repair]:
    return _mended(
        skill.shown(skill_md.FILE_NAME),
        ("put values in quotes", _with_quotes),
        ("named the skill as its folder is", lambda raw: _with_name(raw, skill)),
    )


def _contract_repairs(skill: Skill) -> Iterator[Repair]:
    return _mended(
        skill.contract_path,
        ("put the version in quotes", _with_quoted_version),
        ("named the skill as SKILL.md does", lambda raw: _with_skill_name(raw, skill)),
    )


def _mended(file: str, *mends: tuple[str, Callable[[bytes], bytes]]) -> Iterator[Repair]:
    if not (source := _source(file)):
        return
    raw = source.raw
    for reason, mend in (("removed the byte-order mark", _without_bom), *mends):
        if (mended := mend(raw)) != raw:
            yield Repair(file, reason, raw, mended)
            raw = mended


def _without_bom(raw: bytes) -> bytes:
    return raw.removeprefix(codecs.BOM_UTF8)


def _with_quotes(raw: bytes) -> bytes:
    """Only if the frontmatter can be read afterwards."""
    mended = raw
    for _ in range(_MAX_QUOTED):
        try:
            line = _misread_line(read_skill_md(Source("", mended)))
        except Unreadable as error:
            line = error.problem.place.line
        if line is None:
            return mended
        if not (found := _PLAIN_VALUE.fullmatch(_line(mended, line))):
            break
        quoted = json.dumps(found["value"], ensure_ascii=False)
        mended = _with_line(mended, line, found["key"] + quoted)
    return raw


def _misread_line(md: SkillMd) -> int | None:
    """Of a value that is meant as text, and that YAML cuts short or takes for something else."""
    for key in ("name", "description", "argument-hint"):
        field = md.fields.get(key)
        if not field or field.value is None or "\n" in md.source.text[field.start : field.end]:
            continue
        if not isinstance(field.value, str) or (key == "description" and cut_comment(md)):
            return md.place(key).line
    return None


def _with_name(raw: bytes, skill: Skill) -> bytes:
    """The name of a checkout is whatever it was cloned as, so it decides nothing."""
    name = skill.folder.name
    if valid_name(name) != name or not skill.contract_inside or (skill.folder / ".git").exists():
        return raw
    try:
        md = read_skill_md(Source("", raw))
    except Unreadable:
        return raw
    field = md.fields.get("name")
    if not field or field.value == name or "\n" in md.source.text[field.start : field.end]:
        return raw
    line = md.place("name").line
    is_alone = _line(raw, line).startswith("name:")
    return _with_quotes(_with_line(raw, line, f"name: {name}")) if is_alone else raw


def _line(raw: bytes, number: int) -> str:
    return b"".join(raw.splitlines()[number - 1 : number]).decode()


def _with_line(raw: bytes, number: int, text: str) -> bytes:
    lines = raw.splitlines(keepends=True)
    old = lines[number - 1]
    lines[number - 1] = text.encode() + old[len(old.rstrip(b"\r\n")) :]
    return b"".join(lines)


def _with_quoted_version(raw: bytes) -> bytes:
    if isinstance(parse_contract(raw, ""), Contract):
        return raw
    mended = _VERSION_NUMBER.sub(rb'\1"\2"', raw, count=1)
    return mended if isinstance(parse_contract(mended, ""), Contract) else raw


def _with_skill_name(raw: bytes, skill: Skill) -> bytes:
    """In place, so that the author's layout stays."""
    contract = parse_contract(raw, "")
    name = skill.skill_md.get("name") if isinstance(skill.skill_md, SkillMd) else None
    is_usable = isinstance(name, str) and name and valid_name(name) == name
    if not is_usable or not isinstance(contract, Contract) or contract.name in (None, name):
        return raw
    if not skill.contract_inside:  # it may be another skill's contract, named by mistake
        return raw
    place = contract.place("skill", "name")
    line = _line(raw, place.line)
    end = json.JSONDecoder().raw_decode(line, place.column - 1)[1]
    return _with_line(raw, place.line, f'{line[: place.column - 1]}"{name}"{line[end:]}')
