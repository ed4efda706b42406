"""`skillpact release`: the command to archive skills, test the archives, and sign them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from skillpact.arguments.common import add_report_format, roots_of
from skillpact.arguments.many_skills import add_skills, named_skills
from skillpact.arguments.running import add_run_options, run_options
from skillpact.cli.check import add_policy
from skillpact.gate.release import ARCHIVE_FORMATS, ReleasePlan, release
from skillpact.gate.request import Request, Threshold
from skillpact.report.console import Console
from skillpact.report.delivery import deliver


def add_arguments(parser: ArgumentParser) -> None:
    add_skills(parser, "skills, folders that hold them, or tested archives")
    add = parser.add_argument
    add(
        "--output",
        "-o",
        required=True,
        type=Path,
        metavar="DIR",
        help="a new folder for the result",
    )
    add("--archive-format", choices=ARCHIVE_FORMATS, help=f"default: {ARCHIVE_FORMATS[0]}")
    add("--sign", choices=["sigstore"], help="sign what has passed")
    add(
        "--archive-digest",
        metavar="SHA256",
        help="of the archives that were tested; run no test",
    )
    add_policy(parser)
    add_report_format(parser)
    add_run_options(parser, may_weaken=False)


def run(arguments: Namespace, console: Console) -> int:
    request = named_skills(arguments)._replace(
        threshold=Threshold(roots=roots_of(arguments)),
        tests=run_options(arguments),
        policy=arguments.policy,
    )
    plan = ReleasePlan(
        arguments.output, bool(arguments.sign), arguments.archive_digest, arguments.archive_format
    )
    return run_plan(request, plan, console)


def run_plan(request: Request, plan: ReleasePlan, console: Console) -> int:
    with console.progress() as progress:
        report = release(request, plan, progress)
    return deliver(report, console)
