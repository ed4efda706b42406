"""Drives a harness through scenarios, each time in a fresh project, and saves the traces."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from skillpact.companions.comply.confinement import HarnessConfinement, RunPlace
from skillpact.companions.comply.harnesses import Harness
from skillpact.companions.comply.instructions import SPEC_SUFFIX
from skillpact.companions.comply.spec import Scenario, Spec
from skillpact.companions.comply.traces.rows import RUN_NOTE
from skillpact.skill.files import Kind, SkillFiles, path_fault
from skillpact.support import atomic
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import show

TRACES_FOLDER = "comply-traces"


class RunPlan(NamedTuple):
    """All that one `comply run` is to do."""

    spec: Spec
    harness: Harness
    destination: str  # of the instructions, in the project
    folder: Path
    traces: dict[Path, Scenario]
    jobs: int


def check_plan(plan: RunPlan) -> None:
    """Finds what would go wrong, before anything is paid for."""
    if fault := path_fault(plan.destination):
        raise UsageError(f"The place to install to, {show(plan.destination)}, {fault}.")
    if taken := next(filter(os.path.lexists, plan.traces), None):
        raise UsageError(f"{taken.as_posix()} exists already. Name another folder with --output.")
    for scenario in plan.traces.values():
        if scenario.project and (not scenario.project.is_dir() or scenario.project.is_symlink()):
            raise Refusal(
                f"The `project` of the scenario {show(scenario.id)}, "
                f"{scenario.project.as_posix()}, is not a folder. Make it, or remove the key."
            )


def record(
    plan: RunPlan, confinement: HarnessConfinement, on_end: Callable[[str], None]
) -> list[str]:
    """Returns the paths of the traces."""
    plan.folder.mkdir(parents=True, exist_ok=True)

    def one(path: Path, scenario: Scenario) -> str:
        place = RunPlace(confinement, scenario.id)
        _fill_project(plan, scenario, place.project)
        atomic.create(path, b"".join(_trace(plan.harness, scenario, place)), 0o600)
        on_end(scenario.id)
        return path.as_posix()

    with ThreadPoolExecutor(plan.jobs) as pool:
        try:
            return list(pool.map(one, plan.traces, plan.traces.values()))
        finally:
            confinement.session.supervisor.interrupted.set()
            pool.shutdown(cancel_futures=True)


def _trace(harness: Harness, scenario: Scenario, place: RunPlace) -> Iterator[bytes]:
    """The harness's output for each prompt, after a row with what that output leaves out."""
    failure, resume = next(filter(None, map(place.set_up, scenario.setup)), None), list[str]()
    for prompt in (scenario.prompt, *scenario.replies):
        printed, failure = (b"", failure) if failure else place.ask(prompt, resume)
        note = {"type": RUN_NOTE, "scenario": scenario.id, "prompt": prompt, "failure": failure}
        yield json.dumps(note | {"cwd": str(place.project)}).encode() + b"\n"
        yield printed + b"\n" * (printed[-1:] not in b"\n")
        if failure or not (session := harness.session and harness.session.search(printed)):
            return  # any question of the agent's stays unanswered
        resume = [word.format(session[1].decode()) for word in harness.resume]


def _fill_project(plan: RunPlan, scenario: Scenario, project: Path) -> None:
    instructions, target = plan.spec.instructions, project / plan.destination
    if scenario.project:
        _copy(scenario.project, project, [plan.folder, plan.spec.path])
    for name, text in scenario.files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")
    if instructions.kind == "skill":
        projects = (each.project for each in plan.spec.scenarios)
        _copy(instructions.path.parent, target, [plan.folder, plan.spec.path, *projects])
        target /= "SKILL.md"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(instructions.source.raw)


def _copy(folder: Path, destination: Path, hidden: Sequence[Path | None]) -> None:
    """Copies a folder, without specs, which hold the answers, or links, which could lead out."""
    origin = folder.resolve()
    left_out = {
        TRACES_FOLDER,
        *(os.path.relpath(path.resolve(), origin) for path in hidden if path),
    }
    files = SkillFiles(origin, skip=lambda path: path in left_out or path.endswith(SPEC_SUFFIX))
    files.entries = {path: kind for path, kind in files.entries.items() if kind is not Kind.LINK}
    files.snapshot(destination, {})
