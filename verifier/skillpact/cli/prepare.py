"""`skillpact prepare`"""

from argparse import ArgumentParser, Namespace

from skillpact.cli.arguments import add_format, add_root
from skillpact.cli.console import Console
from skillpact.cli.run_options import add_environment_options, sandbox_options
from skillpact.cli.runtime_options import registry_of, settings_within
from skillpact.runtime.executor import Executor
from skillpact.wording import count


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
