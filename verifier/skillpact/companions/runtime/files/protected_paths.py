"""Recognises the caller's secrets, and the paths whose content runs later outside any sandbox."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from skillpact.analysis import sensitive
from skillpact.companions.runtime.files.path_sets import PathSet
from skillpact.skill import skill_md
from skillpact.skill.globs import matches_any
from skillpact.support.posix_paths import is_within

_STORES = (*sensitive.CREDENTIALS, *sensitive.LOGIN_SETTINGS)
_STORE_FOLDERS = {each.partition("/")[0] for store in _STORES for each in store.patterns.split()}
_SHARED_BY_APPLICATIONS = (".config", ".cache", ".local", ".local/share", ".local/state")
_MAX_FOLDERS_OF_AN_APPLICATION = 200
_STARTUP_ANYWHERE = " ".join(f"/**/{each}" for each in sensitive.PROJECT_STARTUP_FILES.split())
_AGENTS_CHECKOUT = re.compile(r".*/\.(?!git/)\w+/(worktrees/[^/]+|workspace)(?=/|$)")
_LOGIN_IN_GIT_CONFIG = re.compile(rb"(?<=://)[^/@\s]+@|(?im:^\s*(extraheader|password)\s*=.*$)")


def is_secret(file: str) -> bool:
    """By its name, or by the private key that it holds. An installed package has none of ours."""
    steps = file.split("/")
    if not set(sensitive.INSTALLED_PACKAGES).isdisjoint(steps):
        return False
    if sensitive.is_named_for_secrets(file):
        return True
    if file.endswith(".pem") and os.path.isfile(file):
        with suppress(OSError), open(file, "rb") as content:
            return sensitive.holds_private_key(content.read(2**16))
    starts = (index for index, step in enumerate(steps) if step in _STORE_FOLDERS)
    return any(sensitive.store_of(_STORES, "/".join(["~", *steps[at:]])) for at in starts)


def names_a_secret(path_set: PathSet, home: str) -> bool:
    """Whether a scope says so itself, as `**/.env` and an application's `~/.aws/**` do."""
    in_home = os.path.relpath(path_set.base, home)
    if (
        path_set.is_in_home
        and re.match(r"\.\w", in_home)
        and in_home not in _SHARED_BY_APPLICATIONS
    ):
        walk = islice(os.walk(path_set.base), _MAX_FOLDERS_OF_AN_APPLICATION)
        files = (f"{folder}/{name}" for folder, _, names in walk for name in names)
        if any(map(is_secret, filter(path_set.matches, files))):
            return True
    return any(is_secret(each) for each in _examples(path_set) if not os.path.isdir(each))


def without_logins(file: str) -> bytes | None:
    """Git's settings, which it cannot do without, if they hold a token that must be left out."""
    if file.endswith(".git/config") and os.path.isfile(file):
        with suppress(OSError), open(file, "rb") as content:
            cleaned, logins = _LOGIN_IN_GIT_CONFIG.subn(b"", content.read())
            return cleaned if logins else None
    return None


class StartupPaths:
    """Hooks, agents' settings, other skills and installed packages, with all that is in them."""

    def __init__(self, cwd: str, home: str) -> None:
        self._cwd, self._home = cwd, home
        checkout = _AGENTS_CHECKOUT.match(cwd)  # a project, though it is among an agent's settings
        self._checkout = checkout[0] if checkout else None
        self._folders = dict.fromkeys(("/", self._checkout or "/"), False)

    def includes(self, path: str) -> bool:
        if path in self._folders:
            return self._folders[path]
        folder = os.path.dirname(path)
        if folder not in self._folders:
            self._folders[folder] = self.includes(folder)
        return self._folders[folder] or self.is_listed(path) or self._is_installed(path)

    def is_listed(self, path: str) -> bool:
        """By its own name, whether it exists or not."""
        is_in_checkout = self._checkout and is_within(path, self._checkout)
        is_in_home = is_within(path, self._home) and not is_in_checkout
        if is_in_home and matches_any(sensitive.STARTUP_FILES, path[len(self._home) + 1 :]):
            return True
        return matches_any(_STARTUP_ANYWHERE, path) or (
            path.endswith("/.git") and os.path.isfile(path)
        )

    def are_named_by(self, path_set: PathSet) -> bool:
        return any(map(self.includes, _examples(path_set)))

    def _is_installed(self, folder: str) -> bool:
        if is_within(self._cwd, folder):  # the caller has chosen to work there
            return False
        is_packages = os.path.basename(folder) in sensitive.INSTALLED_PACKAGES
        return os.path.exists(folder if is_packages else f"{folder}/{skill_md.FILE_NAME}")


def _examples(path_set: PathSet) -> Iterator[str]:
    """Paths of the set that have no more in their names than the set's own text."""
    yield path_set.base
    if path_set.rest and (path_set.rest != "**" or os.path.isdir(path_set.base)):
        for filler in ("x", ""):
            yield os.path.normpath(f"{path_set.base}/{re.sub(r'[*?]+', filler, path_set.rest)}")
