"""`skillpact keygen`: the command to make an ed25519 key."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from skillpact.arguments.common import add_format
from skillpact.report.console import Console
from skillpact.trust.ed25519 import create_key


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "key_file", type=Path, metavar="KEYFILE", help="where to write the private key"
    )
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    public_key = create_key(arguments.key_file)
    return console.say(
        {"ok": True, "public_key": public_key},
        f"Wrote the private key to {arguments.key_file}. Keep it out of the skill and out of git.",
        f"The public key, for `trusted-key`: {public_key}",
    )
