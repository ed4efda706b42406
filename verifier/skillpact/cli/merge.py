"""`skillpact merge`: the command to join the reports of a run's shards into one verdict."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_report_format
from skillpact.gate.request import Threshold
from skillpact.gate.results import Level
from skillpact.report.console import Console
from skillpact.report.delivery import deliver
from skillpact.report.merge import merge_reports


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="+", metavar="REPORT", help="JSON reports, or folders of them"
    )
    parser.add_argument("--min-level", metavar="L1|L2|L3", help="beside what the shards required")
    parser.add_argument(
        "--fail-on-widen", action="store_true", help="fail a skill that may do more"
    )
    add_report_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    min_level = Level.named(arguments.min_level) if arguments.min_level else None
    threshold = Threshold(min_level, fails_on_widening=arguments.fail_on_widen)
    return deliver(merge_reports(arguments.reports, threshold), console)
