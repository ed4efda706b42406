"""`skillpact hash`: the command to list each skill's files and their hashes in its contract."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_format, roots_of
from skillpact.arguments.many_skills import add_skills, skills_to_change
from skillpact.report.console import Console
from skillpact.support.wording import count
from skillpact.trust.file_list import list_files
from skillpact.trust.signing import Hashed, clear_leftovers, write_hashes


def add_arguments(parser: ArgumentParser) -> None:
    add_skills(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    roots, skills = roots_of(arguments), skills_to_change(arguments)
    lists = [(skill, list_files(clear_leftovers(skill), contract)) for skill, contract in skills]
    notes = (f"{skill.path}: {note}" for skill, listed in lists for note in listed.notes())
    console.tell(map(console.terminal.paint, notes))
    results, rows, sentences = [], [], []
    for skill, (digests, untracked, ignored) in lists:
        results.append(hashed := write_hashes(skill, digests, roots))
        rows.append(
            {"path": skill.path, **hashed._asdict(), "untracked": untracked, "ignored": ignored}
        )
        verb = "now lists" if hashed.changed else "already lists"
        sentences.append(f"{skill.contract_path} {verb} {count(hashed.files, 'file')}.")
        if dropped := hashed.signatures_dropped:
            sentences += [f"Dropped {count(dropped, 'signature')} that no longer held. Sign again."]
    files, changed, kept, dropped = map(sum, zip(*results, strict=True))
    total = Hashed(files, bool(changed), kept, dropped)
    return console.say({"ok": True, **total._asdict(), "skills": rows}, *sentences)
