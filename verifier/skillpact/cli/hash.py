"""`skillpact hash`"""

from argparse import ArgumentParser, Namespace

from skillpact.cli.arguments import add_skill, named_skill, readable_contract, roots_of
from skillpact.cli.console import Console
from skillpact.trust.sealing import write_hashes
from skillpact.wording import count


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
