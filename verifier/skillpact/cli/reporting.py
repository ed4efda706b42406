"""The formats of the commands that give a verdict on many skills."""

from argparse import ArgumentParser

from skillpact.cli.console import Console
from skillpact.gate.results import Report
from skillpact.report.documents import FILE_NAMES, document
from skillpact.report.text import check_text


def add_report_format(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "github", *FILE_NAMES), default="text")


def deliver(report: Report, console: Console) -> int:
    if console.format == "github":
        from skillpact.report.github import publish

        console.lines(publish(report))
    elif console.format in FILE_NAMES:
        console.lines([document(report, console.format)])
    else:
        console.lines(check_text(report, console.terminal))
    return report.exit_status
