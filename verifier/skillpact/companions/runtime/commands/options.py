"""The flags that the commands which run tools share."""

import sys
from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_repeatable, add_root
from skillpact.arguments.running import add_environment_options, sandbox_options
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.settings import Settings
from skillpact.companions.runtime.tools import CAPABILITY_OF
from skillpact.environment.options import EnvironmentOptions
from skillpact.policy.document import load_policy
from skillpact.report.safe_text import one_line


def add_calling(parser: ArgumentParser) -> None:
    parser.allow_abbrev = False  # the gate's `--audit off` must not name a log
    add_root(parser)
    add = parser.add_argument
    add("--cwd", metavar="DIR", help="the working folder (default: the current one)")
    add(
        "--allow",
        action="append",
        default=[],
        choices=list(CAPABILITY_OF.values()),
        help="approve this capability for every tool; repeatable",
    )
    add_repeatable(parser, "--approve", "TOOL", "approve all that it asks")
    add("--policy", metavar="FILE", help="what is allowed, asked about and denied")
    add("--allow-local", action="store_true", help="let tools that declare @local reach it")
    add("--audit-log", metavar="FILE", help="default: in ~/.local/state/skillpact-verifier")
    add("--no-sandbox", "--no-net-sandbox", action="store_true", help="run tools unconfined")
    add_environment_options(parser)


def registry_of(arguments: Namespace) -> Registry:
    registry = Registry.load(arguments.root or ".", arguments.manifest).require_sound()
    sys.stderr.writelines(
        f"skillpact: left out: {one_line(p.located)}\n" for p in registry.warnings
    )
    return registry


def settings_within(options: EnvironmentOptions) -> Settings:
    return Settings(
        pass_env=options.pass_env,
        skills_path=options.skills_path,
        extra_folders=options.extra_folders,
    )


def settings_of(arguments: Namespace) -> Settings:
    return settings_within(sandbox_options(arguments))._replace(
        cwd=arguments.cwd,
        allow=arguments.allow,
        approved=arguments.approve,
        policy=load_policy(arguments.policy) if arguments.policy else None,
        audit_log=arguments.audit_log,
        allow_local=arguments.allow_local,
        is_confined=not arguments.no_sandbox,
    )
