"""The scope algebra: what an entry matches, contains and overlaps, for each effect."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Literal, NamedTuple, get_args

from skillpact.skill.glob_index import GlobIndex
from skillpact.skill.globs import Glob, glob

Effect = Literal["read", "write", "network", "exec", "spend", "send"]
EFFECTS: tuple[Effect, ...] = get_args(Effect)
PATH_EFFECTS: tuple[Effect, ...] = ("read", "write")
PATH_VARIABLES = ("$INPUT", "$INPUT_DIR", "$OUTPUT", "$WORKDIR", "$SKILL_DIR", "$TMPDIR")
LOCAL = "@local"
MAX_ENTRIES = 50_000  # in all the scopes of a contract
VERBS = {
    "read": "read",
    "write": "write",
    "network": "reach",
    "exec": "run",
    "spend": "spend on",
    "send": "send to",
}

_MAX_COMPARED = 200  # with one entry, which after that counts as not covered

# Each local network, and a glob that matches at least its addresses.
_LOCAL_NETWORKS = {
    "127.0.0.0/8": "127.*.*.*",
    "10.0.0.0/8": "10.*.*.*",
    "172.16.0.0/12": "172.??.*.*",
    "192.168.0.0/16": "192.168.*.*",
    "169.254.0.0/16": "169.254.*.*",
    "::1": "*:*1",
    "fe80::/10": "fe??:*",
    "fc00::/7": "f???:*",
}


class Reach(NamedTuple):
    """What may be touched through one effect."""

    effect: Effect
    entries: tuple[str, ...] = ()
    is_unlimited: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.is_unlimited and not self.entries

    def allows(self, name: str) -> bool:
        near = _scope_index(self.effect, self.entries).candidates(name)
        return self.is_unlimited or any(matches(self.effect, entry, name) for entry in near)

    def overlaps(self, entry: str) -> bool:
        return self.is_unlimited or any(overlaps(self.effect, e, entry) for e in self.entries)


def matches(effect: Effect, entry: str, name: str) -> bool:
    if effect != "network":
        return glob(entry).matches(name)
    if entry == LOCAL:
        return is_local(name)
    return "/" not in name and _host_glob(entry).matches(_as_path(name))


def contains(effect: Effect, outer: str, inner: str) -> bool:
    """Whether `outer` matches everything that `inner` does."""
    if effect != "network":
        is_within = glob(outer).contains(glob(inner))
        return is_within and not (effect in PATH_EFFECTS and has_traversal(inner))
    if inner == LOCAL:
        return outer == LOCAL or _host_glob(outer).contains(glob("**"))
    return is_local(inner) if outer == LOCAL else _host_glob(outer).contains(_host_glob(inner))


def overlaps(effect: Effect, one: str, other: str) -> bool:
    """Whether something may match both entries."""
    if effect != "network":
        return glob(one).overlaps(glob(other))
    if LOCAL not in (one, other):
        return _host_glob(one).overlaps(_host_glob(other))
    entry = other if one == LOCAL else one
    if glob(entry).is_literal:
        return entry == LOCAL or is_local(entry)
    could_be_address = re.fullmatch(r"[0-9.*?]+|[0-9a-fA-F:*?]+", entry)
    locals_ = ("localhost", *(_LOCAL_NETWORKS.values() if could_be_address else ()))
    return any(overlaps(effect, entry, local) for local in locals_)


def uncovered(effect: Effect, scope: Iterable[str], entries: Iterable[str]) -> list[str]:
    """The entries that no single entry of `scope` contains."""
    index = _scope_index(effect, tuple(scope))

    def is_covered(entry: str) -> bool:
        outers = islice(index.candidates(entry), _MAX_COMPARED)
        return entry in index or any(contains(effect, outer, entry) for outer in outers)

    return [entry for entry in entries if not is_covered(entry)]


class _ScopeIndex:
    """A scope in which an entry is compared with a few others, however many there are."""

    def __init__(self, effect: Effect, scope: tuple[str, ...]) -> None:
        self._effect, self._scope, self._members = effect, scope, frozenset(scope)

    def __contains__(self, entry: str) -> bool:
        return entry in self._members

    def candidates(self, entry: str) -> Iterator[str]:
        """At least those entries of the scope that match this name, or contain this entry."""
        numbers = self._globs.candidates(as_path_glob(self._effect, entry))
        return (self._scope[number] for number in numbers)

    @cached_property
    def _globs(self) -> GlobIndex:
        return GlobIndex([as_path_glob(self._effect, entry) for entry in self._scope])


@lru_cache(maxsize=256)
def _scope_index(effect: Effect, scope: tuple[str, ...]) -> _ScopeIndex:
    return _ScopeIndex(effect, scope)


def as_path_glob(effect: Effect, entry: str) -> str:
    """For an index: a glob that matches at least the entry, with a host's labels as segments."""
    if effect != "network":
        return entry
    return "**" if entry == LOCAL else _host_glob(entry).pattern


def has_traversal(entry: str) -> bool:
    segments = entry.removeprefix("/").split("/")
    return "\\" in entry or any(segment in ("", ".", "..") for segment in segments)


def is_local(host: str) -> bool:
    """Whether `@local` matches: `localhost`, or a plainly written private address."""
    if host.lower() == "localhost":
        return True
    if not re.fullmatch(r"[0-9.]+|[0-9a-fA-F:]+|\[[0-9a-fA-F:]+\]", host):
        return False
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return any(address in network for network in _local_networks())


@cache
def _local_networks() -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    return [ipaddress.ip_network(network) for network in _LOCAL_NETWORKS]


def _as_path(host: str) -> str:
    """Labels become segments, so that one glob engine serves paths and hosts."""
    return host.lower().removesuffix(".").strip("[]").replace("/", "\0").replace(".", "/")


@lru_cache(maxsize=4096)
def _host_glob(entry: str) -> Glob:
    first, *others = _as_path(entry).split("/")
    if first in ("*", "**") and not others:
        return glob("**")
    leading = {"*": ["*", "**"], "**": ["**"]}.get(first, [first])
    return glob("/".join([*leading, *("*" if label == "**" else label for label in others)]))
