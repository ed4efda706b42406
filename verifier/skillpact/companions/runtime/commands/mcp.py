"""`skillpact mcp`: the command to serve the tools over MCP, each confined to what it declares."""

import sys
from argparse import ArgumentParser, Namespace

from skillpact.companions.runtime.bindings import working_folder
from skillpact.companions.runtime.commands.options import (
    add_calling,
    flags_of,
    registry_of,
    settings_of,
)
from skillpact.companions.runtime.host_settings import HOSTS
from skillpact.companions.runtime.own_command import OWN_COMMAND
from skillpact.report.console import Console
from skillpact.report.safe_text import one_line
from skillpact.support import extras


def add_arguments(parser: ArgumentParser) -> None:
    add_calling(parser)
    parser.add_argument(
        "--print-config", choices=HOSTS, help="print what starts this server in a host, and end"
    )
    parser.set_defaults(format="text")


def run(arguments: Namespace, console: Console) -> int:
    registry, settings = registry_of(arguments), settings_of(arguments)
    working_folder(settings.cwd)
    extras.require("mcp")
    if host := HOSTS.get(arguments.print_config):
        arguments.root = arguments.root or "."
        argv = [*OWN_COMMAND, "mcp", *flags_of(arguments)]
        sys.stderr.write(f"Add this to {host.file}:\n")
        console.lines([host.snippet(argv, settings.pass_env)])
        return 0
    from skillpact.companions.runtime.executor import Executor
    from skillpact.companions.runtime.mcp_server import serve, unfit_tools

    with Executor(registry.for_models(), settings) as executor:
        for why in unfit_tools(executor.registry.tools).values():
            sys.stderr.write(f"skillpact: left out: {one_line(why)}\n")
        if executor.obstacle:
            sys.stderr.write(f"skillpact: every call will be refused. {executor.obstacle}\n")
        serve(executor)
    return 0
