"""`skillpact mcp-check`: the command to compare what an MCP server serves with the contract."""

from argparse import ArgumentParser, Namespace

from skillpact.arguments.common import add_skill, named_skill, sound_contract
from skillpact.arguments.running import add_environment_options, sandbox_options
from skillpact.companions.authoring.mcp_check import check_server
from skillpact.report.console import Console
from skillpact.support.errors import UsageError
from skillpact.support.wording import count

TAKES_A_COMMAND = True


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser, verifies=False)
    parser.add_argument("words", nargs="*", metavar="SERVER", help="its command, after --")
    add_environment_options(parser)


def run(arguments: Namespace, console: Console) -> int:
    if not arguments.words:
        raise UsageError("Name the server's command: skillpact mcp-check DIR -- python3 server.py")
    skill = named_skill(arguments)
    found = check_server(skill, sound_contract(skill), arguments.words, sandbox_options(arguments))
    data = {
        "ok": not found.problems,
        "tools_served": found.served,
        "tools_mapped": len(found.rows),
        "problems": found.problems,
        "annotations_missing_on_server": sum(not row.annotations_served for row in found.rows),
        "tools": [row._asdict() for row in found.rows],
    }
    counts = f"{count(found.served, 'tool')} served, {count(len(found.problems), 'problem')}"
    return console.result(
        data,
        lambda terminal: [
            *map(terminal.paint, found.problems),
            terminal.verdict(not found.problems, counts),
        ],
    )
