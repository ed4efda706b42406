"""`skillpact owasp`: hold a skill's evidence against the OWASP Agentic Skills Top 10."""

import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from functools import partial

from skillpact.arguments.common import (
    add_skill,
    add_trust,
    named_skill,
    readable_contract,
    roots_of,
)
from skillpact.arguments.running import add_run_options, run_options
from skillpact.companions.interop.owasp import Item, assess
from skillpact.gate.evaluation import evaluate
from skillpact.gate.request import Threshold
from skillpact.gate.settings import GateSettings
from skillpact.report.console import Console
from skillpact.report.outline import headline
from skillpact.report.terminal import Terminal
from skillpact.trust.signatures import trusted_signers

_WIDTH = 100


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    add_trust(parser)
    parser.add_argument("--no-tests", action="store_true", help="run none of the skill's code")
    add_run_options(parser)


def run(arguments: Namespace, console: Console) -> int:
    threshold = Threshold(trusted=trusted_signers(arguments.trusted_key), roots=roots_of(arguments))
    skill, options = named_skill(arguments), run_options(arguments)
    contract = readable_contract(skill)
    settings = GateSettings(threshold, None if arguments.no_tests else options)
    with console.progress() as progress:
        [(evidence, result)] = evaluate([skill], settings, progress)
    report = settings.report(result)
    items = assess(evidence, contract, threshold.trusted)
    addressed = sum(item.status == "addressed" for item in items)
    data = {
        "ok": True,
        "items": [item._asdict() for item in items],
        "addressed": addressed,
        "check": {"ok": report.is_ok, "level": report.level.value},
    }
    summary = f"{addressed} of {len(items)} addressed; in the check, {headline(report)}."
    return console.result(data, partial(_text, items, summary))


def _text(items: Sequence[Item], summary: str, terminal: Terminal) -> Iterator[str]:
    paint = terminal.paint
    for item in items:
        status = paint(item.status, "good" if item.status == "addressed" else "warning")
        yield f"{paint(f'{item.id} {item.name}', 'strong')}: {status}"
        for label, text, style in (
            ("seen", item.evidence, ""),
            ("open", item.gap, "faint"),
            ("fix", item.fix, ""),
        ):
            # A fix stays on one line, as it may hold a command to copy.
            lines = [text] if text and label == "fix" else _wrapped(text)
            for number, line in enumerate(lines):
                margin = "" if number else f"{label}:"
                yield f"  {paint(f'{margin:<5}', 'frame')} {paint(line, style)}"
        yield ""
    yield paint(summary, "strong")


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH - 8, break_long_words=False, break_on_hyphens=False)
