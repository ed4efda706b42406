"""The command line: arguments in, exit status out. A command's module loads only when called."""

import argparse
import gc
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from skillpact import __version__
from skillpact.cli.console import Console
from skillpact.errors import MachineError, Stop

COMMANDS = {
    "The gate": {
        "check": "find skills, validate and test them, and give one verdict",
        "diff": "show what a skill may do now that it could not before",
        "merge": "join the reports of a run's shards into one verdict",
        "doctor": "say which level this machine can reach, and how to mend it",
    },
    "One skill, step by step": {
        "validate": "check SKILL.md, the contract, hashes and signatures; run nothing",
        "test": "run the contract's cases in the sandbox, under the audit",
        "conformance": "say which level a skill reaches",
    },
    "Writing a contract": {
        "init": "draft a contract from a skill's code, or from watching it run",
        "migrate": "move a contract to a later version of the format",
        "mcp-annotations": "derive each MCP tool's hints from the contract",
        "mcp-check": "compare what an MCP server serves with the contract",
        "explain": "say what a finding's code means, and how to mend it",
        "schema": "print one of our JSON Schemas, for an editor",
    },
    "Signing": {
        "keygen": "make an ed25519 key",
        "hash": "list the skill's files and their hashes in its contract",
        "sign": "sign a contract with a key",
        "sign-sigstore": "sign a contract with no key, as a workflow or a person",
        "release": "archive a skill, test the archive, and sign it",
        "verify": "check a contract's signatures, whoever made them",
    },
    "Policy and other formats": {
        "policy-check": "decide skills against a policy: allow, ask or deny",
        "compose": "find skills that are dangerous together",
        "policy-compile": "turn the decisions into a harness's settings",
        "export": "turn the decisions into HushSpec, Rego, APS or ACS",
        "convert": "convert a contract to or from MDA, AutoVault or os-capability",
        "owasp": "hold a skill's evidence against the OWASP Agentic Skills Top 10",
    },
    "Running skills": {
        "list": "list the tools of the skills below a folder",
        "prepare": "fetch the packages that tools need, so that they run offline",
        "run": "call one tool, confined to what it declares",
        "mcp": "serve the tools over MCP, each confined to what it declares",
        "prompt": "word security guidance for a system prompt",
    },
    "Agents' behaviour": {
        "comply": "grade whether an agent followed a skill: timeline, draft, grade, run",
    },
}
_SUMMARIES = {name: summary for group in COMMANDS.values() for name, summary in group.items()}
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


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # start-up makes many objects, and hardly any garbage
    words = [*(sys.argv[1:] if argv is None else argv)]  # here `list` may be the command
    if not words or words[0] not in _SUMMARIES:
        _explain_commands(words)
    name, summary = words[0], _SUMMARIES[words[0]]
    command = import_module(f"{__name__}.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(
        f"skillpact {name}", description=f"{summary[0].upper()}{summary[1:]}."
    )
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
        for title, commands in COMMANDS.items()
    )
    parser = argparse.ArgumentParser(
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
    from skillpact.wording import show, suggest

    parser.error(f"{show(words[0])} is no command. {suggest(words[0], _SUMMARIES, 'See --help.')}")
