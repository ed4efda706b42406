"""Installs what one skill wants and the job lacks, and lays it out where its commands look."""

import json
import os
import posixpath
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from skillpact.environment.packages.failures import BY_HAND
from skillpact.environment.packages.model import (
    NODE_MODULES,
    InstalledPackages,
    InstallFailure,
    WantedEnvironment,
    WantedPackage,
)
from skillpact.environment.packages.npm_installer import locked_packages
from skillpact.environment.packages.python_installer import UV_SETTINGS
from skillpact.environment.packages.store import Stored
from skillpact.environment.packages.wanted import Wanted, WantedScript
from skillpact.environment.results import Requirement
from skillpact.environment.session import Session
from skillpact.environment.versions import is_in_npm_range
from skillpact.sandbox.view import OWN_SCRATCH, Link, Mount, View, resolve
from skillpact.skill.source import Place, Problem
from skillpact.support.wording import listing

_PROGRAMS = "/skillpact/programs"
_UV_CACHE, _UV_TOOLS = f"{OWN_SCRATCH}/uv", f"{OWN_SCRATCH}/uv-tools"
_MAX_LEFT_OUT = 10
_MAX_ENVIRONMENTS = 100
# For `name@latest`, uvx and npx ask the index even when the package is installed.
_WITHOUT_TAGS = """#!/bin/sh
for word; do
  shift
  case $word in {cases} esac
  set -- "$@" "$word"
done
exec {program} "$@"
"""


class Provision:
    """Use `install` once. `view` and `variables` are what the skill's commands have so far."""

    def __init__(
        self,
        session: Session,
        wanted: Wanted,
        skill_dir: str,
        view: View,
        variables: Mapping[str, str],
    ) -> None:
        self._session, self._wanted, self._skill_dir = session, wanted, skill_dir
        self._view, self._variables = view, variables
        self._result = InstalledPackages(wanted.doubts)

    def install(self, place: Place) -> InstalledPackages:
        """A failure that is no single package's is reported at `place`."""
        wanted = self._wanted
        if len(wanted.scripts) + len(wanted.tools) > _MAX_ENVIRONMENTS:
            reason = f"its scripts and tools need over {_MAX_ENVIRONMENTS} environments"
            unmet = Requirement("pypi packages", "package", place, reason, "Split the skill.")
            self._result.unmet.append(unmet)
            return self._result
        with self._reporting("pypi", place):
            self._install_shared_python()
        if self._session.options.is_confined:  # otherwise uv has the network, and another cache
            for script in wanted.scripts.values():
                with self._reporting("pypi", script.place, script):
                    self._install_script(script)
            for tool in wanted.tools:
                with self._reporting("pypi", tool[0].place):
                    self._install_tool(tool)
        with self._reporting("npm", place):
            self._install_npm()
        if wanted.uses_uv or wanted.tagged:
            self._add_launchers()
        return self._result

    @contextmanager
    def _reporting(
        self, ecosystem: str, place: Place, script: WantedScript | None = None
    ) -> Iterator[None]:
        try:
            yield
        except InstallFailure as failure:
            name = script.path if script else f"{ecosystem} packages"
            if package := failure.package:
                name, place = f"{ecosystem}:{package.name}", package.place
            unmet = Requirement(
                name, "package", place, failure.reason, failure.fix, {"found": False}
            )
            if script and script.is_optional:
                self._result.doubts.append(unmet.problem)
            elif all(each.name != name for each in self._result.unmet):
                self._result.unmet.append(unmet)

    def _with_optional(
        self, wanted: WantedEnvironment, build: Callable[[WantedEnvironment], Stored]
    ) -> Stored | None:
        """Leaves out the optional packages that cannot be installed."""
        for attempt in range(_MAX_LEFT_OUT + 2):
            try:
                return None if attempt and wanted.is_empty else build(wanted)
            except InstallFailure as failure:
                optional = [each for each in wanted.packages if each.is_optional]
                blamed = [each for each in optional if each == failure.package]
                if not (left_out := blamed if blamed and attempt < _MAX_LEFT_OUT else optional):
                    raise
                names = listing(dict.fromkeys(each.name for each in left_out))
                message = f"The tests ran without {names}: {failure.reason}."
                self._result.doubts.append(Problem(message, failure.fix, left_out[0].place))
                rest = tuple(each for each in wanted.packages if each not in left_out)
                wanted = wanted._replace(packages=rest)
        raise AssertionError("the last attempt has no optional package")

    def _show_python(self, stored: Stored) -> str:
        self._result.mounts.append(stored.mount)
        self._result.versions |= {f"pypi:{n}=={v}" for n, v in stored.facts["versions"].items()}
        return str(stored.folder)

    def _install_shared_python(self) -> None:
        wanted, lock = self._wanted, self._wanted.locks.get("pypi")
        needs_own = bool(lock or wanted.beside or (wanted.is_uv_project and wanted.uses_uv))
        if not wanted.shared["pypi"] and not needs_own:
            return
        python = self._session.python_installer
        if lock and not wanted.beside and python.has_locked(lock):
            lock = None
        kept = {each for each in wanted.shared["pypi"] if not lock and python.is_in_job(each)}
        # uv looks for those of `--with` in the environment itself, and not behind it.
        missing = [*(each for each in wanted.shared["pypi"] if each not in kept), *wanted.beside]
        renewed = set(map(_name, missing))
        missing += [p for p in wanted.shared["pypi"] if p in kept and _name(p) in renewed]
        pins = python.versions_in_job(kept.difference(missing))
        self._result.versions |= {f"pypi:{pin}" for pin in pins}
        if not missing and not needs_own:
            return
        environment = WantedEnvironment(tuple(missing), lock)
        if stored := self._with_optional(environment, lambda each: python.over_the_job(each, pins)):
            folder = self._show_python(stored)
            self._result.program_folders.append(f"{folder}/bin")
            self._result.variables["VIRTUAL_ENV"] = folder
            if wanted.is_uv_project:
                self._result.variables |= {"UV_PROJECT_ENVIRONMENT": folder, "UV_NO_SYNC": "1"}

    def _install_script(self, script: WantedScript) -> None:
        python, own = self._session.python_installer, script.environment
        python.require_version(script.requires_python)
        wanted = own._replace(packages=(*own.packages, *self._wanted.beside))
        if stored := self._with_optional(wanted, python.environment):
            place = python.place_in_uv_cache(f"{self._skill_dir}/{script.path}")
            self._result.links.append(Link(f"{_UV_CACHE}/{place}", self._show_python(stored)))

    def _install_tool(self, packages: list[WantedPackage]) -> None:
        python = self._session.python_installer
        if stored := self._with_optional(WantedEnvironment(tuple(packages)), python.environment):
            name = _name(packages[0])
            self._result.links.append(Link(f"{_UV_TOOLS}/{name}", self._show_python(stored)))
            self._result.variables["UV_TOOL_DIR"] = _UV_TOOLS

    def _install_npm(self) -> None:
        wanted, lock = self._wanted, self._wanted.locks.get("npm")
        if not wanted.shared["npm"] and not wanted.npx:
            return
        locked = (
            {path: entry.get("version") for path, entry in locked_packages(lock)} if lock else {}
        )
        missing = [each for each in wanted.shared["npm"] if not self._use_from_job(each, locked)]
        stored = self._npm_environment(missing)
        # `npx tsc` runs the program of that name, whichever package has brought it.
        folders = [self._view.host_path(NODE_MODULES), stored and f"{stored.folder}/node_modules"]
        if more := [
            each
            for each in wanted.npx
            if each.text or not any(f and os.path.lexists(f"{f}/.bin/{each.name}") for f in folders)
        ]:
            stored = self._npm_environment([*missing, *more]) or stored
        if stored:
            self._show_npm(stored, [*missing, *more][0].place)

    def _npm_environment(self, packages: list[WantedPackage]) -> Stored | None:
        if not packages:
            return None
        wanted = WantedEnvironment(tuple(packages), self._wanted.locks.get("npm"))
        return self._with_optional(wanted, self._session.npm_installer.environment)

    def _use_from_job(self, package: WantedPackage, locked: Mapping[str, object]) -> bool:
        """Whether Node finds it already, at a version that fits."""
        own = [f"{self._skill_dir}/{each}/node_modules" for each in sorted(self._wanted.folders)]
        shared = [NODE_MODULES, *filter(None, self._variables.get("NODE_PATH", "").split(":"))]
        for folder in (*own, *shared):
            path = posixpath.join(folder, package.name, "package.json")
            file = self._view.host_path(resolve(path, self._view.read_link).path) or ""
            with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
                version = str(json.loads(Path(file).read_bytes())["version"])
                fits = locked.get(f"node_modules/{package.name}", version) == version
                if folder in own or (fits and is_in_npm_range(version, package.text)):
                    self._result.versions.add(f"npm:{package.name}@{version[:100]}")
                    return True
                return False
        return False

    def _show_npm(self, stored: Stored, place: Place) -> None:
        result = self._result
        if of_the_job := self._view.mounts.get(NODE_MODULES):
            result.mounts.append(Mount(of_the_job.source, "/node_modules"))
        result.mounts.append(Mount(f"{stored.folder}/node_modules", NODE_MODULES))
        result.program_folders.append(f"{NODE_MODULES}/.bin")
        search_path = (NODE_MODULES, self._variables.get("NODE_PATH"))
        result.variables["NODE_PATH"] = ":".join(filter(None, search_path))
        result.versions |= {f"npm:{name}@{version}" for name, version in stored.facts["versions"]}
        if names := listing(stored.facts["with_scripts"]):
            message = f"The install script of {names} was not run, and the tests may need it."
            fix = f"Choose a package that works without one, or {BY_HAND}."
            result.doubts.append(Problem(message, fix, place))

    def _add_launchers(self) -> None:
        """Our own uv, which is the one that knows these environments."""
        result, programs = self._result, {}
        if self._wanted.uses_uv:
            uv = self._session.python_installer.uv
            programs = {"uv": uv, "uvx": f"{uv}x"}
            result.mounts += [Mount(f, f) for f in programs.values() if not self._view.mount_of(f)]
            result.variables |= UV_SETTINGS
        if result.links:
            result.variables["UV_CACHE_DIR"] = _UV_CACHE
        if "npx" in self._wanted.tagged:
            with suppress(InstallFailure):  # the case will say that there is no npx
                programs["npx"] = self._session.npm_installer.program("npx")
        (folder := self._session.new_path("programs")).mkdir()
        for name, program in programs.items():
            if tagged := self._wanted.tagged.get(name):
                cases = (f"{shlex.quote(a)}) word={shlex.quote(b)} ;;" for a, b in tagged.items())
                script = _WITHOUT_TAGS.format(cases=" ".join(cases), program=shlex.quote(program))
                (folder / name).write_text(script)
                (folder / name).chmod(0o755)
            else:
                (folder / name).symlink_to(program)
        result.mounts.append(Mount(str(folder), _PROGRAMS))
        result.program_folders.insert(0, _PROGRAMS)


def _name(package: WantedPackage) -> str:
    return canonicalize_name(package.name)
