"""`skillpact prepare`: fetch the packages that tools need, so that they run offline."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_format, add_root
from skillpact.arguments.running import add_environment_options, sandbox_options
from skillpact.companions.runtime.commands.options import registry_of, settings_within
from skillpact.companions.runtime.executor import Executor
from skillpact.report.console import Console
from skillpact.support.wording import count


def add_arguments(parser: ArgumentParser) -> None:
    add_root(parser)
    parser.add_argument(
        "--allow-local", action="store_true", help="for an index at a local address"
    )
    add_environment_options(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    registry = registry_of(arguments)
    settings = settings_within(sandbox_options(arguments))._replace(
        allow_local=arguments.allow_local
    )
    with Executor(registry, settings) as executor:
        executor.prepare()
    tools = len(registry.tools)
    console.show(
        {"prepared": True, "tools": tools}, lambda _: [f"Prepared {count(tools, 'tool')}."]
    )
    return 0
