"""Builds node_modules with the caller's npm, from the registry alone and with no script run."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillpact.environment.packages.failures import BY_HAND, explain
from skillpact.environment.packages.indexes import NPM_REGISTRY
from skillpact.environment.packages.installer import Installer, InstallStep, StepFailure, writable
from skillpact.environment.packages.model import (
    InstallFailure,
    LockFile,
    WantedEnvironment,
    WantedPackage,
)
from skillpact.environment.packages.store import Stored
from skillpact.sandbox.view import WORKDIR

NAME = r"(?:@\w[\w.-]*/)?\w[\w.-]*"

_RANGE = r"(?![.]|.*\.(tgz|tar|gz)$)[\w\s.*^~<>=|+-]*"
_FROM_THE_REGISTRY = re.compile(rf"(npm:{NAME}(@|$))?{_RANGE}", re.ASCII)
_FOLDER_IN_LOCK = re.compile(rf"node_modules/{NAME}(/node_modules/{NAME})*", re.ASCII)
_SETTINGS = {
    "ignore-scripts": "true",
    # npm 10 runs a git dependency's `prepare` script whatever it is told, so it gets no git.
    "git": "/bin/false",
    **{f"allow-{source}": "none" for source in ("git", "remote", "file", "directory")},
    **dict.fromkeys(("audit", "fund", "update-notifier", "progress", "color"), "false"),
    "cache": f"{WORKDIR}/cache",
    "loglevel": "error",
    "fetch-retry-mintimeout": "500",
    "fetch-retry-maxtimeout": "2000",
}


class NpmInstaller(Installer):
    """The installer for npm."""

    # From these, npm fetches a git dependency without git.
    closed_hosts = frozenset(("codeload.github.com", "gitlab.com", "bitbucket.org", "git.sr.ht"))

    def environment(self, wanted: WantedEnvironment) -> Stored:
        """A folder that holds node_modules."""
        node = os.path.realpath(self.program("node"))
        manifest = json.dumps({"dependencies": _dependencies(wanted)}, sort_keys=True)
        files = {"package.json": manifest}
        if wanted.lock:
            files["package-lock.json"] = self._safe_lock(wanted.lock)
        terms = [node, os.path.getsize(node), self.indexes.places, files]
        return self.obtain(wanted, terms, lambda folder: self._build(folder, wanted, files))

    def _build(
        self, folder: Path, wanted: WantedEnvironment, files: dict[str, str]
    ) -> dict[str, Any]:
        for name, text in files.items():
            (folder / name).write_text(text)
        step = InstallStep(
            [self.program("npm"), "install", f"--prefix={folder}"],
            mounts=[writable(folder)],
            variables={f"npm_config_{key.replace('-', '_')}": v for key, v in _SETTINGS.items()},
            fetches=True,
        )
        try:
            self.run(step)
        except StepFailure as failure:
            raise explain(str(failure), wanted.packages) from None
        entries = json.loads((folder / "package-lock.json").read_bytes())["packages"]
        installed = [
            (path.rpartition("node_modules/")[2], entry)
            for path, entry in entries.items()
            if path and (folder / path).is_dir()
        ]
        # These hold the registry's addresses, and any login that is part of those.
        for name in ("package-lock.json", "node_modules/.package-lock.json"):
            (folder / name).unlink(missing_ok=True)
        (folder / "node_modules").mkdir(exist_ok=True)
        return {
            "versions": [[name, entry.get("version")] for name, entry in installed],
            "with_scripts": [name for name, entry in installed if entry.get("hasInstallScript")],
        }

    def _safe_lock(self, lock: LockFile) -> str:
        """The lock file without its addresses, so that all comes from the caller's registry."""
        entries = {"": {}, **dict(locked_packages(lock))}
        for path, entry in entries.items():
            address = str(entry.pop("resolved", NPM_REGISTRY + "-/"))
            is_tarball = address.startswith("http") and "/-/" in address
            if path and (
                entry.get("link") or not is_tarball or not _FOLDER_IN_LOCK.fullmatch(path)
            ):
                name = path.rpartition("node_modules/")[2]
                raise _not_from_the_registry(WantedPackage("npm", name, "", lock.place))
        return json.dumps({"lockfileVersion": 3, "requires": True, "packages": entries})


def locked_packages(lock: LockFile) -> Iterator[tuple[str, dict[str, Any]]]:
    """The entries of a package-lock.json, by their folders."""
    [text] = lock.files.values()
    try:
        entries = [(path, dict(entry)) for path, entry in json.loads(text)["packages"].items()]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        package = WantedPackage("npm", os.path.basename(lock.place.file), "", lock.place)
        fix = "Write it again with `npm install --package-lock-only`, of npm 7 or later."
        raise InstallFailure("it is no lock file that can be read", fix, package) from None
    return ((path, entry) for path, entry in entries if path)


def _dependencies(wanted: WantedEnvironment) -> dict[str, str]:
    """One range for each name, which holds where all of its ranges do."""
    ranges: dict[str, str] = {}
    for each in wanted.packages:
        if not re.fullmatch(NAME, each.name, re.ASCII) or not _FROM_THE_REGISTRY.fullmatch(
            each.text
        ):
            raise _not_from_the_registry(each)
        ranges[each.name] = _intersection(ranges.get(each.name, ""), each.text.strip())
    return {name: text or "*" for name, text in ranges.items()}


def _intersection(one: str, other: str) -> str:
    """A tag or an alias cannot be joined with a range, which then decides."""
    if not one or not other or one == other:
        return one or other
    if not is_range(one) or not is_range(other):
        return other if is_range(other) and not one.startswith("npm:") else one
    return " || ".join(
        f"{a.strip()} {b.strip()}" for a in one.split("||") for b in other.split("||")
    )


def is_range(text: str) -> bool:
    return not re.match(r"(?!v?\d|[xX]\b)[A-Za-z]", text)


def _not_from_the_registry(package: WantedPackage) -> InstallFailure:
    fix = f"Require a version that your registry has, or {BY_HAND}."
    return InstallFailure("it names an address or a folder, not a version", fix, package)
