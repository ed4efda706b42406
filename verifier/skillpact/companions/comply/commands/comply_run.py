"""`skillpact comply run`: the command to run scenarios in a harness, and grade their traces."""

import os
import shlex
import sys
import time
from argparse import Namespace
from pathlib import Path

from skillpact.arguments.running import sandbox_options
from skillpact.companions.comply import harnesses
from skillpact.companions.comply.confinement import HarnessConfinement, toolchain_for
from skillpact.companions.comply.recorded import grade_files
from skillpact.companions.comply.results import GradeReport
from skillpact.companions.comply.runs import TRACES_FOLDER, RunPlan, check_plan, record
from skillpact.companions.comply.spec import Spec
from skillpact.environment.session import open_session
from skillpact.report.console import Console
from skillpact.report.safe_text import one_line
from skillpact.support.errors import MachineError, Refusal, UsageError
from skillpact.support.wording import count


def run_scenarios(arguments: Namespace, console: Console, spec: Spec) -> GradeReport:
    plan, is_confined = _plan(arguments, spec), not arguments.no_sandbox
    check_plan(plan)
    with open_session(sandbox_options(arguments), [spec.instructions.path.parent]) as session:
        if is_confined and not session.launcher:
            raise MachineError(f"{session.machine.obstacle} Or give --no-sandbox, to run as you.")
        if not arguments.yes:
            _confirm(plan, arguments, console)
        toolchain = toolchain_for(session, spec, plan.harness)
        limits = plan.harness.egress(), arguments.timeout, arguments.max_turns, is_confined
        with console.progress() as on_end:
            traces = record(
                plan, HarnessConfinement(session, plan.harness, toolchain, *limits), on_end
            )
    return grade_files(spec, traces)._replace(saved_in=plan.folder.as_posix())


def _plan(arguments: Namespace, spec: Spec) -> RunPlan:
    if not (scenarios := [*map(spec.scenario, arguments.scenario)] or spec.scenarios):
        raise Refusal("There are no `scenarios` to run. `skillpact comply draft` writes three.")
    harness, kind = _harness(arguments, spec), spec.instructions.kind
    place = arguments.install_to or harness.places.get(kind, "").format(spec.instructions.name)
    if not place:
        raise UsageError(f"This harness has no known place for the {kind}. Give --install-to.")
    folder = Path(arguments.output or Path(TRACES_FOLDER, time.strftime("%Y%m%d-%H%M%S")))
    numbers = range(1, arguments.runs + 1)
    traces = {folder / f"{each.id}.{n}.jsonl": each for each in scenarios for n in numbers}
    return RunPlan(spec, harness, place.rstrip("/"), folder, traces, arguments.jobs)


def _harness(arguments: Namespace, spec: Spec) -> harnesses.Harness:
    if arguments.allow_tool and arguments.harness != "claude-code":
        raise UsageError("--allow-tool is for Claude Code. Use --harness-arg.")
    if ((program := arguments.program) or arguments.model) and not arguments.harness:
        raise UsageError("With --command, put the program and the model in the command.")
    if arguments.harness == "claude-code":
        harness = harnesses.claude_code(program, arguments.max_turns, spec, arguments.allow_tool)
    elif arguments.harness == "codex":
        harness = harnesses.codex(program, is_confined=not arguments.no_sandbox)
    else:
        harness = harnesses.any_command(arguments.command, arguments.max_turns)
    model = [f"--model={arguments.model}"] if arguments.model else []
    passed = filter(os.environ.__contains__, sandbox_options(arguments).pass_env)
    return harness._replace(
        argv=[*harness.argv, *model, *arguments.harness_arg],
        addresses=[*harness.addresses, *arguments.allow_host],
        variables={**harness.variables, **{name: os.environ[name] for name in passed}},
    )


def _confirm(plan: RunPlan, arguments: Namespace, console: Console) -> None:
    prompts = sum(1 + len(scenario.replies) for scenario in plan.traces.values())
    reach = "acts as you" if arguments.no_sandbox else "has the harness's login, in a sandbox"
    cost = (
        f"This sends {count(prompts, 'prompt')} to a model, which may cost money, for up to "
        f"{arguments.timeout:,} s each. The agent {reach}."
    )
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(f"{cost} Add --yes to go ahead.")
    setup = dict.fromkeys(f"  setup: {line}" for s in plan.traces.values() for line in s.setup)
    console.tell(map(one_line, [cost, f"  harness: {shlex.join(plan.harness.argv)}", *setup]))
    if not console.confirm("Go ahead?"):
        raise Refusal("Nothing was run.")
