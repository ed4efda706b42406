"""`skillpact schema`: prints one of our JSON Schemas."""

from argparse import ArgumentParser, Namespace

from skillpact.report.console import Console
from skillpact.report.json_report import REPORT_SCHEMA
from skillpact.report.safe_text import as_json
from skillpact.skill import schema


def add_arguments(parser: ArgumentParser) -> None:
    names = sorted(["report", *(file.stem for file in schema.FOLDER.glob("*.json"))])
    parser.add_argument(
        "name", nargs="?", choices=names, default="contract", help="default: contract"
    )
    parser.set_defaults(format="json")


def run(arguments: Namespace, console: Console) -> int:
    chosen = REPORT_SCHEMA if arguments.name == "report" else schema.load(arguments.name)
    console.lines([as_json(chosen, indent=2)])
    return 0
