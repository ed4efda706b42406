"""Prints the report on many skills, in the format that was asked for."""

from skillpact.gate.results import Report
from skillpact.report.console import Console
from skillpact.report.documents import FILE_NAMES, document
from skillpact.report.text import check_text


def deliver(report: Report, console: Console) -> int:
    if console.format == "github":
        from skillpact.report.github import publish

        console.lines(publish(report))
    elif console.format in FILE_NAMES:
        console.lines([document(report, console.format)])
    else:
        console.lines(check_text(report, console.terminal))
    return report.exit_status
