"""The arguments of the commands that hash, sign, release or verify many skills at once."""

import os
from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import (
    add_contract,
    add_repeatable,
    add_trust_config,
    readable_contract,
)
from skillpact.gate.request import Request
from skillpact.gate.sources import open_sources
from skillpact.skill.contract import Contract
from skillpact.skill.discovery import is_archive
from skillpact.skill.loader import Skill, load_skill
from skillpact.support.errors import Refusal


def add_skills(parser: ArgumentParser, meaning: str = "skills, or folders that hold them") -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help=meaning)
    add_repeatable(parser, "--exclude", "GLOB", "leave out the skills below this")
    add_contract(parser)
    add_trust_config(parser)


def named_skills(arguments: Namespace) -> Request:
    for path in arguments.paths:
        if not (os.path.exists(path) or "*" in path or "?" in path):
            raise Refusal(f"{path} does not exist. Name the folder of a skill.")
    return Request(tuple(arguments.paths), tuple(arguments.exclude), arguments.contract)


def skills_to_change(arguments: Namespace) -> list[tuple[Skill, Contract]]:
    """Each with its contract. One that has none is a refusal, before any is changed."""
    for path in filter(is_archive, arguments.paths):
        raise Refusal(f"{path} is an archive. Name the folder of a skill.")
    with open_sources(named_skills(arguments)) as sources:
        skills = sources.outermost() or [load_skill(arguments.paths[0], arguments.contract)]
    return [(skill, readable_contract(skill)) for skill in skills]
