"""`skillpact sign-sigstore`: the command to sign contracts as a workflow or a person."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_staging, roots_of
from skillpact.cli.sign import add_signing, report_signing, signable_skills
from skillpact.report.console import Console
from skillpact.trust.signing import require_identity, sign_keyless


def add_arguments(parser: ArgumentParser) -> None:
    add_signing(parser)
    add_staging(parser)
    parser.add_argument(
        "--identity-token",
        metavar="TOKEN",
        help="default: the CI job's own, or a login in the browser",
    )


def run(arguments: Namespace, console: Console) -> int:
    if not arguments.identity_token:
        require_identity()
    roots = roots_of(arguments)
    skills = signable_skills(arguments, roots)
    identity, issuer, key, _ = sign_keyless(skills, roots, arguments.role, arguments.identity_token)
    signer = {"identity": identity, "issuer": issuer, "trusted_key": key}
    return report_signing(
        skills, signer, f"{arguments.role}.", console, f"For `trusted-key`: {key}"
    )
