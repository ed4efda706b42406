"""What was found in a skill's files, arranged for a person."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from skillpact.analysis.found import Found
from skillpact.analysis.programs import PLAIN_UTILITIES
from skillpact.gate.results import ProgramsRun
from skillpact.report.terminal import Cell, Terminal
from skillpact.support.wording import clip, count, listing

# What a reader most needs to see comes first.
HEADINGS = {
    "hook": "runs unasked",
    "opaque": "cannot be read",
    "secret": "secrets",
    "network": "reaches",
    "exec": "runs",
    "grant": "grants itself",
    "write": "writes",
    "read": "reads",
    "package": "packages",
    "variable": "variables",
    "utility": "utilities",
}
_FOLDED = ("utility", "variable")
_UNKNOWN = {"network": "a host", "exec": "a program", "read": "a path", "write": "a path"}


class Inspected(NamedTuple):
    """One skill or plugin, as `inspect` shows it."""

    path: str
    name: str
    found: tuple[Found, ...]
    programs: tuple[str, ...]
    has_code: bool
    has_contract: bool = False
    is_plugin: bool = False


def grouped(found: Iterable[Found]) -> dict[str, dict[str, list[Found]]]:
    """By heading and then by label, each with all the lines that show it."""
    groups: dict[str, dict[str, list[Found]]] = {key: {} for key in HEADINGS}
    for each in sorted(found, key=lambda e: (e.target is None, e.origin == "instructions")):
        is_utility = each.kind == "exec" and each.target in PLAIN_UTILITIES
        key = "secret" if each.is_secret else "utility" if is_utility else each.kind
        groups[key].setdefault(label(each), []).append(each)
    return {key: labels for key, labels in groups.items() if labels}


def label(found: Found) -> str:
    if found.target is None:
        return f"{_UNKNOWN[found.kind]} that is not determined"
    if found.kind in ("hook", "opaque"):
        return f"{clip(found.target, 70)}: {'when ' * (found.kind == 'hook')}{found.detail}"
    verb = f"{found.kind}s " if found.is_secret and found.effect else ""
    return f"{verb}{clip(found.target, 70)}"


def place_within(found: Found, folder: str) -> str:
    return f"{found.place.file.removeprefix(f'{folder}/')}:{found.place.line}"


def not_determined(found: Iterable[Found], folder: str) -> str:
    """A sentence on any hosts, programs and files that reading could not settle."""
    unsettled = (
        f"{_UNKNOWN.get(each.kind, 'what cannot be read')} at {place_within(each, folder)}"
        for each in found
        if each.kind == "opaque" or (each.target is None and each.kind in ("network", "exec"))
    )
    named = listing(unsettled, limit=3)
    return named and f"Not determined: {named}."


def programs_sentence(programs: ProgramsRun) -> str:
    """Empty for a skill that has none."""
    run, help_only, not_run = programs
    if not (total := len(run) + len(help_only) + len(not_run)):
        return ""
    sentences = [f"Cases ran {len(run):,} of its {count(total, 'program')}."]
    sentences += [f"Only with --help: {listing(help_only)}."] if help_only else []
    return " ".join(sentences + ([f"Never run: {listing(not_run)}."] if not_run else []))


def programs_cell(programs: ProgramsRun) -> str:
    total = sum(map(len, programs))
    return f"{len(programs.run):,} of {total:,}" if total else ""


def inspection_text(subjects: Sequence[Inspected], terminal: Terminal) -> Iterator[str]:
    for number, each in enumerate(subjects):
        if number:
            yield ""
        programs = count(len(each.programs), "program")
        kind = "plugin" if each.is_plugin else programs if each.has_code else "no code"
        aside = terminal.paint(f"({each.path}; {kind})", "faint")
        yield f"{terminal.paint(each.name, 'strong')} {aside}"
        rows = [row for group in grouped(each.found).items() for row in _rows(*group, each)]
        yield from terminal.table(rows, "  ") if rows else ["  Nothing was found in its files."]


def _rows(key: str, labels: dict[str, list[Found]], subject: Inspected) -> Iterator[list[Cell]]:
    style = "warning" if key in ("hook", "opaque", "secret") else ""
    if key in _FOLDED:
        yield [(HEADINGS[key], "strong"), (clip(" ".join(labels), 70), ""), ("", "")]
        return
    for number, (text, lines) in enumerate(labels.items()):
        first = lines[0]
        notes = [
            *[f"and {len(lines) - 1:,} more"] * (len(lines) > 1),
            *["perhaps"] * (first.target is not None and not any(e.is_certain for e in lines)),
            *["marked as not run"] * all(each.is_not_run for each in lines),
            *["not declared"] * (subject.has_contract and not first.is_declared and not style),
        ]
        where = ", ".join([place_within(first, subject.path), *notes])
        yield [("" if number else HEADINGS[key], "strong"), (text, style), (where, "faint")]
