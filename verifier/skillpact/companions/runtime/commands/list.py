"""`skillpact list`: the command to list the tools of the skills below a folder."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_format, add_root
from skillpact.companions.runtime.commands.options import registry_of
from skillpact.report.console import Console
from skillpact.support.wording import clip


def add_arguments(parser: ArgumentParser) -> None:
    add_root(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    tools = registry_of(arguments).tools
    data = [
        {
            "name": tool.name,
            "description": tool.description,
            "skill": tool.skill_name,
            "engine": tool.engine,
            "capabilities": tool.capabilities,
        }
        for tool in tools
    ]
    heading = [(title, "strong") for title in ("Tool", "Skill", "Engine", "Capabilities", "Does")]
    rows = (
        (t.name, t.skill_name, t.engine, " ".join(t.capabilities) or "-", clip(t.description, 60))
        for t in tools
    )
    console.show(
        data, lambda terminal: terminal.table([heading, *([(c, "") for c in row] for row in rows)])
    )
    return 0
