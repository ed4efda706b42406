"""`skillpact comply`: timeline, draft, grade and run."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from skillpact.arguments.common import add_format
from skillpact.companions.comply.commands import comply_run
from skillpact.report.console import Console
from skillpact.support import atomic
from skillpact.support.errors import UsageError
from skillpact.support.wording import count

if TYPE_CHECKING:
    from skillpact.companions.comply.results import GradeReport
    from skillpact.companions.comply.spec import Spec
    from skillpact.report.terminal import Terminal
    from skillpact.skill.source import Problem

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
    draft.add_argument(
        "-o", "--output", metavar="FILE", help="default: beside it; - prints the spec"
    )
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
    comply_run.add_arguments(run)
    _add_grading(run)


def _add_grading(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--threshold", type=share, help="the share of required steps that a trace needs")
    add("--pass-rate", type=share, help="the share of a scenario's runs that must pass")
    add("--effects", choices=("fail", "warn", "off"), help="what going beyond the contract does")
    add(
        "--format",
        choices=("text", "json", "github"),
        help="default: text on a terminal, else json",
    )


def share(text: str) -> float:
    try:
        if 0 <= (number := float(text)) <= 1:
            return number
    except ValueError:
        pass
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
    from skillpact.companions.comply.reports.json_form import timeline_json
    from skillpact.companions.comply.reports.text import timeline_text
    from skillpact.companions.comply.traces.reading import read_trace

    timeline = read_trace(arguments.trace)
    data = timeline_json(timeline) if console.format == "json" else {"ok": True}
    return console.result(data, partial(timeline_text, timeline))


def _draft(arguments: Namespace, console: Console) -> int:
    from skillpact.companions.comply.draft import draft_spec
    from skillpact.companions.comply.instructions import file_of, load_instructions, spec_path_of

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
    unplaced = [passage.line for passage in draft.unplaced]
    left = f" {count(len(unplaced), 'sentence')} gave no step." if unplaced else ""
    return console.say(
        {"ok": True, "spec": target.as_posix(), "steps": draft.steps, "unplaced_lines": unplaced},
        f"Wrote {target.as_posix()}, with {count(draft.steps, 'step')} and 3 scenarios.{left}",
        "Settle each CONFIRM in it, and then delete `draft: true`.",
    )


def _grade(arguments: Namespace, console: Console) -> int:
    from skillpact.companions.comply.recorded import find_traces, grade_files

    def work(spec: "Spec") -> "GradeReport":
        scenario = spec.scenario(arguments.scenario) if arguments.scenario else None
        traces = find_traces(arguments.traces)
        return grade_files(
            spec, traces, scenario=scenario, prompt=arguments.prompt, cwd=arguments.workdir
        )

    return judge(arguments.spec, _settings(arguments), work, console)


def _run(arguments: Namespace, console: Console) -> int:
    work = partial(comply_run.run_scenarios, arguments, console)
    return judge(arguments.spec, _settings(arguments), work, console)


def _settings(arguments: Namespace) -> dict[str, Any]:
    return {key: getattr(arguments, key) for key in ("threshold", "pass_rate", "effects")}


def judge(
    named: str, settings: dict[str, Any], work: Callable[["Spec"], "GradeReport"], console: Console
) -> int:
    """Reads the spec, lets `settings` overrule it, does the work, and delivers its report."""
    from skillpact.companions.comply.reports.json_form import report_json
    from skillpact.companions.comply.reports.text import report_text
    from skillpact.companions.comply.results import EXIT_STATUS
    from skillpact.companions.comply.spec_reader import BadSpec, load_spec

    try:
        spec = load_spec(named)
    except BadSpec as bad:
        return _refuse(bad.problems, console)
    spec = spec._replace(**{key: value for key, value in settings.items() if value is not None})
    if not spec.path and spec.effects == "off":
        raise UsageError("With no spec and `--effects off`, there is nothing to grade against.")
    report = work(spec)
    if console.format == "github":
        from skillpact.companions.comply.reports.github import publish

        console.lines(publish(report))
    else:
        console.result(report_json(report), partial(report_text, report))
    return EXIT_STATUS[report.verdict]


def _refuse(problems: list["Problem"], console: Console) -> int:
    def text(terminal: "Terminal") -> Iterator[str]:
        for problem in problems:
            yield from (*terminal.problem("error", "spec", problem), "")
        yield terminal.verdict(False, f"the spec has {count(len(problems), 'mistake')}")

    mistakes = [
        {
            "message": p.message,
            "fix": p.fix,
            "file": p.place.file,
            "line": p.place.line,
            "column": p.place.column,
        }
        for p in problems
    ]
    status = console.result({"ok": False, "error": problems[0].located, "mistakes": mistakes}, text)
    if console.format == "github":
        from skillpact.companions.comply.reports.github import spec_mistakes

        console.lines(spec_mistakes(problems))
    return status
