"""`skillpact hash`: the command to list the skill's files and their hashes in its contract."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_skill, named_skill, readable_contract, roots_of
from skillpact.report.console import Console
from skillpact.support.wording import count
from skillpact.trust.signing import write_hashes


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)


def run(arguments: Namespace, console: Console) -> int:
    skill = named_skill(arguments)
    hashed = write_hashes(skill, readable_contract(skill), roots_of(arguments))
    lists = "now lists" if hashed.changed else "already lists"
    sentences = [f"{skill.contract_path} {lists} {count(hashed.files, 'file')}."]
    if dropped := hashed.signatures_dropped:
        sentences.append(f"Dropped {count(dropped, 'signature')} that no longer held. Sign again.")
    return console.say({"ok": True, **hashed._asdict()}, *sentences)
