"""`skillpact conformance`: the command to say which level a skill reaches."""

from argparse import ArgumentParser, Namespace
from functools import partial

from skillpact.arguments.common import add_skill, add_trust, named_skill, roots_of
from skillpact.arguments.running import add_run_options, run_options
from skillpact.gate.evaluation import evaluate
from skillpact.gate.request import Threshold
from skillpact.gate.settings import GateSettings
from skillpact.report.console import Console
from skillpact.report.json_report import conformance_json
from skillpact.report.text import check_text
from skillpact.trust.signatures import trusted_signers


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    add_trust(parser)
    add_run_options(parser)


def run(arguments: Namespace, console: Console) -> int:
    threshold = Threshold(trusted=trusted_signers(arguments.trusted_key), roots=roots_of(arguments))
    settings = GateSettings(
        threshold._replace(audit=arguments.audit or "fail"), run_options(arguments)
    )
    with console.progress() as progress:
        [(_, result)] = evaluate([named_skill(arguments)], settings, progress)
    report = settings.report(result)
    console.result(conformance_json(result), partial(check_text, report))
    return report.exit_status
