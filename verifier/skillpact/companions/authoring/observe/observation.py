"""All that one run of one example showed."""

import re
from collections.abc import Mapping
from typing import Any

from skillpact.audit import exemptions
from skillpact.audit.case_verdict import AuditResult
from skillpact.audit.effect_log import Access
from skillpact.environment.workspace import Changes, Listing, changes_between
from skillpact.sandbox import events
from skillpact.sandbox.command import Outcome
from skillpact.sandbox.view import WORKDIR
from skillpact.skill.scopes import Effect
from skillpact.support.posix_paths import is_within
from skillpact.testing import printed_json

_IN_A_PACKAGE = re.compile(
    r"(.*/(?:site-packages|dist-packages|node_modules))/(?:__pycache__/)?((?:@[^/]+/)?[^/]+)"
)
_OF_BYTECODE = re.compile(r"\.[\w-]+\.pyc$")
_MAX_REMEMBERED = 10_000
_MAX_PRINTED = 2**16


class Observation:
    """Records one run. Under a contract that permits nothing, each effect is undeclared."""

    def __init__(self, before: Listing) -> None:
        self.before = before
        self.launcher: str | None = "env"  # the first other program, which is no violation
        self.listed: set[str] = set()  # the folders that it went through
        self.packages: dict[str, str] = {}  # what it loaded, each with the folder that holds it
        self.undeclared: Mapping[Effect, list[Access]] = {}
        self.login_settings: list[str] = []
        self.missed_programs: list[str] = []
        self.changes: Changes = {}
        self.files_run: frozenset[str] = frozenset()
        self.hidden_path_fix = ""
        self.package_doubt = ""  # what `--install` could not do for it
        self.exit_code: int | None = None
        self.failure = self.stdout = self.stderr = ""
        self.json: Any = printed_json.ABSENT
        self.seconds = 0.0

    def observe(self, event: events.Event) -> None:
        if isinstance(event, events.Started) and self.launcher == "env":
            self.launcher = event.program.name
        if not isinstance(event, events.Opened) or event.error:
            return
        if (entry := self.before.get(event.path)) and entry.is_folder:
            is_import = event.path == WORKDIR and exemptions.searches_its_folder(event.program)
            if is_within(event.path, WORKDIR) and not is_import:
                self.listed.add(event.path)
        elif (found := _IN_A_PACKAGE.match(event.path)) and len(self.packages) < _MAX_REMEMBERED:
            self.packages.setdefault(_OF_BYTECODE.sub(".py", found[2]), found[1])

    def conclude(self, outcome: Outcome, findings: AuditResult, after: Listing) -> None:
        undeclared = {e: list(log.undeclared.values()) for e, log in findings.logs.items()}
        undeclared["read"] += [each for each in findings.home_reads if each.verb == "read"]
        undeclared["write"] += findings.home_writes
        self.undeclared = undeclared
        self.login_settings = [each.target for each in findings.home_reads if each.verb != "read"]
        self.missed_programs = [each.target for each in findings.missed_programs]
        self.changes, self.files_run = changes_between(self.before, after), findings.files_run
        self.exit_code, self.seconds = outcome.exit_code, outcome.seconds
        self.failure = outcome.failure or outcome.trace_fault or ""
        self.stdout, self.stderr = outcome.stdout.head(_MAX_PRINTED), outcome.stderr.tail(600)
        try:
            self.json = printed_json.parse(outcome.stdout, "strict")
        except printed_json.NotJson:
            self.json = printed_json.ABSENT
