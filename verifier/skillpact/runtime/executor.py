"""The one way in which a tool is called: verify, decide, confine, run and log."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NoReturn

from skillpact.conformance.bench import Bench, open_bench
from skillpact.conformance.secrets import Secrets
from skillpact.conformance.workspace import TooLarge
from skillpact.errors import Stop
from skillpact.runtime import audit_log, environments
from skillpact.runtime.areas import working_folder
from skillpact.runtime.audit_log import AuditLog, Record
from skillpact.runtime.confinement import Confinement, egress_of, own_files
from skillpact.runtime.errors import SkillError, forbidden, invalid
from skillpact.runtime.invocation import Invocation, invoke
from skillpact.runtime.permission import Permission
from skillpact.runtime.registry import Registry
from skillpact.runtime.results import Result, require_end, result_of
from skillpact.runtime.settings import Settings
from skillpact.runtime.tools import Tool
from skillpact.runtime.verified import Verified, Verifier
from skillpact.sandbox.command import Cancelled, Command
from skillpact.sandbox.obstacles import Obstacle, platform_obstacle
from skillpact.skill.named_paths import Named
from skillpact.wording import clip

_FOR_ENGINES = {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"}


class Executor:
    """A context manager. Any number of threads may call `execute`."""

    def __init__(self, registry: Registry, settings: Settings | None = None) -> None:
        self.registry, self.settings = registry, settings or Settings()
        self._cwd = working_folder(self.settings.cwd)
        self._log = AuditLog(Path(self.settings.audit_log or audit_log.default_path()))
        self._permission = Permission(registry, self.settings)
        self._cleanup = ExitStack()
        self._idle = threading.Condition()
        self._calls = 0
        self._bench: Bench | None = None
        self.obstacle: Obstacle | None = platform_obstacle(is_confined=self.settings.is_confined)

    def __enter__(self) -> "Executor":
        if not self.obstacle:
            folders = [skill.folder for skill in self.registry.skills]
            self._bench = self._cleanup.enter_context(open_bench(self.settings.options, folders))
            self._verifier = Verifier(self._bench, self.registry.tools, self.settings.policy)
            self.obstacle = self._bench.machine.obstacle
        return self

    def __exit__(self, *_: object) -> None:
        """Ends the calls that are under way, and waits until they are logged."""
        if self._bench:
            self._bench.supervisor.interrupted.set()
        with self._idle:
            self._idle.wait_for(lambda: not self._calls)
            self._bench = None
        self._cleanup.close()

    def execute(
        self,
        name: str,
        arguments: Any,
        *,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        cancel: threading.Event | None = None,
    ) -> Result:
        """Raises SkillError. `inputs` and `outputs` are for $INPUT and $OUTPUT to stand for."""
        given = [*(Named(path, False) for path in inputs), *(Named(path, True) for path in outputs)]
        with self._logged(name) as facts:
            tool = self.registry.get(name)
            facts |= {"tool": tool.name, "skill": tool.skill_name}
            invocation = invoke(tool, arguments, self._cwd, given)
            verified = self._verified(tool)
            facts["digest"] = verified.digest
            ruling = self._permission.rule_on(
                tool, arguments, invocation.bindings, is_trusted=verified.is_trusted
            )
            facts["decision"] = ruling.decision
            if ruling.why:
                raise forbidden(ruling.why)
            with ExitStack() as cleanup:
                confinement, command = self._confined(tool, verified, invocation, cleanup)
                facts["outcome"] = "failed"
                with closing(verified.stage.launch(command._replace(cancel=cancel))) as outcome:
                    secrets = Secrets(verified.variables().values())
                    require_end(tool, outcome, secrets)
                    confinement.take_back()
                    result = result_of(tool, outcome, secrets)
            facts["outcome"] = "ok"
            return result

    def refuse(self, name: str, error: SkillError) -> NoReturn:
        """Logs a call that did not get as far as `execute`, and raises its error."""
        with self._logged(name):
            raise error

    def prepare(self) -> None:
        """Fetches the packages of the python-uv tools. Raises SkillError."""
        for tool in self.registry.find(engine="python-uv"):
            verified = self._verified(tool)
            environments.prepare(verified.stage, tool, allows_local=self.settings.allow_local)

    def _verified(self, tool: Tool) -> Verified:
        if self.obstacle:
            cure = "To run tools unconfined all the same, give `--no-sandbox`."
            raise SkillError("SKILL_ENGINE_UNAVAILABLE", f"{self.obstacle.cause} {cure}")
        if not self._bench:
            raise invalid("The executor is not open. Use it in a `with` statement.")
        return self._verifier.verified(tool.skill)

    def _confined(
        self, tool: Tool, verified: Verified, invocation: Invocation, cleanup: ExitStack
    ) -> tuple[Confinement, Command]:
        stage, settings = verified.stage, self.settings
        protected = [str(self._log.path), *own_files(tool, self._cwd)]
        protected += [os.path.realpath(settings.policy.file)] if settings.policy else []
        confinement = Confinement(stage, tool, invocation.bindings, protected, cleanup)
        view, entry = confinement.view, invocation.entry
        if tool.manifest and tool.engine == "python-uv":
            view = view.adding(environments.prepared(stage, tool))
            entry = (environments.PYTHON, tool.manifest.script, *tool.manifest.args)
        elif not stage.has_program(entry[0]):
            raise SkillError(
                "SKILL_ENGINE_UNAVAILABLE", f"{entry[0]} cannot be started. Install it."
            )
        (stdin := confinement.folder / "stdin").write_bytes(invocation.stdin)
        argv = (stage.substitute(word.replace("$WORKDIR", confinement.cwd)) for word in entry)
        return confinement, Command(
            argv=(*argv, *invocation.words),
            environment=verified.variables()
            | stage.environment
            | _FOR_ENGINES
            | {"WORKDIR": confinement.cwd},
            view=view,
            timeout=tool.limits.seconds,
            egress=egress_of(tool, allows_local=settings.allow_local),
            cwd=confinement.cwd,
            stdin=cleanup.enter_context(stdin.open("rb")).fileno(),
            max_stdout_bytes=tool.limits.output_bytes,
        )

    @contextmanager
    def _logged(self, name: str) -> Iterator[dict[str, Any]]:
        """Whatever ends the call becomes a SkillError, and a line of the log."""
        facts: dict[str, Any] = dict.fromkeys(Record._fields) | {"outcome": "refused"}
        facts |= {
            "time": audit_log.now(),
            "tool": clip(name, 100),
            "sandbox": self.settings.is_confined,
        }
        started = time.monotonic()
        with self._counted():
            try:
                self._log.ensure_writable()
            except OSError as error:
                why = f"The audit log {self._log.path} cannot be written: {error.strerror}."
                raise forbidden(f"{why} Name another with `--audit-log`.") from None
            try:
                with _as_skill_error(facts):
                    yield facts
            finally:
                facts["duration_ms"] = round((time.monotonic() - started) * 1000, 1)
                record = Record(**facts)
                self._log.append(record)
                if self.settings.on_record:
                    self.settings.on_record(record)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self._idle:
            self._calls += 1
        try:
            yield
        finally:
            with self._idle:
                self._calls -= 1
                self._idle.notify_all()


@contextmanager
def _as_skill_error(facts: dict[str, Any]) -> Iterator[None]:
    try:
        try:
            yield
        except (Cancelled, KeyboardInterrupt) as error:
            facts |= {"outcome": "cancelled", "code": "SKILL_CANCELLED"}
            if isinstance(error, KeyboardInterrupt):
                raise
            raise SkillError("SKILL_CANCELLED", "The call was cancelled.") from None
        except SkillError:
            raise
        except (Stop, OSError, TooLarge) as error:
            raise SkillError("SKILL_EXECUTION_ERROR", f"{str(error).rstrip('.')}.") from None
    except SkillError as error:
        facts["code"] = error.code
        raise
