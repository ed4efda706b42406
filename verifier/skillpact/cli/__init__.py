"""The command line: arguments in, exit status out. A command's module loads only when called."""

import argparse
import gc
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from skillpact import __version__
from skillpact.report.console import Console, print_out
from skillpact.support.errors import MachineError, Stop
from skillpact.support.wording import show, suggest

_GATE_COMMANDS = {
    "The gate": {
        "check": "find skills, validate and test them, and give one verdict",
        "inspect": "show what skills can do, with the lines; run nothing",
        "diff": "show what a skill may do now that it could not before",
        "merge": "join the reports of a run's shards into one verdict",
        "doctor": "say which level this machine can reach, and how to fix it",
        "explain": "say what a finding's code means, and how to fix it",
        "schema": "print one of our JSON Schemas, for an editor",
    },
    "One skill, step by step": {
        "validate": "check SKILL.md, the contract, hashes and signatures; run nothing",
        "test": "run the contract's cases in the sandbox, under the audit",
        "conformance": "say which level a skill reaches",
    },
    "Signing": {
        "keygen": "make an ed25519 key",
        "hash": "list each skill's files and their hashes in its contract",
        "sign": "sign contracts with a key",
        "sign-sigstore": "sign contracts with no key, as a workflow or a person",
        "release": "archive skills, test the archives, and sign them",
        "verify": "say who signed each skill, and whether you trust them",
    },
    "Policy": {
        "policy-check": "decide skills against a policy: allow, ask or deny",
        "compose": "find skills that are dangerous together",
    },
}
_COMPANIONS = ("authoring", "runtime", "interop", "comply")
_EXAMPLES = """
examples:
  skillpact check                          every skill below the current folder
  skillpact check skills/pdf --min-level L2
  skillpact check --changed-since main     only what this branch touches
  skillpact init skills/pdf --observe 'python3 scripts/merge.py a.pdf -o b.pdf' --input a.pdf
  skillpact policy-check skills policy.json
  skillpact mcp --root skills --print-config claude-code

exit status: 0 passed, 1 did not pass, 2 wrong usage, 3 the machine or the verifier failed
"""


class CommandGroup(NamedTuple):
    """Commands that `--help` lists together, each with its summary."""

    title: str
    commands: Mapping[str, str]
    package: str = __name__  # holds a module for each


class _Parser(argparse.ArgumentParser):
    """Unlike the library's, it does not pass over help or a version that cannot be written."""

    def _print_message(self, message: str, file: Any = None) -> None:
        if file is not sys.stdout:
            super()._print_message(message, file)
        elif status := guarded(partial(_print_help, message), Console("text")):
            sys.exit(status)


def _print_help(text: str) -> int:
    print_out([text])
    return 0


def command_groups() -> Iterator[CommandGroup]:
    """The gate's come first, so that finding one of them loads no companion."""
    yield from (CommandGroup(*each) for each in _GATE_COMMANDS.items())
    for companion in _COMPANIONS:
        package = import_module(f"skillpact.companions.{companion}.commands")
        yield CommandGroup(package.TITLE, package.COMMANDS, package.__name__)


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # start-up makes many objects, and hardly any garbage
    words = list(sys.argv[1:] if argv is None else argv)
    name = words[0] if words else ""
    group = next((each for each in command_groups() if name in each.commands), None)
    if not group:
        _explain_commands(words)
    summary = group.commands[name]
    command = import_module(f"{group.package}.{name.replace('-', '_')}")
    parser = _Parser(f"skillpact {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    command.add_arguments(parser)
    arguments = _parse(parser, command, words[1:])
    console = Console(arguments.format)
    return guarded(lambda: command.run(arguments, console), console)


def _parse(
    parser: argparse.ArgumentParser, command: ModuleType, words: list[str]
) -> argparse.Namespace:
    """Paths may follow flags, which argparse offers neither beside subcommands nor beside `--`."""
    if getattr(command, "HAS_SUBCOMMANDS", False) or getattr(command, "TAKES_THE_REST", False):
        return parser.parse_args(words)
    if not getattr(command, "TAKES_A_COMMAND", False) or "--" not in words:
        return parser.parse_intermixed_args(words)
    arguments = parser.parse_intermixed_args(words[: words.index("--")])
    arguments.words += words[words.index("--") + 1 :]
    return arguments


def guarded(work: Callable[[], int], console: Console) -> int:
    """Turns every way in which the work can end into a message and an exit status."""
    signal.signal(signal.SIGTERM, _raise_interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _raise_interrupt)
    try:
        print_out([])  # with stdout closed, no work is begun whose result would be lost
        return work()
    except KeyboardInterrupt:
        return console.interrupted()
    except BrokenPipeError:
        return console.hang_up()
    except Stop as stop:
        return console.stop(stop)
    except OSError as error:
        subject = f"{name}: " if (name := error.filename2 or error.filename) else ""
        return console.stop(MachineError(f"{subject}{error.strerror or error}."))
    except Exception as error:
        return console.crash(error)
    finally:
        gc.freeze()  # spares the interpreter a last collection


def _raise_interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def _explain_commands(words: list[str]) -> NoReturn:
    groups = (
        f"{title}:\n" + "".join(f"  {name:<17}{summary}\n" for name, summary in commands.items())
        for title, commands, _ in command_groups()
    )
    parser = _Parser(
        "skillpact",
        usage="skillpact COMMAND [--help] ...",
        description="\n".join(
            ["Checks that Agent Skills do only what their contracts say.\n", *groups]
        ),
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"skillpact-verifier {__version__}")
    parser.parse_known_args(words[:1])
    if not words:
        parser.exit(2, parser.format_help())
    names = [name for group in command_groups() for name in group.commands]
    parser.error(f"{show(words[0])} is no command. {suggest(words[0], names, 'See --help.')}")
