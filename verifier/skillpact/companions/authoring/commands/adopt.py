"""`skillpact adopt`: write the missing contracts of a repository, and its workflow."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from skillpact.arguments.common import add_format
from skillpact.arguments.running import sandbox_options
from skillpact.audit.found_audit import action_of
from skillpact.companions.authoring.adopt.contracts import NewContract
from skillpact.companions.authoring.adopt.plan import AdoptionPlan, plan_adoption
from skillpact.gate.check import check
from skillpact.gate.request import Request, Threshold
from skillpact.gate.results import Level, SkillResult
from skillpact.report.console import Console, show_progress
from skillpact.report.terminal import Terminal, verdict_cell
from skillpact.skill.contract_writer import as_contract
from skillpact.skill.scopes import EFFECTS
from skillpact.support import atomic
from skillpact.support.errors import UsageError
from skillpact.support.host import processors
from skillpact.support.wording import clip, count, listing, show
from skillpact.testing.options import TestOptions

_LONGEST_STEP = 200


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", default=".", metavar="DIR", help="holds the skills (default: .)")
    add("--yes", "-y", action="store_true", help="write the files without asking")
    add_format(parser)
    parser.set_defaults(pass_env=[], skills_path=[], install=True)


def run(arguments: Namespace, console: Console) -> int:
    if not os.path.isdir(arguments.folder):
        raise UsageError(f"{show(arguments.folder)} is not a folder. Name one that holds skills.")
    options = sandbox_options(arguments)._replace(jobs=processors())
    tests = TestOptions(options, network_skip_reason="`adopt` runs nothing with the network")
    request = Request((arguments.folder,), threshold=Threshold(allows_uncontracted=True))
    plan = plan_adoption(request, options, show_progress)
    console.tell(_plan_text(plan, console.terminal))
    files = plan.files
    if files and not arguments.yes and not console.confirm(f"Write {count(len(files), 'file')}?"):
        error = "Nothing was written. To accept these files, answer yes or give `--yes`."
        return console.say({"ok": False, "error": error, "written": []}, error)
    for path, content in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        atomic.create(Path(path), content)
    with console.progress() as progress:
        report = check(request._replace(tests=tests), progress)
    obstacles = {each.skill.path: each.obstacle for each in plan.contracts}
    skills = [_outcome(each, obstacles.get(each.path, "")) for each in report.skills]
    result = {"ok": True, "written": [*files], "skills": skills, "notes": plan.notes}
    return console.result(result, lambda terminal: _result_text(result, terminal))


def _plan_text(plan: AdoptionPlan, terminal: Terminal) -> Iterator[str]:
    for each in plan.contracts:
        if each.data:
            yield from _contract_text(each, each.data, terminal)
    if plan.workflow:
        path, text = plan.workflow
        yield terminal.paint(path, "strong")
        yield from (f"  {terminal.paint(line)}" for line in text.splitlines())
        yield ""


def _contract_text(new: NewContract, data: dict[str, Any], terminal: Terminal) -> Iterator[str]:
    contract = as_contract(data, new.skill.contract_path)
    needs = contract.requirements
    rows: list[tuple[str, str]] = [
        (effect, "any" if reach.is_unlimited else ", ".join(reach.entries))
        for effect in EFFECTS
        if not (reach := contract.reach(effect)).is_empty
    ] or [("permits", "nothing")]
    names = [program.name for program in needs.programs]
    names += [package.name for package in needs.packages]
    names += [variable.name for variable in needs.variables]
    rows += [("requires", ", ".join(names))] * bool(names)
    rows += [("case", " ".join(case.run)) for case in contract.cases]
    yield terminal.paint(new.skill.contract_path, "strong")
    yield from terminal.table([[(label, "faint"), (text, "")] for label, text in rows], "  ")
    for path, in_file in groupby(new.sensitive, lambda found: found.place.file):
        actions = listing(dict.fromkeys(map(action_of, in_file)), limit=50)
        warning = f"{path} can {actions}. Accept that only if it needs to."
        yield f"  {terminal.paint(warning, 'error')}"
    yield ""


def _outcome(result: SkillResult, obstacle: str) -> dict[str, Any]:
    return {
        "path": result.path,
        "level": result.level.value,
        "ok": result.is_ok,
        "next_step": _next_step(result, obstacle),
    }


def _next_step(result: SkillResult, obstacle: str) -> str:
    if result.errors:
        return result.errors[0].problem.text
    if not result.is_ok:
        return f"{result.reason} {result.next_step}"
    if result.level is Level.NONE:
        return obstacle or result.next_step
    if result.level is Level.L2:
        return "Sign it."
    if result.level is Level.L3 or result.tests:
        return result.next_step
    if not result.programs.not_run:
        return "Nothing: it has no program to test."
    return f"Add a case with `skillpact init --observe`. {obstacle}".strip()


def _result_text(result: dict[str, Any], terminal: Terminal) -> Iterator[str]:
    heading = [(title, "strong") for title in ("", "Skill", "Level", "What would raise it")]
    rows = [
        [
            verdict_cell(each["ok"]),
            (each["path"], ""),
            (each["level"], ""),
            (clip(each["next_step"], _LONGEST_STEP), ""),
        ]
        for each in result["skills"]
    ]
    yield from terminal.table([heading, *rows])
    yield ""
    yield from (terminal.paint(note, "warning") for note in result["notes"])
    if written := result["written"]:
        yield f"Wrote {count(len(written), 'file')}. Review and commit what is new."
    else:
        yield "There was nothing to write."
