"""`skillpact conformance`"""

from argparse import ArgumentParser, Namespace
from functools import partial

from skillpact.cli.arguments import add_skill, add_trust, named_skill, roots_of
from skillpact.cli.console import Console
from skillpact.cli.run_options import add_run_options, run_options
from skillpact.gate.examination import validate_and_test
from skillpact.gate.request import Bar
from skillpact.gate.results import Report
from skillpact.gate.verdict import decide
from skillpact.report.json_report import conformance_json
from skillpact.report.text import check_text
from skillpact.trust.signatures import trusted_signers


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    add_trust(parser)
    add_run_options(parser)


def run(arguments: Namespace, console: Console) -> int:
    bar = Bar(trusted=trusted_signers(arguments.trusted_key), roots=roots_of(arguments))
    with console.progress() as progress:
        [evidence] = validate_and_test(
            [named_skill(arguments)], run_options(arguments), bar.roots, progress
        )
    report = Report((decide(*evidence, bar),))
    console.result(conformance_json(report.skills[0]), partial(check_text, report))
    return report.exit_status
