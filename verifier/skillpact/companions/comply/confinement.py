"""Runs a scenario's setup and its harness in the sandbox, with a login and a model's host alone."""

import os
import signal
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from skillpact.analysis.shell.inline import command_words
from skillpact.companions.comply.harnesses import PROMPT, SETTINGS, Harness
from skillpact.companions.comply.spec import Spec
from skillpact.environment.session import Session
from skillpact.sandbox.command import Cancelled, Command, Egress, Outcome
from skillpact.sandbox.limits import descendants
from skillpact.sandbox.supervisor import Process, kill_group
from skillpact.sandbox.toolchain import Toolchain, build_toolchain
from skillpact.sandbox.view import HOME, Mount
from skillpact.skill.git import environment_outside_hooks
from skillpact.support.shebang import interpreter_of
from skillpact.support.wording import listing, show

_MAX_COMPLAINT = 300


class HarnessConfinement(NamedTuple):
    """What all the runs of a harness share."""

    session: Session
    harness: Harness
    toolchain: Toolchain
    egress: Egress
    seconds: float  # for each prompt
    max_turns: int
    is_confined: bool  # the harness; the setup is, wherever there is a sandbox


def toolchain_for(session: Session, spec: Spec, harness: Harness) -> Toolchain:
    """The harness's own files, and the programs that the spec or the contract names."""
    program, contract = harness.argv[0], spec.instructions.contract
    names = [program, interpreter_of(program) or "sh", "git", "python3", "node"]
    names += (command.program for step in spec.steps for command in step.pattern.commands)
    setup = (line for scenario in spec.scenarios for line in scenario.setup)
    names += (word for line in setup for word in command_words(["sh", "-c", line]))
    names += contract.reach("exec").entries if contract else ()
    files = [word for word in harness.argv if os.path.isabs(word) and os.path.isfile(word)]
    for folder in Path(program).resolve().parents:  # the package that it came in
        if folder.name == "node_modules" or (folder / "codex-package.json").is_file():
            files.append(str(folder))
    files += session.options.extra_folders
    return build_toolchain(session.system, names, session.private, files)


class RunPlace:
    """The folders of one run. The project has the same path in the sandbox as outside."""

    def __init__(self, shared: HarnessConfinement, scenario_id: str) -> None:
        self._shared, folder = shared, shared.session.new_path("run")
        self.project, home, self._settings = (folder / name for name in ("project", "home", "own"))
        for each in (home, self._settings):
            each.mkdir(parents=True)
        for name, text in shared.harness.settings.items() if shared.is_confined else ():
            (self._settings / name).write_text(text, encoding="utf-8")
        project = str(self.project)
        self._own = {"PWD": project, "SKILLPACT_SCENARIO": scenario_id}
        variables = {"HOME": HOME, "LANG": "C.UTF-8", **shared.toolchain.environment, **self._own}
        mounts = Mount(project, project, True), Mount(str(home), HOME, True)
        view = shared.toolchain.view.adding(*mounts)
        self._command = Command((), variables, view, shared.seconds, cwd=project)

    def set_up(self, line: str) -> str | None:
        """Runs it with no login and no network, and returns why it failed."""
        command = self._command._replace(argv=("/bin/sh", "-c", line))
        return _failure_of(self._run(command, is_confined=True), f"the setup command {show(line)}")

    def ask(self, prompt: str, resume: Sequence[str]) -> tuple[bytes, str | None]:
        """Returns what the harness printed, and why it failed."""
        shared, harness = self._shared, self._shared.harness
        chunks, turns, too_long = list[bytes](), 0, threading.Event()

        def collect(chunk: bytes) -> None:
            nonlocal turns
            chunks.append(chunk)
            turns += chunk.count(harness.turn_mark) if harness.turn_mark else 0
            if turns > shared.max_turns:
                too_long.set()

        with TemporaryFile(buffering=0) as stdin:
            stdin.write(b"" if any(PROMPT in word for word in harness.argv) else prompt.encode())
            stdin.seek(0)
            command = self._command._replace(
                argv=(*(word.replace(PROMPT, prompt) for word in harness.argv), *resume),
                environment={**self._command.environment, **harness.variables},
                view=self._command.view.adding(Mount(str(self._settings), SETTINGS, True)),
                egress=shared.egress,
                cancel=too_long,
                stdin=stdin.fileno(),
                on_stdout=collect,
            )
            try:
                failure = _failure_of(self._run(command, shared.is_confined), "the harness")
            except Cancelled:
                if not too_long.is_set():
                    raise
                failure = f"the harness passed {shared.max_turns} turns"
        return b"".join(chunks), failure

    def _run(self, command: Command, is_confined: bool) -> Outcome:
        session = self._shared.session
        if is_confined and session.launcher:
            return session.launcher.run(command)
        variables = environment_outside_hooks() | self._own
        run = session.supervisor.run
        return run(command, command.argv, variables, cwd=command.cwd, end_tree=_end_tree)


def _end_tree(process: Process) -> None:
    """Ends every descendant, as harnesses start their commands in process groups of their own."""
    is_running = process.returncode is None and os.path.isdir("/proc/self")
    for task in descendants(process.pid) if is_running else ():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(task.pid, signal.SIGKILL)
    kill_group(process)


def _failure_of(outcome: Outcome, subject: str) -> str | None:
    with closing(outcome):
        complaint = outcome.stderr.tail(_MAX_COMPLAINT).strip().rpartition("\n")[2]
    if outcome.exit_code == 0:
        return None
    ending = f"exited with {outcome.exit_code}{f' ({complaint})' if complaint else ''}"
    hosts = outcome.hosts_refused and f"; the sandbox refused {listing(outcome.hosts_refused)}"
    return f"{subject} {f'failed ({outcome.failure})' if outcome.failure else ending}{hosts or ''}"
