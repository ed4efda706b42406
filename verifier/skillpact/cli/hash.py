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
    files, is_changed, kept, dropped = write_hashes(
        skill, readable_contract(skill), roots_of(arguments)
    )
    sentences = [
        f"{skill.contract_path} {'now' if is_changed else 'already'} lists {count(files, 'file')}."
    ]
    if dropped:
        sentences.append(f"Dropped {count(dropped, 'signature')} that no longer held. Sign again.")
    data = {
        "files": files,
        "changed": is_changed,
        "signatures_kept": kept,
        "signatures_dropped": dropped,
    }
    return console.say({"ok": True, **data}, *sentences)
