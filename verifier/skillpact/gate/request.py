"""What the caller asks of a check."""

from typing import NamedTuple

from skillpact.audit.results import AuditMode
from skillpact.gate.results import Level, Shard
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
    changed_only: bool = False
    shard: Shard | None = None
    notes: tuple[str, ...] = ()
    policy: str | None = None
    approved: BaseRevision | None = None  # has the policy and the trust configuration that count
