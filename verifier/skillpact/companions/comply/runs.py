"""Drives a harness through scenarios, each time in a fresh project, and saves the traces."""

import json
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from skillpact.companions.comply.harnesses import PROMPT, Harness
from skillpact.companions.comply.instructions import SPEC_SUFFIX
from skillpact.companions.comply.spec import Scenario, Spec
from skillpact.companions.comply.traces.rows import RUN_NOTE
from skillpact.sandbox.command import Command, Outcome
from skillpact.sandbox.limits import descendants
from skillpact.sandbox.supervisor import Process, Supervisor, kill_group
from skillpact.sandbox.view import View
from skillpact.skill.files import Kind, SkillFiles, path_fault
from skillpact.skill.git import environment_outside_hooks
from skillpact.support import atomic
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import show

TRACES_FOLDER = "comply-traces"

_MAX_COMPLAINT = 300


class RunPlan(NamedTuple):
    """Which scenarios to run, in which harness, and within which limits."""

    spec: Spec
    harness: Harness
    destination: str
    scenarios: Sequence[Scenario]
    folder: Path
    runs: int
    seconds: float  # for each prompt
    max_turns: int
    jobs: int

    @property
    def traces(self) -> dict[Path, Scenario]:
        return {
            self.folder / f"{scenario.id}.{number}.jsonl": scenario
            for scenario in self.scenarios
            for number in range(1, self.runs + 1)
        }


def check_plan(plan: RunPlan) -> None:
    """Finds what would go wrong, before anything is paid for."""
    if fault := path_fault(plan.destination):
        raise UsageError(f"The place to install to, {show(plan.destination)}, {fault}.")
    if taken := next(filter(os.path.lexists, plan.traces), None):
        raise UsageError(f"{taken.as_posix()} exists already. Name another folder with --output.")
    for scenario in plan.scenarios:
        if scenario.project and (not scenario.project.is_dir() or scenario.project.is_symlink()):
            raise Refusal(
                f"The `project` of the scenario {show(scenario.id)}, "
                f"{scenario.project.as_posix()}, is not a folder. Make it, or remove the key."
            )


def record(plan: RunPlan, on_end: Callable[[str], None]) -> list[str]:
    """Returns the paths of the traces."""
    plan.folder.mkdir(parents=True, exist_ok=True)

    def one(path: Path, scenario: Scenario) -> str:
        atomic.create(path, _Run(plan, scenario, supervisor).trace(), 0o600)
        on_end(scenario.id)
        return path.as_posix()

    with Supervisor() as supervisor, ThreadPoolExecutor(plan.jobs) as pool:
        try:
            return list(pool.map(one, plan.traces, plan.traces.values()))
        finally:
            supervisor.interrupted.set()
            pool.shutdown(cancel_futures=True)


class _Run:
    def __init__(self, plan: RunPlan, scenario: Scenario, supervisor: Supervisor) -> None:
        self._plan, self._scenario, self._supervisor = plan, scenario, supervisor
        self._project = supervisor.janitor.new_path("run") / "project"

    def trace(self) -> bytes:
        """The harness's output for each prompt, after a row with what that output leaves out."""
        scenario, harness = self._scenario, self._plan.harness
        if failure := self._prepare():
            return self._note(scenario.prompt, failure)
        pieces: list[bytes] = []
        session = None
        for prompt in (scenario.prompt, *scenario.replies):
            if pieces and not session:  # the agent's question stays unanswered
                break
            outcome = self._start(harness.argv(session), prompt)
            printed, failure = outcome.stdout.raw(), _failure_of(outcome, "the harness")
            outcome.close()
            pieces += [
                self._note(prompt, failure),
                printed,
                b"" if printed[-1:] in b"\n" else b"\n",
            ]
            found = harness.session.search(printed) if harness.session and not failure else None
            session = found[1].decode() if found else None
        return b"".join(pieces)

    def _note(self, prompt: str, failure: str | None) -> bytes:
        note = {"type": RUN_NOTE, "scenario": self._scenario.id, "prompt": prompt}
        note |= {"cwd": str(self._project)} | ({"failure": failure} if failure else {})
        return f"{json.dumps(note)}\n".encode()

    def _prepare(self) -> str | None:
        scenario, instructions = self._scenario, self._plan.spec.instructions
        if scenario.project:
            self._copy(scenario.project, self._project, ())
        self._project.mkdir(parents=True, exist_ok=True)
        for name, text in scenario.files.items():
            (self._project / name).parent.mkdir(parents=True, exist_ok=True)
            (self._project / name).write_text(text, encoding="utf-8")
        target = self._project / self._plan.destination
        if instructions.kind == "skill":
            projects = [each.project for each in self._plan.spec.scenarios if each.project]
            self._copy(instructions.path.parent, target, projects)
            target /= "SKILL.md"
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(instructions.source.raw)
        for line in scenario.setup:
            outcome = self._start(["/bin/sh", "-c", line], "")
            failure = _failure_of(outcome, f"the setup command {show(line)}")
            outcome.close()
            if failure:
                return failure
        return None

    def _copy(self, folder: Path, destination: Path, private: Sequence[Path]) -> None:
        """Without the spec, which holds the answers, or a link, which could lead back out."""
        origin, hidden = folder.resolve(), [*private, self._plan.folder, self._plan.spec.path]
        left_out = {os.path.relpath(path.resolve(), origin) for path in hidden if path}

        def skip(path: str) -> bool:
            return path in left_out or path == TRACES_FOLDER or path.endswith(SPEC_SUFFIX)

        files = SkillFiles(origin, skip=skip)
        files.entries = {
            path: kind for path, kind in files.entries.items() if kind is not Kind.LINK
        }
        files.snapshot(destination, {})

    def _start(self, argv: Sequence[str], prompt: str) -> Outcome:
        plan, turns = self._plan, _TurnCounter(self._plan.harness.turn_mark)
        environment = {
            **environment_outside_hooks(),
            "PWD": str(self._project),
            "SKILLPACT_SCENARIO": self._scenario.id,
        }

        def find_breach(_: int) -> str | None:
            return f"it passed {plan.max_turns} turns" if turns.count > plan.max_turns else None

        with TemporaryFile(buffering=0) as stdin:
            stdin.write(b"" if any(PROMPT in word for word in argv) else prompt.encode())
            stdin.seek(0)
            words = tuple(word.replace(PROMPT, prompt) for word in argv)
            command = Command(
                words, {}, View(), plan.seconds, stdin=stdin.fileno(), on_stdout=turns.add
            )
            return self._supervisor.run(
                command,
                words,
                environment,
                cwd=str(self._project),
                find_breach=find_breach,
                end_tree=_end_tree,
            )


class _TurnCounter:
    def __init__(self, mark: bytes | None) -> None:
        self.count, self._mark, self._tail = 0, mark, b""

    def add(self, chunk: bytes) -> None:
        if self._mark:
            text = self._tail + chunk
            self.count += text.count(self._mark)
            self._tail = text[1 - len(self._mark) :]


def _end_tree(process: Process) -> None:
    """Harnesses start their commands in process groups of their own."""
    is_running = process.returncode is None and os.path.isdir("/proc/self")
    for task in descendants(process.pid) if is_running else ():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(task.pid, signal.SIGKILL)
    kill_group(process)


def _failure_of(outcome: Outcome, subject: str) -> str | None:
    if outcome.failure:
        return f"{subject} failed ({outcome.failure})"
    complaint = outcome.stderr.tail(_MAX_COMPLAINT).strip().rpartition("\n")[2]
    ending = f"{subject} exited with {outcome.exit_code}{f' ({complaint})' if complaint else ''}"
    return ending if outcome.exit_code else None
