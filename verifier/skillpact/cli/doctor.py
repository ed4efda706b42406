"""`skillpact doctor`: the command to say which level this machine can reach, and how to fix it."""

import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

from skillpact import __version__
from skillpact.arguments.common import add_format, add_root
from skillpact.gate.results import Level
from skillpact.report.console import Console
from skillpact.report.terminal import Terminal
from skillpact.sandbox.machine_problems import platform_problem


def add_arguments(parser: ArgumentParser) -> None:
    add_root(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    if arguments.root or arguments.manifest:
        from skillpact.companions.runtime.commands.reports import examine_engines

        return examine_engines(arguments, console)
    obstacle, versions = platform_problem(), dict[str, str | None](bubblewrap=None, strace=None)
    has_sandbox = False
    if obstacle is None:
        from skillpact.sandbox.machine import examine_machine, installed_version

        machine = examine_machine()
        obstacle, has_sandbox = machine.obstacle, machine.tools is not None
        versions = {"bubblewrap": installed_version("bwrap"), "strace": installed_version("strace")}
    data = {
        "ok": obstacle is None,
        "level": (Level.L1 if obstacle else Level.L3).value,
        "sandbox": has_sandbox,
        "audit": obstacle is None,
        "obstacle": obstacle
        and {"kind": obstacle.kind, "cause": obstacle.cause, "cure": obstacle.fix},
        "versions": {
            "skillpact-verifier": __version__,
            "python": platform.python_version(),
            **versions,
        },
    }
    return 3 if console.result(data, partial(_text, data)) else 0


def _text(data: dict[str, Any], terminal: Terminal) -> Iterator[str]:
    abilities = {
        "validation and signatures": True,
        "tests in a sandbox": data["sandbox"],
        "the effect audit": data["audit"],
    }
    rows = [
        [(name, ""), (version or "not found", "")] for name, version in data["versions"].items()
    ]
    rows += [
        [(name, ""), ("yes", "good") if works else ("no", "error")]
        for name, works in abilities.items()
    ]
    yield from (*terminal.table(rows), "")
    if obstacle := data["obstacle"]:
        yield from (
            terminal.paint(obstacle["cause"], "strong"),
            terminal.paint(obstacle["cure"]),
            "",
        )
    yield terminal.verdict(data["ok"], f"this machine can take a skill to {data['level']}")
