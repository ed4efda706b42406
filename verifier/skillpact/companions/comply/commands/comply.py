"""`skillpact comply`: timeline, draft, grade and run."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from skillpact.arguments.common import add_format, add_list, add_repeatable
from skillpact.companions.comply.instructions import file_of, load_instructions, spec_path_of
from skillpact.companions.comply.recorded import find_traces, grade_files
from skillpact.companions.comply.reports import github
from skillpact.companions.comply.reports.json_form import mistakes_json, report_json, timeline_json
from skillpact.companions.comply.reports.text import mistakes_text, report_text, timeline_text
from skillpact.companions.comply.results import EXIT_STATUS, GradeReport
from skillpact.companions.comply.spec import Spec
from skillpact.companions.comply.spec_reader import BadSpec, load_spec
from skillpact.companions.comply.traces.reading import read_trace
from skillpact.report.console import Console
from skillpact.sandbox.machine_problems import platform_problem
from skillpact.support import atomic
from skillpact.support.errors import MachineError, UsageError
from skillpact.support.wording import count

HAS_SUBCOMMANDS = True

_SUBJECT = "a spec, the instruction file beside it, or a skill's folder"


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, work: Callable[[Namespace, Console], int], summary: str) -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description)
        command.set_defaults(work=work)
        return command

    timeline = add("timeline", _timeline, "list an agent's actions from a trace of any format")
    timeline.add_argument("trace", metavar="TRACE")
    add_format(timeline)

    draft = add("draft", _draft, "write a first spec from an instruction file")
    draft.add_argument("file", metavar="FILE", help="an instruction file, or a skill's folder")
    draft.add_argument("-o", "--output", metavar="FILE", help="default: beside it; - prints it")
    draft.add_argument("--force", action="store_true", help="replace a spec that exists")
    add_format(draft)

    grade = add("grade", _grade, "hold traces against a spec, and against the skill's contract")
    grade.add_argument("spec", metavar="SPEC", help=_SUBJECT)
    grade.add_argument("traces", metavar="TRACE", nargs="+", help="files, folders or globs")
    grade.add_argument("--scenario", metavar="ID", help="the scenario that the traces are runs of")
    grade.add_argument("--prompt", metavar="TEXT", help="the prompt, for traces that leave it out")
    grade.add_argument("--workdir", type=_workdir, metavar="DIR", help="where the agent ran")
    _add_grading(grade)

    run = add("run", _run, "drive a harness through the spec's scenarios, and grade its traces")
    run.add_argument("spec", metavar="SPEC", help=_SUBJECT)
    _add_running(run)
    _add_grading(run)


def _add_running(parser: ArgumentParser) -> None:
    which, add = parser.add_mutually_exclusive_group(required=True), parser.add_argument
    which.add_argument("--harness", choices=("claude-code", "codex"))
    which.add_argument("--command", help="any other that prints a trace; gets {prompt}, or stdin")
    add("--program", metavar="PATH", help="the harness's program; default: from PATH")
    add("--model", help="default: the harness's")
    add_repeatable(parser, "--scenario", "ID", "only this one")
    add("--runs", type=_positive, default=1, metavar="N", help="of each scenario; default: 1")
    add("-j", "--jobs", type=_positive, default=1, metavar="N", help="runs at a time; default: 1")
    add("--timeout", type=_positive, default=600, metavar="SECONDS", help="for each prompt; 600")
    add("--max-turns", type=_positive, default=30, metavar="N", help="for each prompt; 30")
    add("-o", "--output", metavar="DIR", help="for the traces; default: a new one in comply-traces")
    add("--install-to", metavar="PATH", help="where in the project the instructions go")
    add_repeatable(parser, "--allow-tool", "RULE", "a further rule for Claude Code")
    add_repeatable(parser, "--harness-arg", "WORD", "passed on, as --harness-arg=--flag")
    add_repeatable(parser, "--allow-host", "HOST[:PORT]", "where the harness finds its model")
    add_list(parser, "--pass-env", "NAME", "further variables that the harness needs")
    add("--no-sandbox", action="store_true", help="let the agent act as you")
    add("-y", "--yes", action="store_true", help="start without asking, whatever it may cost")
    parser.set_defaults(skills_path=())


def _add_grading(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--threshold", type=share, help="the share of required steps that a trace needs")
    add("--pass-rate", type=share, help="the share of a scenario's runs that must pass")
    add("--effects", choices=("fail", "warn", "off"), help="what going beyond the contract does")
    formats = ("text", "json", "github")
    add("--format", choices=formats, help="default: text on a terminal, else json")


def _positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:7]) < 10**6):
        raise ArgumentTypeError("Use a whole number from 1 to 999999.")
    return int(text)


def share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(text)) <= 1:
            return number
    raise ArgumentTypeError("Use a number from 0 to 1, such as 0.8.")


def _workdir(text: str) -> str:
    """An absolute one may be on the machine that recorded the traces."""
    if PureWindowsPath(text).root:  # it takes either kind of slash
        return text
    if not os.path.isdir(text):
        raise ArgumentTypeError(f"{text} is no folder here. Give the absolute path of the project.")
    return os.path.abspath(text)


def run(arguments: Namespace, console: Console) -> int:
    status: int = arguments.work(arguments, console)
    return status


def _timeline(arguments: Namespace, console: Console) -> int:
    timeline = read_trace(arguments.trace)
    data = timeline_json(timeline) if console.format == "json" else {"ok": True}
    return console.result(data, partial(timeline_text, timeline))


def _draft(arguments: Namespace, console: Console) -> int:
    from skillpact.companions.comply.draft import draft_spec

    file = file_of(arguments.file)
    if file.suffix in (".yaml", ".yml", ".json", ".jsonl"):
        raise UsageError(f"{file.as_posix()} is no instruction file. Name the Markdown file.")
    beside = spec_path_of(file)
    target = Path(arguments.output) if arguments.output not in (None, "-") else beside
    way_back = None if target == beside else Path(os.path.relpath(file, target.parent)).as_posix()
    draft = draft_spec(load_instructions(file), way_back)
    if arguments.output == "-":
        console.lines(draft.text.splitlines())
        return 0
    if target.suffix not in (".yaml", ".yml") or not target.parent.is_dir():
        raise UsageError("--output names a .yaml file in a folder that exists.")
    if os.path.lexists(target) and (not arguments.force or target.is_symlink()):
        raise UsageError(f"{target.as_posix()} exists already. Replace it with --force.")
    atomic.replace(target, draft.text.encode())
    data = {"spec": target.as_posix(), "steps": draft.steps, "unplaced_lines": draft.unplaced_lines}
    wrote = f"Wrote {target.as_posix()}, with {count(draft.steps, 'step')} and 3 scenarios."
    return console.say({"ok": True, **data}, wrote, "Finish it, and then delete `draft: true`.")


def _grade(arguments: Namespace, console: Console) -> int:
    def work(spec: Spec) -> GradeReport:
        scenario = spec.scenario(arguments.scenario) if arguments.scenario else None
        traces = find_traces(arguments.traces)
        return grade_files(spec, traces, scenario, arguments.prompt, arguments.workdir)

    return judge(arguments.spec, vars(arguments), work, console)


def _run(arguments: Namespace, console: Console) -> int:
    if problem := platform_problem(is_confined=not arguments.no_sandbox):
        raise MachineError(f"{problem.cause} On macOS, --no-sandbox lets the agent act as you.")
    from skillpact.companions.comply.commands.comply_run import run_scenarios

    work = partial(run_scenarios, arguments, console)
    return judge(arguments.spec, vars(arguments), work, console)


def judge(
    named: str, given: dict[str, Any], work: Callable[[Spec], GradeReport], console: Console
) -> int:
    """Reads the spec, lets what is `given` overrule it, does the work, and delivers its report."""
    try:
        spec = load_spec(named)
    except BadSpec as bad:
        status = console.result(mistakes_json(bad.problems), partial(mistakes_text, bad.problems))
        console.lines(github.spec_mistakes(bad.problems) if console.format == "github" else ())
        return status
    keys = (key for key in ("threshold", "pass_rate", "effects") if given.get(key) is not None)
    spec = spec._replace(**{key: given[key] for key in keys})
    if not spec.path and spec.effects == "off":
        raise UsageError("With no spec and `--effects off`, there is nothing to grade against.")
    report = work(spec)
    if console.format == "github":
        console.lines(github.publish(report))
    else:
        console.result(report_json(report), partial(report_text, report))
    return EXIT_STATUS[report.verdict]
