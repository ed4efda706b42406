"""The formats in which a result is a file of its own."""

from skillpact.gate.results import Report
from skillpact.report.json_report import REPORT
from skillpact.report.safe_text import as_json

FILE_NAMES = {
    "json": "report.json",
    "sarif": "report.sarif",
    "junit": "junit.xml",
    "badge": "badge.svg",
}


def document(report: Report, form: str) -> str:
    if form == "sarif":
        from skillpact.report.sarif import sarif

        return as_json(sarif(report), indent=2)
    if form == "junit":
        from skillpact.report.junit import junit

        return junit(report)
    if form == "badge":
        from skillpact.report.badge import badge

        return badge(report)
    return as_json(REPORT.write(report), indent=2)
