"""`skillpact merge`"""

from argparse import ArgumentParser, Namespace

from skillpact.cli.console import Console
from skillpact.cli.reporting import add_report_format, deliver
from skillpact.report.merge import merge_reports


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "reports", nargs="+", metavar="REPORT", help="JSON reports, or folders of them"
    )
    add_report_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    return deliver(merge_reports(arguments.reports), console)
