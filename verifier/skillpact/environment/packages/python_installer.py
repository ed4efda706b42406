"""Builds virtual environments with uv, from wheels, without running any package's code."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from skillpact.environment.packages.failures import BY_HAND, explain
from skillpact.environment.packages.installer import Installer, InstallStep, StepFailure, writable
from skillpact.environment.packages.model import (
    InstallFailure,
    LockFile,
    WantedEnvironment,
    WantedPackage,
)
from skillpact.environment.packages.store import Stored
from skillpact.sandbox.view import WORKDIR, Mount

UV_SETTINGS = {"UV_PYTHON_DOWNLOADS": "never", "UV_NO_PROGRESS": "1"}

_WHILE_INSTALLING = {**UV_SETTINGS, "UV_NO_CONFIG": "1", "UV_SYSTEM_CERTS": "1", "NO_COLOR": "1"}
_HASHES = re.compile(r"(\s+--hash[= ]\w+:\w+)*\s*$")
_EXPORTED = re.compile(r"[\w.-]+==[\w.!+-]+( ; [\w\s'\".*()<>=!~,-]+)?(\s+--hash=\w+:\w+)*")
_DESCRIBE_PYTHON = """
import json, os, site, sys
from importlib import metadata

sites = [*site.getsitepackages(), site.getusersitepackages()]
sites = [folder for folder in sys.path if folder in sites and os.path.isdir(folder)]
modules = {name.partition(".")[0] for folder in sites for name in os.listdir(folder)}
found = [each.metadata for each in metadata.distributions(path=sites)]
print("\\n" + json.dumps([
    ".".join(map(str, sys.version_info[:3])),
    sites,
    {each["Name"]: each["Version"] for each in reversed(found) if each["Name"] and each["Version"]},
    [*modules, *getattr(sys, "stdlib_module_names", ())],
]))
"""


class JobsPython(NamedTuple):
    """The caller's python3, and what is installed for it."""

    version: str
    sites: list[str]
    versions: dict[str, str]  # by canonical name
    modules: frozenset[str]


class PythonInstaller(Installer):
    """The installer for PyPI."""

    @cached_property
    def uv(self) -> str:
        """The one that was installed with the verifier."""
        import uv

        return os.path.realpath(uv.find_uv_bin())

    @cached_property
    def job(self) -> JobsPython:
        try:
            printed = self.run(InstallStep([self.program("python3"), "-c", _DESCRIBE_PYTHON]))
        except StepFailure as failure:
            raise explain(str(failure), ()) from None
        version, sites, versions, modules = json.loads(printed.rstrip().rpartition("\n")[2])
        by_name: dict[str, str] = {canonicalize_name(n): v for n, v in versions.items()}
        return JobsPython(version, sites, by_name, frozenset(modules))

    def is_in_job(self, package: WantedPackage) -> bool:
        """Whether the job has installed it, at a version that fits."""
        if not (wanted := _parse(package)) or wanted.extras:
            return False
        if version := self.job.versions.get(canonicalize_name(package.name)):
            return wanted.specifier.contains(version, prereleases=True)
        module = (package.module or package.name.lower().replace("-", "_")).partition(".")[0]
        is_namespace = "." in (package.module or "")
        return module in self.job.modules and not wanted.specifier and not is_namespace

    def has_locked(self, lock: LockFile) -> bool:
        """Whether the job has every package of a lock file, at its locked version."""
        requirements = (Requirement(line.partition("--hash")[0]) for line in self._locked(lock))
        found = self.job.versions
        return all(
            each.name in found and each.specifier.contains(found[each.name], prereleases=True)
            for each in requirements
            if not each.marker or each.marker.evaluate(self._markers)
        )

    @property
    def _markers(self) -> dict[str, str]:
        version = self.job.version
        return {"python_full_version": version, "python_version": version.rpartition(".")[0]}

    def require_version(self, constraint: str) -> None:
        """Raises InstallFailure unless the job's Python fits a `requires-python`."""
        try:
            if SpecifierSet(constraint).contains(self.job.version):
                return
        except InvalidSpecifier:
            return  # uv says so when it runs the script
        raise InstallFailure(
            f"it needs Python {constraint}, but python3 is {self.job.version}",
            "Put a Python that fits first on PATH. The Action takes `python-version`.",
        )

    def versions_in_job(self, packages: Iterable[WantedPackage]) -> list[str]:
        """Each as `name==version`."""
        names = {canonicalize_name(each.name) for each in packages}
        return sorted(f"{n}=={version}" for n, version in self.job.versions.items() if n in names)

    def environment(self, wanted: WantedEnvironment) -> Stored:
        """A virtual environment with these packages alone."""
        return self._environment(wanted, [], [])

    def over_the_job(self, wanted: WantedEnvironment, pins: list[str]) -> Stored:
        """One behind which the job's packages show. Those in `pins` keep their versions."""
        return self._environment(wanted, pins, self.job.sites)

    def prepare(self, wanted: WantedEnvironment) -> None:
        """Builds an environment that `prepared` finds, whichever indexes are set up by then."""
        if not self.prepared(wanted):
            folder = str(self.environment(wanted).folder)
            self.store.replace(["prepared", *self._terms(wanted)], {"folder": folder})

    def prepared(self, wanted: WantedEnvironment) -> Stored | None:
        note = self.store.find(["prepared", *self._terms(wanted)])
        return self.store.at(Path(note.facts["folder"])) if note else None

    def _terms(self, wanted: WantedEnvironment) -> list[object]:
        """What the skill and the caller's PATH decide about an environment."""
        texts = sorted(set(map(_safe_text, wanted.packages)))
        lock = wanted.lock and dict(wanted.lock.files)
        return [os.path.realpath(self.program("python3")), texts, lock]

    def place_in_uv_cache(self, script: str) -> str:
        """Where in its cache uv looks for the environment of the script at this path."""

        def ask(folder: Path) -> dict[str, Any]:
            (stand_in := folder / "script.py").write_text("# /// script\n# ///\n")
            words = ("sync", "--offline", f"--cache-dir={folder}/cache", "--script", script)
            self._uv(*words, mounts=[writable(folder), Mount(str(stand_in), script)])
            [made] = folder.glob("cache/environments-*/*")
            shutil.rmtree(folder / "cache")
            return {"place": made.relative_to(folder / "cache").as_posix()}

        terms = ["script", script, os.path.getsize(self.uv)]  # the size tells versions apart
        return str(self.store.obtain(terms, ask).facts["place"])

    def _environment(self, wanted: WantedEnvironment, pins: list[str], sites: list[str]) -> Stored:
        terms = [*self._terms(wanted), self.job.version, self.indexes.places, pins, sites]
        return self.obtain(wanted, terms, lambda folder: self._build(folder, wanted, pins, sites))

    def _build(
        self, folder: Path, wanted: WantedEnvironment, pins: list[str], sites: list[str]
    ) -> dict[str, Any]:
        python, mounts, cache = self.program("python3"), [writable(folder)], folder / "uv-cache"
        try:
            lines = [*self._locked(wanted.lock), *map(_safe_text, wanted.packages)]
            self._uv("venv", f"--python={python}", str(folder), mounts=mounts)
            [site] = folder.glob("lib/*/site-packages")
            if lines:
                self._uv(
                    *("pip", "install", "--no-build", f"--python={folder}", f"--cache-dir={cache}"),
                    *("--requirements=wanted.txt", "--constraints=kept.txt", *self.indexes.options),
                    files={"wanted.txt": "\n".join(lines), "kept.txt": "\n".join(pins)},
                    mounts=mounts,
                    fetches=True,
                )
                shutil.rmtree(cache)
        except StepFailure as failure:
            raise explain(str(failure), wanted.packages) from None
        self._compile(python, site, mounts)
        if sites:
            lines = [f"import site; site.addsitedir({each!a})\n" for each in sites]
            (site / "~job.pth").write_text("".join(lines))  # the last to be read
        found = (path.stem.partition("-") for path in site.glob("*.dist-info"))
        versions = {canonicalize_name(name): version for name, _, version in found}
        # With this, uvx takes the environment for that of an installed tool.
        (folder / "uv-receipt.toml").write_text("[tool]\nrequirements = []\nentrypoints = []\n")
        return {"versions": versions}

    def _compile(self, python: str, site: Path, mounts: list[Mount]) -> None:
        """Not left to uv, which would start the environment's Python, and so its start-up hooks."""
        words = (python, "-I", "-S", "-m", "compileall", "-qq", "-j0", "-x", "/tests/", str(site))
        try:
            self.run(InstallStep(words, mounts=mounts))
        except StepFailure:
            return  # many a package holds a file that does not compile, and is never imported

    def _locked(self, lock: LockFile | None) -> list[str]:
        """The versions and hashes of a lock file. Its addresses are not used."""
        if not lock:
            return []

        def export(_: Path) -> dict[str, Any]:
            script = [f"--script={name}" for name in lock.files if name.endswith(".py")]
            options = ("--frozen", "--offline", "--no-emit-local", "--no-header", "--no-annotate")
            try:
                return {"text": self._uv("export", *options, *script, files=lock.files)}
            except StepFailure as failure:
                itself = WantedPackage("pypi", os.path.basename(lock.place.file), "", lock.place)
                reason = explain(str(failure), ()).reason
                raise InstallFailure(reason, "Write it again with `uv lock`.", itself) from None

        printed = self.store.obtain(["lock", dict(lock.files)], export).facts["text"]
        lines = [line.strip() for line in printed.replace("\\\n", "").splitlines() if line.strip()]
        for line in lines:
            if not _EXPORTED.fullmatch(line):
                raise _not_from_an_index(WantedPackage("pypi", line.split()[0], line, lock.place))
        return lines

    def _uv(self, *words: str, mounts: list[Mount] | None = None, **rest: Any) -> str:
        variables = {**_WHILE_INSTALLING, "UV_CACHE_DIR": f"{WORKDIR}/cache"}
        shown = [Mount(self.uv, self.uv), *(mounts or ())]
        return self.run(
            InstallStep([self.uv, "--quiet", *words], mounts=shown, variables=variables, **rest)
        )


def _parse(package: WantedPackage) -> Requirement | None:
    try:
        return Requirement(package.text.partition("--hash")[0])
    except InvalidRequirement:
        return None


def _safe_text(package: WantedPackage) -> str:
    """Refuses all but a name with versions. In an address, uv would fill in `${A_SECRET}`."""
    wanted, (_, flag, rest) = _parse(package), package.text.partition("--hash")
    if not wanted or "$" in package.text or not _HASHES.fullmatch(f" {flag}{rest}"):
        reason = "it is no requirement that can be read"
        raise InstallFailure(reason, "Write it as in `name>=1.2`.", package)
    if wanted.url:
        raise _not_from_an_index(package)
    wanted.name = canonicalize_name(wanted.name)
    return " ".join(f"{wanted} {flag}{rest}".split())


def _not_from_an_index(package: WantedPackage) -> InstallFailure:
    fix = f"Require a version that your index has, or {BY_HAND}."
    return InstallFailure("it names an address or a folder, not a version", fix, package)
