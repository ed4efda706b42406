"""The one result of a check, which every report renders."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

from skillpact.analysis.found import Found
from skillpact.diff.change import Change
from skillpact.rules.catalogue import Finding
from skillpact.skill.scopes import Effect
from skillpact.skill.source import Place, Problem
from skillpact.support.errors import UsageError
from skillpact.support.wording import show
from skillpact.testing.results import TestRun
from skillpact.trust.results import SignatureResult

MAX_SHARDS = 256  # the largest matrix that GitHub runs


class Level(Enum):
    """A conformance level."""

    NONE = "none"
    L1 = "L1-declared"
    L2 = "L2-tested"
    L3 = "L3-signed"

    @classmethod
    def named(cls, text: str, option: str = "min-level") -> "Level":
        for level in (cls.L1, cls.L2, cls.L3):
            if text.strip() in (level.name, level.value):
                return level
        raise UsageError(f"`{option}` is {show(text)}. Use L1, L2 or L3.")

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Level)}


class DeclaredEffect(NamedTuple):
    """What a skill may touch through one effect."""

    effect: Effect
    level: str
    scope: tuple[str, ...]


class Attestation(NamedTuple):
    """A valid signature by someone other than the author."""

    key: str
    role: str
    trusted: bool


class Release(NamedTuple):
    """The files that a release wrote, and its signer."""

    archive: str
    digest: str
    contract: str
    trusted_key: str  # empty while it is unsigned


class EntryDecision(NamedTuple):
    """One decision of a policy. Only a deny has places."""

    decision: str
    reason: str
    rule: str | None = None
    effect: str | None = None
    entry: str | None = None
    when: str | None = None
    place: Place | None = None
    rule_place: Place | None = None


class CapabilityOutcome(NamedTuple):
    """The policy's decision on one capability."""

    capability: str
    decision: str
    decision_worst_case: str


class Decisions(NamedTuple):
    """All the policy's decisions on one skill."""

    cause: EntryDecision
    worst_cause: EntryDecision
    capabilities: tuple[CapabilityOutcome, ...]
    rulings: tuple[EntryDecision, ...]


class PolicyFile(NamedTuple):
    """The policy that was used, and its mistakes."""

    file: str
    digest: str = ""  # empty when it could not be used
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()


class ProgramsRun(NamedTuple):
    """A skill's programs, by what its cases did with them."""

    run: tuple[str, ...] = ()
    help_only: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()


class PluginResult(NamedTuple):
    """What a plugin brings beside its skills. It has no level, and fails only on a widening."""

    path: str
    name: str
    found: tuple[Found, ...] = ()
    changes: tuple[Change, ...] = ()
    is_widening_fatal: bool = False
    is_accepted: bool = False
    findings: tuple[Finding, ...] = ()  # all are warnings

    @property
    def widens(self) -> bool:
        return any(change.widens for change in self.changes)

    @property
    def is_ok(self) -> bool:
        return not (self.widens and self.is_widening_fatal)


class SkillResult(NamedTuple):
    """The verdict on one skill, with its reasons."""

    path: str
    name: str
    level: Level
    is_ok: bool
    reason: str  # why it passes or fails
    place: Place
    findings: tuple[Finding, ...] = ()
    tests: TestRun | None = None
    next_step: str = ""  # what the next level needs
    grants: tuple[DeclaredEffect, ...] = ()
    attestations: tuple[Attestation, ...] = ()
    declares: Mapping[str, Any] | None = None
    is_machine_at_fault: bool = False
    changes: tuple[Change, ...] = ()
    is_widening_fatal: bool = False
    decisions: Decisions | None = None  # of the policy
    signature: SignatureResult | None = None  # whenever a key was given
    found: tuple[Found, ...] = ()
    programs: ProgramsRun = ProgramsRun()
    has_code: bool = True
    is_accepted: bool = False  # a maintainer has accepted its widenings
    is_untouched: bool = False  # by the change that is checked

    @property
    def widens(self) -> bool:
        return any(change.widens for change in self.changes)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.is_error]


class Shard(NamedTuple):
    """Which part of the skills one job checks."""

    number: int  # from 1
    total: int
    selection: str = ""  # a digest of the skills of all the shards, and of their threshold


class Report(NamedTuple):
    """The result of a whole check."""

    skills: tuple[SkillResult, ...]
    min_level: Level | None = None
    errors: tuple[str, ...] = ()  # failures of the run as a whole
    notes: tuple[str, ...] = ()
    shard: Shard | None = None
    is_compared: bool = False  # with the base of a change
    release: Release | None = None
    policy: PolicyFile | None = None
    plugins: tuple[PluginResult, ...] = ()

    @property
    def subjects(self) -> tuple[SkillResult | PluginResult, ...]:
        return (*self.skills, *self.plugins)

    @property
    def widens(self) -> bool | None:
        return any(each.widens for each in self.subjects) if self.is_compared else None

    @property
    def failed(self) -> list[SkillResult]:
        return [skill for skill in self.skills if not skill.is_ok]

    @property
    def is_ok(self) -> bool:
        return not self.errors and all(each.is_ok for each in self.subjects)

    @property
    def level(self) -> Level:
        return min((s.level for s in self.skills), key=_RANKS.__getitem__, default=Level.NONE)

    @property
    def exit_status(self) -> int:
        if self.is_ok:
            return 0
        if self.policy and not self.policy.digest:
            return 2
        is_untested = all(s.is_machine_at_fault for s in self.failed) and not self.errors
        return 3 if is_untested and all(each.is_ok for each in self.plugins) else 1
