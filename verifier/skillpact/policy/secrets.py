"""Whether a read scope reaches where secrets are kept."""

from functools import cache, lru_cache

from skillpact.analysis.sensitive import (
    CREDENTIALS,
    LOGIN_SETTINGS,
    SYSTEM_CREDENTIALS,
    may_name_a_secret,
)
from skillpact.policy.matching import may_meet
from skillpact.skill.globs import Glob, glob
from skillpact.skill.scopes import PATH_VARIABLES


@lru_cache(maxsize=4096)
def reaches_secrets(entry: str) -> bool:
    """Whether an entry points at secrets. `$WORKDIR/**` does not: any folder could hold one."""
    segments = entry.lower().split("/")
    if "/.docker/config" in f"/{entry.lower()}" or any(map(may_name_a_secret, segments)):
        return True
    if segments[0].upper() in PATH_VARIABLES:
        return False
    files, stores = _known_places()
    return (
        entry == "/*"
        or any(store.matches(entry) for store in stores)
        or any(may_meet("read", entry, file) for file in files)
    )


@cache
def _known_places() -> tuple[list[str], list[Glob]]:
    """Single files, and patterns, from the audit's list."""
    places = SYSTEM_CREDENTIALS.split()
    for store in (*CREDENTIALS, *LOGIN_SETTINGS):
        places += [f"~/{path}" for path in f"{store.patterns} {store.decoys}".split()]
    globs = list(map(glob, places))
    return [g.pattern for g in globs if g.is_literal], [g for g in globs if not g.is_literal]
