"""`skillpact merge`: the command to join the reports of a run's shards into one verdict."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_report_format
from skillpact.cli.check import add_levels, levels_of
from skillpact.report.console import Console
from skillpact.report.delivery import deliver
from skillpact.report.merge import merge_reports


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="+", metavar="REPORT", help="JSON reports, or folders of them"
    )
    add_levels(parser, "what the shards required")
    parser.add_argument(
        "--fail-on-widen", action="store_true", help="fail a skill that may do more"
    )
    add_report_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    levels = levels_of(arguments.min_level, arguments.instructions_min_level)
    threshold = levels._replace(fails_on_widening=arguments.fail_on_widen)
    return deliver(merge_reports(arguments.reports, threshold), console)
