"""What the caller asks of a check."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from skillpact.audit.results import AuditMode
from skillpact.gate.results import Level, Shard
from skillpact.rules.catalogue import Finding
from skillpact.rules.ignored import Ignored
from skillpact.testing.options import TestOptions
from skillpact.trust.roots import Roots


class Threshold(NamedTuple):
    """What a skill has to reach."""

    min_level: Level | None = None  # None: L1, and every test that is not skipped passes
    trusted: frozenset[str] = frozenset()
    allows_uncontracted: bool = False
    fails_on_widening: bool = False
    roots: Roots = Roots()
    requires_signature: bool = False  # by a trusted author, at any level
    audit: AuditMode = "fail"  # for what is found in its files
    instructions_min_level: Level | None = None  # for a skill with no code; None: `min_level`
    ignored: tuple[Ignored, ...] = ()

    def shown(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(each for each in findings if not any(i.hides(each) for i in self.ignored))

    def level_for(self, *, has_code: bool) -> Level | None:
        return self.min_level if has_code else self.instructions_min_level or self.min_level


class BaseRevision(NamedTuple):
    """The revision that a change is held against."""

    revision: str
    from_fork_point: bool = False  # use the last commit that it shares with HEAD
    token: str = ""  # for fetching it from GitHub


class Request(NamedTuple):
    """Which skills to check, and on what terms."""

    paths: tuple[str, ...] = (".",)
    exclude: tuple[str, ...] = ()
    contract: str | None = None
    threshold: Threshold = Threshold()
    tests: TestOptions | None = None  # None: run no test
    base: BaseRevision | None = None
    accepted: BaseRevision | Literal["all"] | None = None  # whose widenings a maintainer accepts
    changed_only: bool = False
    shard: Shard | None = None
    notes: tuple[str, ...] = ()
    policy: str | None = None
    approved: BaseRevision | None = None  # has the policy and the trust configuration that count
