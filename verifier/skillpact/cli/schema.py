"""`skillpact schema`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import skillpact
from skillpact.cli.console import Console

_PACKAGE = Path(skillpact.__file__).parent


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", choices=sorted(_files()), default="contract", help="default: contract"
    )
    parser.set_defaults(format="json")


def run(arguments: Namespace, console: Console) -> int:
    console.lines([_files()[arguments.name].read_text("utf-8").rstrip()])
    return 0


def _files() -> dict[str, Path]:
    ours = {file.stem: file for file in (_PACKAGE / "skill" / "schemas").glob("*.json")}
    return ours | {"report": _PACKAGE / "report" / "report.schema.json"}
