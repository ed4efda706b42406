"""The formats of the commands that give a verdict on many skills."""

from argparse import ArgumentParser

from skillpact.cli.console import Console
from skillpact.gate.results import Report
from skillpact.report.json_report import check_json
from skillpact.report.safe_text import as_json
from skillpact.report.text import check_text


def add_report_format(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json", "github"), default="text")


def deliver(report: Report, console: Console) -> int:
    if console.format == "github":
        from skillpact.report.github import publish

        console.lines(publish(report))
    elif console.format == "json":
        console.lines([as_json(check_json(report), indent=2)])
    else:
        console.lines(check_text(report, console.terminal))
    return report.exit_status
