"""`skillpact sign`: the command to sign contracts with a key."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from skillpact.arguments.common import add_format, roots_of
from skillpact.arguments.many_skills import add_skills, skills_to_change
from skillpact.report.console import Console
from skillpact.rules.validation import validate
from skillpact.skill.contract import ROLES
from skillpact.support.errors import Refusal
from skillpact.trust.installed_copies import dropped_file_warnings
from skillpact.trust.private_files import ignored_files
from skillpact.trust.roots import Roots
from skillpact.trust.signing import Signable, clear_leftovers, sign_with_key


def add_arguments(parser: ArgumentParser) -> None:
    add_signing(parser)
    parser.add_argument(
        "key_file", type=Path, metavar="KEYFILE", help="a private key from `keygen`"
    )
    parser.add_argument("--signer", default="", metavar="TEXT", help="a label; it is not signed")


def add_signing(parser: ArgumentParser) -> None:
    add_skills(parser)
    add_format(parser)
    parser.add_argument("--role", choices=ROLES, default="author", help="only an author gives L3")


def run(arguments: Namespace, console: Console) -> int:
    roots = roots_of(arguments)
    skills = signable_skills(arguments, roots)
    key = sign_with_key(skills, roots, arguments.role, arguments.key_file, arguments.signer)
    return report_signing(skills, {"public_key": key}, f"{arguments.role} with {key}", console)


def signable_skills(arguments: Namespace, roots: Roots) -> list[Signable]:
    """A signature over stale hashes would vouch for files that are not there."""
    skills = skills_to_change(arguments)
    for skill, contract in skills:
        if contract.integrity is None:
            raise Refusal(f"{skill.contract_path} lists no hashes yet. Run `skillpact hash` first.")
        sifted = clear_leftovers(skill)
        for error in validate(sifted.without(ignored_files(sifted)), roots).errors:
            if error.code == "SCHEMA" or error.code.startswith("INTEGRITY_"):
                raise Refusal(f"Nothing was signed. {error.code} at {error.problem.located}")
    return skills


def report_signing(
    skills: Sequence[Signable], signer: dict[str, str], how: str, console: Console, *more: str
) -> int:
    warnings = [warning for skill, _ in skills for warning in dropped_file_warnings(skill)]
    data = {"ok": True, **signer, "skills": [s.path for s, _ in skills], "warnings": warnings}
    signed = (f"Signed {skill.contract_path} as {how}" for skill, _ in skills)
    return console.say(data, *(f"warning: {each}" for each in warnings), *signed, *more)
