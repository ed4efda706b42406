"""`skillpact sign`: the command to sign a contract with a key."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from skillpact.arguments.common import add_skill, named_skill, readable_contract, roots_of
from skillpact.report.console import Console
from skillpact.rules.validation import validate
from skillpact.skill.contract import ROLES, Contract
from skillpact.skill.loader import Skill
from skillpact.support.errors import Refusal
from skillpact.trust.roots import Roots
from skillpact.trust.signing import clear_leftovers, sign_with_key


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    parser.add_argument(
        "key_file", type=Path, metavar="KEYFILE", help="a private key from `keygen`"
    )
    parser.add_argument("--signer", default="", metavar="TEXT", help="a label; it is not signed")
    add_role(parser)


def add_role(parser: ArgumentParser) -> None:
    parser.add_argument("--role", choices=ROLES, default="author", help="only an author gives L3")


def run(arguments: Namespace, console: Console) -> int:
    skill, roots = named_skill(arguments), roots_of(arguments)
    contract = signable_contract(skill, roots)
    public_key = sign_with_key(
        skill, contract, roots, arguments.role, arguments.key_file, arguments.signer
    )
    sentence = f"Signed {skill.contract_path} as {arguments.role} with {public_key}"
    return console.say({"ok": True, "public_key": public_key}, sentence)


def signable_contract(skill: Skill, roots: Roots) -> Contract:
    """A signature over stale hashes would vouch for files that are not there."""
    contract = readable_contract(skill)
    if contract.integrity is None:
        raise Refusal("The contract lists no hashes yet. Run `skillpact hash` first.")
    for error in validate(clear_leftovers(skill), roots).errors:
        if error.code == "SCHEMA" or error.code.startswith("INTEGRITY_"):
            raise Refusal(f"Nothing was signed. {error.code} at {error.problem.located}")
    return contract
