"""`skillpact migrate`: the command to move a contract to a later version of the format."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from skillpact.arguments.common import add_skill, named_skill, readable_contract
from skillpact.companions.authoring.migration import migrate
from skillpact.report.console import Console
from skillpact.skill.contract import VERSIONS
from skillpact.skill.contract_writer import contract_bytes
from skillpact.support import atomic
from skillpact.support.errors import Refusal
from skillpact.support.wording import show


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser, verifies=False)
    parser.add_argument("--to", default=VERSIONS[-1], metavar="VERSION", help="default: the latest")
    parser.add_argument("--write", action="store_true", help="save it; otherwise only show")


def run(arguments: Namespace, console: Console) -> int:
    if (target := arguments.to) not in VERSIONS:
        raise Refusal(f"{show(target)} is no version. Use {VERSIONS[0]} to {VERSIONS[-1]}.")
    skill = named_skill(arguments)
    contract = readable_contract(skill)
    data, changes, advice, needs_resign = migrate(contract, target)
    if is_written := bool(arguments.write and changes):
        atomic.replace(Path(skill.contract_path), contract_bytes(data))
        ending = f"Wrote {skill.contract_path}.{' Sign it again.' * needs_resign}"
    else:
        ending = "Give `--write` to save that." if changes else f"It is at {target} already."
    result = {
        "ok": True,
        "from": contract.version,
        "to": target,
        "changes": changes + advice,
        "written": is_written,
        "needs_resign": needs_resign,
    }
    return console.say(result, *(f"- {line}" for line in changes + advice), ending)
