"""Runs uv and npm in a sandbox that holds no file of any skill, with the indexes within reach."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skillpact.environment.options import package_cache
from skillpact.environment.packages.indexes import PUBLIC, Indexes, callers_indexes, without_logins
from skillpact.environment.packages.model import InstallFailure, WantedEnvironment
from skillpact.environment.packages.store import PackageStore, Stored
from skillpact.sandbox.command import Command, Egress
from skillpact.sandbox.toolchain import Toolchain, build_toolchain
from skillpact.sandbox.view import WORKDIR, Mount
from skillpact.support.errors import MachineError
from skillpact.support.posix_paths import is_within
from skillpact.support.wording import listing

if TYPE_CHECKING:
    from skillpact.environment.session import Session

SECONDS = 600

_RUNTIMES = {"pypi": ("python3",), "npm": ("node", "npm")}
_MAX_PRINTED = 2**24
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")


class InstallStep(NamedTuple):
    """One command of an installation. Its home is its work folder."""

    argv: Sequence[str]
    files: Mapping[str, str] = {}  # for the work folder, by name
    mounts: Iterable[Mount] = ()
    variables: Mapping[str, str] = {}
    fetches: bool = False  # only then does it get the network and the caller's logins


class StepFailure(Exception):
    """A step failed. The text is what it said, without any login."""


class Installer:
    """Installs the packages of one ecosystem, for all the skills of a session."""

    closed_hosts: frozenset[str] = frozenset()  # unless one is the caller's index

    def __init__(self, session: "Session", ecosystem: str) -> None:
        self._session, self._ecosystem = session, ecosystem
        self._failures: dict[str, InstallFailure] = {}

    @cached_property
    def indexes(self) -> Indexes:
        if self._session.options.public_indexes_only:
            return PUBLIC[self._ecosystem]
        try:
            return callers_indexes(self._ecosystem)
        except MachineError as error:
            reason, _, fix = str(error).partition(". ")
            raise InstallFailure(reason.replace("Your", "your"), fix) from None

    @cached_property
    def toolchain(self) -> Toolchain:
        session = self._session
        return build_toolchain(session.system, _RUNTIMES[self._ecosystem], session.private)

    @cached_property
    def store(self) -> PackageStore:
        """In the caller's cache, or for this run alone if that cannot be written."""
        root = package_cache()
        with suppress(OSError):
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
        is_usable = os.access(root, os.W_OK)
        folder = root.resolve() if is_usable else self._session.new_path("packages")
        return PackageStore(folder, self._session.supervisor.interrupted)

    def program(self, name: str) -> str:
        """The path at which the tests will find it."""
        if found := shutil.which(name, path=self.toolchain.environment["PATH"]):
            return found
        raise InstallFailure(f"{name} is not on PATH", f"Install {name} before the check.")

    def obtain(
        self, wanted: WantedEnvironment, terms: object, fill: Callable[[Path], dict[str, Any]]
    ) -> Stored:
        """The folder for these terms. What has failed once is not tried again for another skill."""

        def fill_once(folder: Path) -> dict[str, Any]:
            if failure := self._failures.get(folder.name):
                own = (
                    p for p in wanted.packages if failure.package and p.name == failure.package.name
                )
                raise InstallFailure(failure.reason, failure.fix, next(own, None))
            names = listing(dict.fromkeys(each.name for each in wanted.packages), limit=3)
            self._session.options.on_install(f"Installing {names or 'packages'}")
            try:
                return fill(folder)
            except InstallFailure as error:
                self._failures[folder.name] = error
                raise
            finally:
                self._session.options.on_install("")

        return self.store.obtain(terms, fill_once)

    def run(self, step: InstallStep) -> str:
        """Returns what it printed. Raises StepFailure."""
        session, work = self._session, self._session.new_path("install")
        assert session.launcher, "nothing runs without a sandbox"
        work.mkdir()
        try:
            with (
                session.slots.one(),
                closing(session.launcher.run(self._command(step, work))) as ran,
            ):
                if ran.exit_code == 0:
                    return ran.stdout.head(_MAX_PRINTED)
                refusals = (
                    f"the sandbox refused {name}: {why}" for name, why in ran.hosts_refused.items()
                )
                said = ran.failure or next(refusals, None) or ran.stderr.tail(4000)
                raise StepFailure(without_logins(said))
        finally:
            shutil.rmtree(work, ignore_errors=True)

    def _command(self, step: InstallStep, work: Path) -> Command:
        files, mounts = dict(step.files), [Mount(str(work), WORKDIR, is_writable=True)]
        variables = {**self.toolchain.environment, "HOME": WORKDIR, "TMPDIR": WORKDIR}
        if step.fetches:
            files |= self.indexes.files
            variables |= self.indexes.variables
            mounts += map(self._shown_index, self.indexes.folders)
            with suppress(OSError):  # as pip and npm do, go on with the system's
                shutil.copyfile(self.indexes.certificates or "", work / "certificates.pem")
                variables |= dict.fromkeys(_CERTIFICATE_VARIABLES, f"{WORKDIR}/certificates.pem")
        for name, text in files.items():
            (work / name).write_text(text, "utf-8", "replace")
        return Command(
            tuple(step.argv),
            {**variables, **step.variables},
            self.toolchain.view.adding(*mounts, *step.mounts),
            SECONDS * self._session.options.timeout_scale,
            egress=self.egress if step.fetches else None,
        )

    def _shown_index(self, folder: str) -> Mount:
        """An index that is a folder named `simple` usually keeps its files beside that."""
        around = folder.removesuffix("/simple") or "/"
        holds_private = any(is_within(each, around) for each in self._session.private)
        return Mount(folder, folder) if holds_private else Mount(around, around)

    @property
    def egress(self) -> Egress:
        """A private index may send us on to any public host. No other local one is open."""
        servers = self.indexes.servers
        names = {name for name, _ in servers}
        is_private = not self._session.options.public_indexes_only
        return Egress(
            lambda name: name in names or (is_private and name not in self.closed_hosts),
            "it is none of your indexes",
            own_servers=servers,
        )


def writable(folder: Path) -> Mount:
    return Mount(str(folder), str(folder), is_writable=True)
