"""`skillpact release`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from skillpact.cli.arguments import add_contract, add_trust_config, roots_of
from skillpact.cli.check import add_policy
from skillpact.cli.console import Console
from skillpact.cli.reporting import add_report_format, deliver
from skillpact.cli.run_options import add_run_options, run_options
from skillpact.gate.release import Plan, release
from skillpact.gate.request import Bar, Request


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
    bar = Bar(roots=roots_of(arguments))
    request = Request(
        (arguments.path,),
        contract=arguments.contract,
        bar=bar,
        tests=run_options(arguments),
        policy=arguments.policy,
    )
    plan = Plan(arguments.output, bool(arguments.sign), arguments.archive_digest)
    return run_plan(request, plan, console)


def run_plan(request: Request, plan: Plan, console: Console) -> int:
    with console.progress() as progress:
        report = release(request, plan, progress)
    return deliver(report, console)
