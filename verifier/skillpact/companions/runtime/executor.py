"""The one way in which a tool is called: verify, decide, confine, run and log."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NoReturn

from skillpact.companions.runtime import audit_log, environments
from skillpact.companions.runtime.allowed_programs import allowed_programs
from skillpact.companions.runtime.audit_log import AuditLog
from skillpact.companions.runtime.bindings import working_folder
from skillpact.companions.runtime.call_record import CallRecorder
from skillpact.companions.runtime.confinement import Confinement, egress_of, writes_its_skill
from skillpact.companions.runtime.errors import SkillError, forbidden, invalid
from skillpact.companions.runtime.files.access import FileAccess
from skillpact.companions.runtime.files.path_sets import PathSet
from skillpact.companions.runtime.files.state_folder import StateFolder
from skillpact.companions.runtime.files.write_locks import WriteLocks
from skillpact.companions.runtime.invocation import ToolInvocation, hint_on_failure, invoke
from skillpact.companions.runtime.permission import PermissionCheck
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.results import Result, require_end, result_of
from skillpact.companions.runtime.settings import Settings
from skillpact.companions.runtime.tools import Tool
from skillpact.companions.runtime.verified import Verified, Verifier
from skillpact.environment.options import package_cache
from skillpact.environment.secret_mask import SecretMask
from skillpact.environment.session import Session, open_session
from skillpact.sandbox import landlock
from skillpact.sandbox.command import Cancelled, Command, Restrictions
from skillpact.sandbox.machine_problems import MachineProblem, platform_problem
from skillpact.skill.named_paths import Named

_FOR_ENGINES = {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}
_NO_LANDLOCK = (
    "This kernel has no Landlock, which keeps a tool to the programs that it declares. Use Linux "
    "5.19 or later, with `landlock` in its `lsm=` list. To run unconfined, give `--no-sandbox`."
)

Listener = Callable[[bytes], None]


class Executor:
    """A context manager. Any number of threads may call `execute`."""

    def __init__(self, registry: Registry, settings: Settings | None = None) -> None:
        self.registry, self.settings = registry, (settings := settings or Settings())
        self.obstacle: MachineProblem | None = platform_problem(is_confined=settings.is_confined)
        log = AuditLog(Path(settings.audit_log or audit_log.default_path()))
        self._journal = CallRecorder(log, settings.on_record)
        self._permission, self._write_locks = PermissionCheck(registry, settings), WriteLocks()
        self._cwd = os.path.abspath(settings.cwd or ".")
        self._ours = [str(log.path), os.path.realpath(package_cache()), str(StateFolder().path)]
        self._ours += [os.path.realpath(settings.policy.file)] if settings.policy else []
        self._cleanup = ExitStack()
        self._session: Session | None = None

    def __enter__(self) -> "Executor":
        if not self.obstacle:
            folders = [skill.folder for skill in self.registry.skills]
            self._session = self._cleanup.enter_context(
                open_session(self.settings.options, folders)
            )
            self._verifier = Verifier(self._session, self.registry.tools, self.settings.policy)
            self.obstacle = self._session.machine.obstacle
        return self

    def __exit__(self, *_: object) -> None:
        """Ends the calls that are under way, and waits until they are logged."""
        if self._session:
            self._session.supervisor.interrupted.set()
        self._session = None
        self._journal.wait_for_calls()
        self._cleanup.close()

    def execute(
        self,
        name: str,
        arguments: Any,
        *,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        cancel: threading.Event | None = None,
        pipe: int | None = None,
        listeners: tuple[Listener, Listener] | None = None,
    ) -> Result:
        """Raises SkillError. `inputs` and `outputs` are for $INPUT and $OUTPUT to stand for.

        `pipe` is one for a command to read as its stdin. `listeners` get its stdout and stderr
        as they come, in place of the result.
        """
        chosen = [Named(os.fspath(path), False) for path in inputs]
        chosen += [Named(os.fspath(path), True) for path in outputs]
        with (
            self._journal.call(name, is_confined=self.settings.is_confined) as facts,
            ExitStack() as cleanup,
        ):
            tool, settings = self.registry.get(name), self.settings
            facts |= {"tool": tool.name, "skill": tool.skill_name}
            cwd = working_folder(self._cwd)
            invocation = invoke(tool, arguments, cwd, chosen, settings.added_folders)
            verified = self._verified(tool)
            facts["digest"] = verified.digest
            access = FileAccess(tool, invocation.bindings, settings.policy, self._ours)
            decided = self._permission.rule_on(
                tool, arguments, access, is_trusted=verified.is_trusted
            )
            facts["decision"] = decided.decision
            if decided.why:
                raise forbidden(decided.why)
            own = [PathSet(str(tool.skill.folder), "**")] * writes_its_skill(tool)
            cleanup.enter_context(
                self._write_locks.hold(
                    [*access.writable, *own], lambda: bool(cancel and cancel.is_set())
                )
            )
            verified = self._verified(tool) if own else verified  # another call may have written
            command, confinement = self._confined(tool, verified, invocation, access, cleanup)
            if pipe is None:
                (stdin := confinement.folder / "stdin").write_bytes(invocation.stdin)
                pipe = cleanup.enter_context(stdin.open("rb")).fileno()
            command = command._replace(stdin=pipe, cancel=cancel)
            if listeners:
                on_stdout, on_stderr = listeners
                command = command._replace(
                    on_stdout=on_stdout, on_stderr=on_stderr, max_stdout_bytes=None
                )
            facts["outcome"] = "failed"
            try:
                result = _run(tool, verified, command, confinement)
            except SkillError as error:
                hint = hint_on_failure(tool, invocation.bindings, error)
                raise error.adding(hint + "".join(f"\n{n}" for n in confinement.notes())) from None
            facts["outcome"] = "ok"
            return result

    def refuse(self, name: str, error: SkillError) -> NoReturn:
        """Logs a call that did not get as far as `execute`, and raises its error."""
        with self._journal.call(name, is_confined=self.settings.is_confined):
            raise error

    def prepare(self) -> None:
        """Fetches the packages of the python-uv tools. Raises SkillError."""
        for tool in self.registry.find(engine="python-uv"):
            verified = self._verified(tool)
            environments.prepare(verified.environment, tool)

    def _verified(self, tool: Tool) -> Verified:
        if self.obstacle:
            fix = "To run tools unconfined all the same, give `--no-sandbox`."
            raise SkillError("SKILL_ENGINE_UNAVAILABLE", f"{self.obstacle.cause} {fix}")
        if not self._session:
            raise invalid("The executor is not open. Use it in a `with` statement.")
        return self._verifier.verified(tool.skill)

    def _confined(
        self,
        tool: Tool,
        verified: Verified,
        invocation: ToolInvocation,
        access: FileAccess,
        cleanup: ExitStack,
    ) -> tuple[Command, Confinement]:
        environment, entry, settings = verified.environment, invocation.entry, self.settings
        view = environment.view
        if tool.manifest and tool.engine == "python-uv":
            view = view.adding(packages := environments.prepared(environment, tool))
            entry = (f"{packages.target}/bin/python", tool.manifest.script, *tool.manifest.args)
        elif not environment.has_program(entry[0]):
            raise SkillError("SKILL_ENGINE_UNAVAILABLE", f"{entry[0]} is not there. Install it.")
        confinement = Confinement(verified, tool, access, view, cleanup)
        cwd = confinement.cwd
        argv = (environment.substitute(word.replace("$WORKDIR", cwd)) for word in entry)
        command = Command(
            argv=(*argv, *invocation.words),
            environment=verified.variables()
            | environment.variables
            | _FOR_ENGINES
            | {"WORKDIR": cwd},
            view=confinement.view,
            timeout=tool.limits.seconds,
            egress=egress_of(tool, allows_local=settings.allow_local),
            cwd=cwd,
            max_stdout_bytes=tool.limits.output_bytes,
        )
        if not settings.is_confined:
            return command, confinement
        programs = allowed_programs(tool, command, settings.policy)
        if programs is not None and landlock.version() < landlock.FOR_PROGRAMS:
            raise SkillError("SKILL_ENGINE_UNAVAILABLE", _NO_LANDLOCK)
        restrictions = Restrictions(programs, confinement.shows_real_folders)
        return command._replace(restrictions=restrictions), confinement


def _run(tool: Tool, verified: Verified, command: Command, confinement: Confinement) -> Result:
    secrets, result = SecretMask(verified.variables().values()), None
    try:
        with closing(verified.environment.launch(command)) as outcome:
            require_end(tool, outcome, secrets)
            result = result_of(tool, outcome, secrets, was_shown=bool(command.on_stdout))
        return result._replace(notes=(*confinement.take_back(), *confinement.notes()))
    except SkillError as error:
        error.stdout = result.stdout if result else error.stdout
        raise error.adding(f"\n{confinement.aftermath()}".rstrip()) from None
    except (Cancelled, KeyboardInterrupt) as stop:
        if not result:  # otherwise its changes may have arrived
            stop.add_note(confinement.aftermath())
        raise
