"""`skillpact sign-sigstore`: sign a contract with no key, as a workflow or a person."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_skill, add_staging, named_skill, roots_of
from skillpact.cli.sign import add_role, signable_contract
from skillpact.report.console import Console
from skillpact.trust.signing import require_identity, sign_keyless


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    add_role(parser)
    add_staging(parser)
    parser.add_argument(
        "--identity-token",
        metavar="TOKEN",
        help="default: the CI job's own, or a login in the browser",
    )


def run(arguments: Namespace, console: Console) -> int:
    if not arguments.identity_token:
        require_identity()
    skill, roots = named_skill(arguments), roots_of(arguments)
    contract = signable_contract(skill, roots)
    signer, entry = sign_keyless(skill, contract, roots, arguments.role, arguments.identity_token)
    return console.say(
        {
            "ok": True,
            "identity": entry["identity"],
            "issuer": entry["issuer"],
            "trusted_key": signer,
        },
        f"Signed {skill.contract_path} as {arguments.role}.",
        f"For `trusted-key`: {signer}",
    )
