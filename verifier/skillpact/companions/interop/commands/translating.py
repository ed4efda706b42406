"""What `policy-compile` and `export` share: the ways in which a translation is handed over."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skillpact.arguments import policy_options
from skillpact.companions.interop.targets.translation import Translation
from skillpact.policy.composition import SetDecision
from skillpact.report.console import Console
from skillpact.report.safe_text import one_line
from skillpact.report.terminal import Terminal
from skillpact.support import atomic
from skillpact.support.errors import Refusal, UsageError


def add_delivery(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--render", action="store_true", help="print only the file; what is lost goes to stderr")
    add("--output", "-o", type=Path, metavar="DIR", help="write the files below this folder")
    add("--force", action="store_true", help="with --output: replace files that exist")


def require_valid(arguments: Namespace, decided: SetDecision) -> None:
    """What an invalid skill does is not known, so no setting could be strict enough."""
    if arguments.render and arguments.output:
        raise UsageError("Give either `--render` or `--output DIR`.")
    if arguments.force and not arguments.output:
        raise UsageError("`--force` replaces the files that `--output` writes. Give both.")
    for name, skill in decided.skills.items():
        if skill.cause.place:
            raise Refusal(f"{skill.cause.place}: {name} is refused. {skill.cause.why}")


def deliver(
    translation: Translation,
    keys: Mapping[str, Any],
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
    written = _write(translation, arguments) if arguments.output and not errors else []
    cause, worst = decided.causes()

    def lines(terminal: Terminal) -> Iterator[str]:
        yield from policy_options.problems_text("warning", decided.policy.warnings, terminal)
        for name, content in () if written else translation.files.items():
            yield terminal.paint(name, "strong")
            yield from map(terminal.paint, content.expandtabs(4).split("\n"))
        for label, style, items in (
            ("lossy", "warning", translation.lossy),
            ("error", "error", errors),
            ("wrote", "good", written),
        ):
            yield from (f"{terminal.paint(label, style)}: {terminal.paint(item)}" for item in items)

    data = {
        "ok": not errors,
        "decision": cause.decision,
        "decision_worst_case": worst.decision,
        **keys,
        "files": translation.files,
        "written": written,
        "lossy": translation.lossy,
        "warnings": policy_options.warnings_json(decided.policy),
    }
    return console.result(data, lines)


def _write(translation: Translation, arguments: Namespace) -> list[str]:
    folder: Path = arguments.output
    files = {folder / name.removeprefix("~/"): text for name, text in translation.files.items()}
    for path in files:
        parent = next(each for each in path.absolute().parents if os.path.lexists(each))
        if not parent.is_dir() or (path.exists() and not path.is_file()):
            raise Refusal(f"Cannot write {path}: something is in the way. Name another folder.")
        if os.path.lexists(path) and not arguments.force:
            raise Refusal(f"{path} exists. Merge the settings by hand, or give `--force`.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        (atomic.replace if arguments.force else atomic.create)(path, text.encode())
    return list(map(str, files))
