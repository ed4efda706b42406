"""`skillpact prepare`"""

from argparse import ArgumentParser, Namespace

from skillpact.cli.arguments import add_format
from skillpact.cli.console import Console
from skillpact.cli.runtime_options import add_calling, registry_of, settings_of
from skillpact.runtime.executor import Executor
from skillpact.wording import count


def add_arguments(parser: ArgumentParser) -> None:
    add_calling(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    registry = registry_of(arguments)
    with Executor(registry, settings_of(arguments)) as executor:
        executor.prepare()
    tools = len(registry.tools)
    console.show(
        {"prepared": True, "tools": tools}, lambda _: [f"Prepared {count(tools, 'tool')}."]
    )
    return 0
