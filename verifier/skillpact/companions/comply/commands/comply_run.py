"""`skillpact comply run`: the command to run scenarios in a harness, and grade their traces."""

import shlex
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillpact.report.console import Console
from skillpact.report.safe_text import one_line
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import count

if TYPE_CHECKING:
    from skillpact.companions.comply.harnesses import Harness
    from skillpact.companions.comply.results import GradeReport
    from skillpact.companions.comply.runs import RunPlan
    from skillpact.companions.comply.spec import Spec


def add_arguments(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--harness", choices=("claude-code", "codex"))
    which.add_argument(
        "--command",
        help="any other, which prints a trace; it gets {prompt}, or the prompt on stdin",
    )
    add = parser.add_argument
    add("--program", metavar="PATH", help="the harness's program; default: from PATH")
    add("--model", help="default: the harness's")
    add("--scenario", action="append", metavar="ID", help="only this one; can be repeated")
    add("--runs", type=_positive, default=1, metavar="N", help="of each scenario; default: 1")
    add("-j", "--jobs", type=_positive, default=1, metavar="N", help="runs at a time; default: 1")
    add("--timeout", type=_positive, default=600, metavar="SECONDS", help="for each prompt; 600")
    add("--max-turns", type=_positive, default=30, metavar="N", help="for each prompt; 30")
    add("-o", "--output", metavar="DIR", help="for the traces; default: a new one in comply-traces")
    add("--install-to", metavar="PATH", help="where in the project the instructions go")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--allow-tool", metavar="RULE", help="a further rule for Claude Code", **repeated)
    add("--harness-arg", metavar="WORD", help="passed on, as --harness-arg=--flag", **repeated)
    add("-y", "--yes", action="store_true", help="start without asking, whatever it may cost")


def _positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:7]) < 10**6):
        raise ArgumentTypeError("Use a whole number from 1 to 999999.")
    return int(text)


def run_scenarios(arguments: Namespace, console: Console, spec: "Spec") -> "GradeReport":
    from skillpact.companions.comply.recorded import grade_files
    from skillpact.companions.comply.runs import check_plan, record

    plan = _plan(arguments, spec)
    check_plan(plan)
    if not arguments.yes:
        _confirm(plan, console)
    with console.progress() as on_end:
        traces = record(plan, on_end)
    return grade_files(spec, traces)._replace(saved_in=plan.folder.as_posix())


def _plan(arguments: Namespace, spec: "Spec") -> "RunPlan":
    from skillpact.companions.comply.runs import TRACES_FOLDER, RunPlan

    scenarios = [*map(spec.scenario, dict.fromkeys(arguments.scenario or ()))] or spec.scenarios
    if not scenarios:
        raise Refusal("There are no `scenarios` to run. `skillpact comply draft` writes three.")
    harness = _harness(arguments, spec)
    if not (destination := arguments.install_to or harness.destination(spec.instructions)):
        raise UsageError(
            f"This harness has no known place for the {spec.instructions.kind}. "
            "Name one with --install-to, or use --harness claude-code."
        )
    folder = Path(arguments.output or Path(TRACES_FOLDER, time.strftime("%Y%m%d-%H%M%S")))
    limits = arguments.runs, arguments.timeout, arguments.max_turns, arguments.jobs
    return RunPlan(spec, harness, destination.rstrip("/"), scenarios, folder, *limits)


def _harness(arguments: Namespace, spec: "Spec") -> "Harness":
    from skillpact.companions.comply.harnesses import AnyCommand, ClaudeCode, Codex, Options

    if arguments.allow_tool and arguments.harness != "claude-code":
        raise UsageError("--allow-tool is for Claude Code. Use --harness-arg.")
    if not arguments.harness and (arguments.program or arguments.model):
        raise UsageError("With --command, put the program and the model in the command.")
    options = Options(
        arguments.max_turns, arguments.model, arguments.allow_tool, arguments.harness_arg
    )
    if arguments.harness == "claude-code":
        return ClaudeCode(arguments.program, options, spec)
    if arguments.harness == "codex":
        return Codex(arguments.program, options)
    return AnyCommand(arguments.command, options)


def _confirm(plan: "RunPlan", console: Console) -> None:
    prompts = plan.runs * sum(1 + len(scenario.replies) for scenario in plan.scenarios)
    cost = (
        f"This sends {count(prompts, 'prompt')} to a model, which may cost money, for up to "
        f"{plan.seconds:,} s each. The agent acts as you, outside our sandbox."
    )
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"{cost} Add --yes to go ahead.")
    setup = dict.fromkeys(line for scenario in plan.scenarios for line in scenario.setup)
    lines = [cost, f"  harness: {shlex.join(plan.harness.argv(None))}"]
    lines += [f"  setup: {line}" for line in setup]
    console.tell(map(one_line, lines))
    if not console.confirm("Go ahead?"):
        raise Refusal("Nothing was run.")
