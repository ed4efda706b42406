"""`skillpact release`: the command to archive a skill, test the archive, and sign it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from skillpact.arguments.common import add_contract, add_report_format, add_trust_config, roots_of
from skillpact.arguments.running import add_run_options, run_options
from skillpact.cli.check import add_policy
from skillpact.gate.release import ReleasePlan, release
from skillpact.gate.request import Request, Threshold
from skillpact.report.console import Console
from skillpact.report.delivery import deliver


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("path", metavar="PATH", help="a skill's folder, or an archive of one")
    add(
        "--output",
        "-o",
        required=True,
        type=Path,
        metavar="DIR",
        help="a new folder for the result",
    )
    add("--sign", choices=["sigstore"], help="sign what reached L2")
    add(
        "--archive-digest",
        metavar="SHA256",
        help="of an archive that was tested; run no test",
    )
    add_contract(parser)
    add_policy(parser)
    add_trust_config(parser)
    add_report_format(parser)
    add_run_options(parser, may_weaken=False)


def run(arguments: Namespace, console: Console) -> int:
    threshold = Threshold(roots=roots_of(arguments))
    request = Request(
        (arguments.path,),
        contract=arguments.contract,
        threshold=threshold,
        tests=run_options(arguments),
        policy=arguments.policy,
    )
    plan = ReleasePlan(arguments.output, bool(arguments.sign), arguments.archive_digest)
    return run_plan(request, plan, console)


def run_plan(request: Request, plan: ReleasePlan, console: Console) -> int:
    with console.progress() as progress:
        report = release(request, plan, progress)
    return deliver(report, console)
