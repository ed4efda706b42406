"""The flags and environment variables of the commands that run tests."""

import os
import re
from argparse import SUPPRESS, ArgumentParser, Namespace, _ActionsContainer
from itertools import filterfalse
from typing import get_args

from skillpact.arguments.common import add_list
from skillpact.audit.results import AuditMode
from skillpact.environment.options import EnvironmentOptions
from skillpact.report.console import show_progress
from skillpact.support.errors import UsageError
from skillpact.support.host import processors
from skillpact.support.wording import show
from skillpact.testing.options import TestOptions

_MAX_JOBS = 256
_THE_JOBS_OWN = ("ACTIONS_", "SKILLPACT_INPUT_")


def add_environment_options(parser: _ActionsContainer) -> None:
    add_list(parser, "--pass-env", "NAME", "variables that the code which asks for them may have")
    add_list(parser, "--skills-path", "DIR", "more folders in which to look for required skills")


def add_install_option(parser: _ActionsContainer) -> None:
    summary = "install the PyPI and npm packages that each skill needs, outside the checkout"
    parser.add_argument("--install", action="store_true", help=summary)


def add_run_options(parser: ArgumentParser, *, may_weaken: bool = True) -> None:
    """A command that may not weaken the tests still parses those flags, to say why it refuses."""
    add_environment_options(parser)
    add_install_option(parser)
    add = parser.add_argument
    add(
        "--audit",
        choices=get_args(AuditMode),
        help="what an undeclared effect does (default: fail)" if may_weaken else SUPPRESS,
    )
    add("--allow-local", action="store_true", help="let network cases that declare @local reach it")
    add("--skip-network", action="store_true", help="skip the cases that use the network")
    add(
        "--check-idempotent", action="store_true", help="also repeat idempotent capabilities' cases"
    )
    add(
        "--jobs",
        "-j",
        type=int,
        metavar="N",
        help="commands at a time (default: one for each processor)",
    )
    add(
        "--no-sandbox",
        "--no-net-sandbox",
        action="store_true",
        help="run the skill's code unconfined; never gives L2" if may_weaken else SUPPRESS,
    )


def sandbox_options(arguments: Namespace) -> EnvironmentOptions:
    """Of every command that runs a skill's code."""
    names = tuple(name for text in arguments.pass_env for name in text.replace(",", " ").split())
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in names):
        # The value is not repeated: it may be a secret given in place of its name.
        raise UsageError("`pass-env` takes the names of variables, such as API_KEY, and no values.")
    if reserved := [name for name in names if name.startswith(_THE_JOBS_OWN)]:
        raise UsageError(f"No test may have {reserved[0]}: with it, a skill could act as this job.")
    for folder in filterfalse(os.path.isdir, arguments.skills_path):
        raise UsageError(f"`skills-path` names {show(folder)}, which is not a folder.")
    kept = os.environ.get("SKILLPACT_SANDBOX_KEEP", "").split(os.pathsep)
    return EnvironmentOptions(
        pass_env=names,
        skills_path=tuple(arguments.skills_path),
        extra_folders=tuple(filter(None, kept)),
        timeout_scale=_timeout_scale(),
        install=getattr(arguments, "install", False),
        on_install=show_progress,
    )


def run_options(arguments: Namespace) -> TestOptions:
    jobs = min(processors(), _MAX_JOBS) if arguments.jobs is None else arguments.jobs
    if not 1 <= jobs <= _MAX_JOBS:
        raise UsageError(f"`jobs` is {jobs}. Use a number from 1 to {_MAX_JOBS}.")
    variable = os.environ.get
    environment = sandbox_options(arguments)._replace(
        jobs=jobs,
        allow_local=arguments.allow_local,
        is_confined=not arguments.no_sandbox and variable("SKILLPACT_SANDBOX") != "none",
    )
    return TestOptions(
        environment,
        audit=arguments.audit or ("off" if variable("SKILLPACT_EXEC_AUDIT") == "0" else "fail"),
        check_idempotent=arguments.check_idempotent,
        network_skip_reason="network cases are switched off" if arguments.skip_network else None,
    )


def _timeout_scale() -> float:
    text = os.environ.get("SKILLPACT_TIMEOUT_SCALE", "").strip() or "1"
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not float(text):
        raise UsageError(f"SKILLPACT_TIMEOUT_SCALE is {text}. Use a number above 0, such as 2.5.")
    return float(text)
