"""Shows programs in the sandbox as the caller's PATH resolves them, and nothing around them."""

import glob
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from shutil import which
from typing import NamedTuple

from skillpact.sandbox import installations
from skillpact.sandbox.certificates import trusted_paths
from skillpact.sandbox.view import Link, Mount, View, resolve
from skillpact.support import host
from skillpact.support.posix_paths import is_within
from skillpact.support.shebang import interpreter_of

_VERSION_MANAGERS = ("pyenv", "rbenv", "nodenv", "goenv", "asdf", "mise")
_LOADS_BROWSERS = re.compile(r"python[0-9.]*|pytest|uvx?|node|np[mx]|bunx?|deno|playwright")
_RESERVED = ("/skillpact", "/proc", "/dev", "/sys", "/etc")
# Without these, programs call home or keep logs in ways that no author chose.
_QUIET = {
    "deno": {"DENO_NO_UPDATE_CHECK": "1"},
    "gh": {"GH_NO_UPDATE_NOTIFIER": "1"},
    "npm": {"npm_config_logs_max": "0"},
    "npx": {"npm_config_logs_max": "0"},
    "pwsh": {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"},
}


class Toolchain(NamedTuple):
    """The mounts and variables that make programs available in the sandbox."""

    view: View
    environment: dict[str, str]


def build_toolchain(
    system: View, programs: Iterable[str], private: Sequence[str], extra_folders: Iterable[str] = ()
) -> Toolchain:
    """No mount is, or holds, one of the `private` folders, unless the caller names it as extra."""
    builder = _Builder(system, private)
    for name in programs:
        builder.add_name(name)
    for folder in extra_folders:
        builder.show(os.path.abspath(folder), is_asked_for=True)
    return builder.finish()


class _Builder:
    def __init__(self, system: View, private: Sequence[str]) -> None:
        self._system = system
        self._private = private
        self._search_path = host.search_path()
        self._shown: set[str] = set()
        self._links: dict[str, Link] = {}
        self._names: set[str] = set()
        self._programs: set[str] = set()
        self._prefixes: set[Path] = set()
        self._environment: dict[str, str] = {}

    def add_name(self, name: str) -> None:
        """A path counts only if it leads into a folder of PATH: a contract cannot pick files."""
        folder, _, base = name.rpartition("/")
        if name in self._names or "\0" in name or (folder and folder not in self._search_path):
            return
        self._names.add(name)
        if not (found := which(base, path=folder or os.pathsep.join(self._search_path))):
            return
        if real := _behind_shim(found):
            shims = os.path.dirname(found)
            unshimmed = os.pathsep.join(each for each in self._search_path if each != shims)
            if which(base, path=unshimmed) != real:
                self._search_path.insert(self._search_path.index(shims), os.path.dirname(real))
            found = real
        self._environment |= _QUIET.get(base, {})
        self._add_program(found)

    def _add_program(self, path: str) -> None:
        if path in self._programs:
            return
        self._programs.add(path)
        file, _, aliases = resolve(path, _read_host_link)
        if not os.path.isfile(file) or not os.access(file, os.X_OK):
            return
        if own := installations.own_folder(file):
            self._add_own_folder(own)
        for location in (*aliases, file):
            self._add_installation(location)
        self.show(path)
        if os.path.basename(file).startswith("python"):
            self._add_user_packages(Path(path))
        if interpreter := interpreter_of(file):
            (self._add_program if interpreter.startswith("/") else self.add_name)(interpreter)

    def _add_own_folder(self, folder: str) -> None:
        if self._holds_private(folder):
            return
        for part in () if self._is_system(folder) else installations.parts_of_own_folder(folder):
            self.show(part)
        for name, value in os.environ.items():  # such as JAVA_HOME and GOROOT
            is_location = name.endswith(("_HOME", "ROOT")) and os.path.isabs(value)
            if is_location and os.path.realpath(value) == folder:
                self._environment[name] = folder

    def _add_installation(self, location: str) -> None:
        packages, marker, _ = location.partition("/node_modules/")
        prefix = Path(location).parent.parent
        is_virtualenv = os.path.isfile(prefix / "pyvenv.cfg")
        if self._is_system(location) or prefix in self._prefixes:
            return
        if marker:
            self.show(packages + marker.rstrip("/"))
        elif is_virtualenv or self._is_installation(prefix, Path(location).parent.name):
            self._prefixes.add(prefix)
            for part in installations.parts_of_prefix(prefix):
                self.show(part)
            if is_virtualenv:
                self._add_base_interpreter(prefix)
            if prefix.with_name(f"{prefix.name}.complete").exists():  # a runner's tool cache
                self._append("LD_LIBRARY_PATH", f"{prefix}/lib")

    def _is_installation(self, prefix: Path, program_folder: str) -> bool:
        """~/.local looks like one, but its `share` is where applications keep their data."""
        is_shared = prefix.name == ".local" or self._holds_private(str(prefix))
        return program_folder == "bin" and os.path.isdir(prefix / "lib") and not is_shared

    def _add_base_interpreter(self, virtualenv: Path) -> None:
        settings = (virtualenv / "pyvenv.cfg").read_text(errors="replace")
        if home := re.search(r"(?m)^home\s*=\s*(/[^\0\n]*?)\s*$", settings):
            self._add_program(f"{home[1]}/python3")

    def _add_user_packages(self, python: Path) -> None:
        """Where `pip install` puts packages when it may not write to the installation."""
        if os.path.isfile(python.parent.parent / "pyvenv.cfg"):
            return
        base = Path(os.environ.get("PYTHONUSERBASE") or host.home() / ".local")
        for packages in glob.glob("lib/python3*/site-packages", root_dir=base):
            self.show(str(base / packages))
            self._environment["PYTHONUSERBASE"] = str(base)

    def show(self, path: str, *, is_asked_for: bool = False) -> None:
        real, detours, _ = resolve(path, _read_host_link)
        if not os.path.exists(real) or any(is_within(real, folder) for folder in _RESERVED):
            return
        if real == "/" or (self._holds_private(real) and not is_asked_for):
            return
        for detour in detours:
            if target := _read_host_link(detour):
                self._links[detour] = Link(detour, target)
        if not self._is_system(real):
            self._shown.add(real)

    def _holds_private(self, folder: str) -> bool:
        return any(is_within(private, folder) for private in self._private)

    def _is_system(self, path: str) -> bool:
        mount = self._system.mount_of(path)
        return mount is not None and mount.source == mount.target

    def _shows_something_in(self, folder: str) -> bool:
        real = os.path.realpath(folder)
        holds_one = any(os.path.dirname(path) == real for path in (*self._shown, *self._links))
        return holds_one or self._is_system(real) or any(is_within(real, s) for s in self._shown)

    def _append(self, variable: str, folder: str) -> None:
        self._environment[variable] = f"{self._environment.get(variable, '')}:{folder}".lstrip(":")

    def _add_browsers(self) -> None:
        for variable, folder, browsers in installations.downloaded_browsers():
            for browser in browsers:
                self.show(browser)
            self._environment[variable] = folder
            # Playwright would run `ldd`, and note the result beside the browser.
            self._environment["PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS"] = "1"

    def finish(self) -> Toolchain:
        for name, paths in trusted_paths().items():
            for path in filter(self._system.has, paths):
                self._append(name, path)
        if any(map(_LOADS_BROWSERS.fullmatch, self._names)):
            self._add_browsers()
        if "node" in self._names:
            for folder in os.environ.get("NODE_PATH", "").split(os.pathsep):
                if os.path.isabs(folder) and os.path.basename(folder.rstrip("/")) == "node_modules":
                    self.show(folder)
                    self._append("NODE_PATH", folder)
        for folder in dict.fromkeys((*self._search_path, "/usr/bin", "/bin")):
            if os.path.isdir(folder) and self._shows_something_in(folder):
                self._append("PATH", folder)
        # A mount point below another mount would be in a folder that we do not control.
        view = self._system
        for path in sorted(self._shown):
            if view.mount_of(path) is None:
                view = view.adding(Mount(path, path))
        links = [link for link in self._links.values() if view.mount_of(link.path) is None]
        return Toolchain(
            View(view.mounts.values(), [*view.links.values(), *links]), self._environment
        )


def _read_host_link(path: str) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


@cache
def _behind_shim(shim: str) -> str | None:
    """Asks a version manager once, from a folder where no stranger's version file applies."""
    shims = Path(shim).parent
    manager = shims.parent.name.lstrip(".")
    if os.path.exists(rustup := shims / "rustup") and str(rustup) != shim and rustup.samefile(shim):
        manager = "rustup"  # whose shims are links to itself
    elif shims.name != "shims" or manager not in _VERSION_MANAGERS:
        return None
    search_path = f"{shims.parent}/bin{os.pathsep}{host.trusted_search_path()}"
    if str(shims) not in search_path.split(os.pathsep):
        return None
    neutral = {"PWD": "/", "PYENV_DIR": "/", "PYENV_ROOT": str(shims.parent)}
    try:
        answer = subprocess.run(
            [which(manager, path=search_path) or manager, "which", Path(shim).name],
            cwd="/",
            env={**os.environ, **neutral, "RUSTUP_AUTO_INSTALL": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(answer.stdout).strip() or None
