"""`skillpact mcp`: the command to serve the tools over MCP, each confined to what it declares."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from skillpact.companions.runtime.bindings import working_folder
from skillpact.companions.runtime.commands.options import add_calling, registry_of, settings_of
from skillpact.companions.runtime.host_settings import HOSTS
from skillpact.report.console import Console
from skillpact.support import extras

_PATHS = ("root", "cwd", "policy", "audit_log", "skills_path")
_NAMES = ("manifest", "allow", "approve", "pass_env")
_SWITCHES = ("allow_local", "no_sandbox")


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
        # -P: the host starts it in a project, whose files must not be importable.
        argv = [sys.executable, "-P", "-m", "skillpact.cli", "mcp", *_flags(arguments)]
        sys.stderr.write(f"Add this to {host.file}:\n")
        console.lines([host.snippet(argv, settings.pass_env)])
        return 0
    from skillpact.companions.runtime.executor import Executor
    from skillpact.companions.runtime.mcp_server import serve

    with Executor(registry.for_models(), settings) as executor:
        if executor.obstacle:
            sys.stderr.write(f"skillpact: every call will be refused. {executor.obstacle}\n")
        serve(executor)
    return 0


def _flags(arguments: Namespace) -> Iterator[str]:
    values = vars(arguments) | {"root": arguments.root or "."}
    for name in (*_PATHS, *_NAMES, *_SWITCHES):
        flag, value = f"--{name.replace('_', '-')}", values[name]
        for each in filter(None, value if isinstance(value, list) else [value]):
            yield flag
            if name not in _SWITCHES:
                yield os.path.abspath(each) if name in _PATHS else each
