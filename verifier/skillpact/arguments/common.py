"""Arguments that several commands share, so that they are spelt alike."""

import os
from argparse import ArgumentParser, Namespace, _ActionsContainer
from typing import Any

from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill, load_skill
from skillpact.support.errors import Refusal, UsageError
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import certificate_files


def add_format(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "json"), help="default: text on a terminal, else json"
    )


def add_contract(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--contract", metavar="FILE", help="default: the skill's skill.contract.json"
    )


def add_root(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--root", metavar="DIR", help="where the skills with tools are (default: .)"
    )
    add_repeatable(parser, "--manifest", "FILE", "only this skill-runtime.json, within the root")


def add_skill(parser: ArgumentParser, *, is_optional: bool = False, verifies: bool = True) -> None:
    how_many: dict[str, Any] = {"nargs": "?"} if is_optional else {}
    parser.add_argument("folder", metavar="DIR", help="the skill's folder", **how_many)
    add_contract(parser)
    if verifies:
        add_trust_config(parser)
    add_format(parser)


def add_list(parser: _ActionsContainer, flag: str, metavar: str, meaning: str) -> None:
    parser.add_argument(flag, nargs="*", action="extend", default=[], metavar=metavar, help=meaning)


def add_repeatable(parser: _ActionsContainer, flag: str, metavar: str, meaning: str) -> None:
    parser.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{meaning}; repeatable"
    )


def add_trust(parser: ArgumentParser) -> None:
    add_list(parser, "--trusted-key", "KEY", "signers whose signature as author gives L3")


def add_trust_config(parser: ArgumentParser) -> None:
    parser.add_argument("--trust-config", metavar="FILE", help="a Sigstore instance of your own")


def add_staging(parser: ArgumentParser) -> None:
    parser.add_argument("--staging", action="store_true", help="use Sigstore's staging instance")


def roots_of(arguments: Namespace) -> Roots:
    """The trust roots that the flags name. No field of a contract can bring in staging."""
    if arguments.trust_config and not os.path.isfile(arguments.trust_config):
        raise UsageError(f"The trust configuration {arguments.trust_config} does not exist.")
    keys = getattr(arguments, "trusted_key", ())
    uses_staging = any("sigstore-staging:" in key for key in keys)
    uses_staging = uses_staging or getattr(arguments, "staging", False)
    return Roots(arguments.trust_config, uses_staging, certificates=certificate_files(keys))


def named_skill(arguments: Namespace) -> Skill:
    return load_skill(arguments.folder, arguments.contract)


def readable_contract(skill: Skill) -> Contract:
    if not skill.folder.is_dir():
        raise Refusal(f"{skill.path} is not a folder. Name the folder of a skill.")
    if skill.unreadable_contract:
        raise Refusal(skill.unreadable_contract.problem.located)
    if not skill.contract:
        raise Refusal(f"The contract {skill.contract_path} does not exist. Run `skillpact init`.")
    return skill.contract


def sound_contract(skill: Skill, part: str = "") -> Contract:
    """One that fits the schema, or whose `part` does."""
    contract = readable_contract(skill)
    for each in contract.schema_problems:
        if not part or each.damaged[:1] == (part,):
            raise Refusal(each.problem.located)
    return contract


def add_report_format(parser: ArgumentParser) -> None:
    forms = ("text", "github", "json", "sarif", "junit", "badge")
    parser.add_argument("--format", choices=forms, default="text")
