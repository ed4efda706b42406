"""What `policy-compile` and `export` share: the ways in which a translation is handed over."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skillpact.arguments import policy_options
from skillpact.companions.interop.installations import decide_without_contract
from skillpact.companions.interop.targets.translation import Translation
from skillpact.companions.interop.writing import Written, merge_files, write_files
from skillpact.policy.composition import SetDecision, decide_set
from skillpact.report.console import Console
from skillpact.report.safe_text import one_line
from skillpact.report.terminal import Terminal
from skillpact.skill.loader import Skill
from skillpact.support.errors import Refusal, UsageError


def add_delivery(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--render", action="store_true", help="print only the file; what is lost goes to stderr")
    add("--output", "-o", type=Path, metavar="DIR", help="write the files below this folder")
    add("--force", action="store_true", help="with --output: drop all that the files hold")


def translatable(
    arguments: Namespace, skills: Mapping[str, Skill], decided: SetDecision
) -> SetDecision:
    """The decisions to translate. No setting could be strict enough for an invalid skill."""
    if arguments.render and arguments.output:
        raise UsageError("Give either `--render` or `--output DIR`.")
    if arguments.force and not arguments.output:
        raise UsageError("`--force` replaces the files that `--output` writes. Give both.")
    implied = {
        name: decision
        for name, skill in skills.items()
        if (decision := decide_without_contract(skill, decided.policy))
    }
    if implied:
        decided = decide_set({**decided.skills, **implied}, decided.policy)
    for name, skill in decided.skills.items():
        if skill.cause.place:
            raise Refusal(f"{skill.cause.place}: {name} is refused. {skill.cause.why}")
    return decided


def deliver(
    translation: Translation,
    keys: Mapping[str, Any],
    skills: Mapping[str, Skill],
    decided: SetDecision,
    arguments: Namespace,
    console: Console,
) -> int:
    """Prints or writes a translation. `keys` are the command's own in the JSON."""
    (main, text), *others = translation.files.items()
    errors = keys.get("schema_errors", ())
    if arguments.render and not errors:
        console.lines(text.split("\n")[:-1])
        notes = [f"warning: {warning.located}" for warning in decided.policy.warnings]
        notes += [f"lossy: {line}" for line in translation.lossy]
        notes += [
            f"{main} needs {name} beside it. `--output DIR` writes both." for name, _ in others
        ]
        sys.stderr.writelines(f"skillpact: {one_line(note)}\n" for note in notes)
        return 0
    writes = arguments.output and not errors
    written = _write(translation, skills, arguments) if writes else Written([], [], [], [])
    cause, worst = decided.causes()

    def lines(terminal: Terminal) -> Iterator[str]:
        yield from policy_options.problems_text("warning", decided.policy.warnings, terminal)
        for name, content in () if writes else translation.files.items():
            yield terminal.paint(name, "strong")
            yield from map(terminal.paint, content.expandtabs(4).split("\n"))
        for label, style, items in (
            ("lossy", "warning", translation.lossy),
            ("removed", "warning", written.removed),
            ("kept", "warning", written.kept),
            ("error", "error", [*errors, *written.conflicts]),
            ("wrote", "good", written.files or ["nothing, as nothing has changed"] * bool(writes)),
        ):
            yield from (f"{terminal.paint(label, style)}: {terminal.paint(item)}" for item in items)

    data = {
        "ok": not errors and not written.conflicts,
        "decision": cause.decision,
        "decision_worst_case": worst.decision,
        **keys,
        "files": translation.files,
        "written": written.files,
        "removed": written.removed,
        "kept": written.kept,
        "conflicts": written.conflicts,
        "lossy": translation.lossy,
        "warnings": policy_options.warnings_json(decided.policy),
    }
    return console.result(data, lines)


def _write(translation: Translation, skills: Mapping[str, Skill], arguments: Namespace) -> Written:
    folder, files, replaces = arguments.output, translation.files, arguments.force
    if translation.config is None:
        return write_files(folder, files, replaces=replaces)
    return merge_files(folder, files, [each.folder for each in skills.values()], replaces=replaces)
