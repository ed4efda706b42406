"""Installs the verifier from this checkout into a private folder, and prints its Python's path.

The Action, scripts/skillpact and scripts/test all install through this. It needs only the
standard library, and does nothing that is already done.
"""

import argparse
import compileall
import hashlib
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SOURCE = CHECKOUT / "verifier" / "skillpact"
EXTRAS = ("mcp", "model-signing", "sigstore")
ONLY_LOCKED_WHEELS = ("--require-hashes", "--only-binary=:all:", "--no-deps", "--quiet")

PACKAGE_MANAGERS = {
    "apt-get": ["install", "--yes", "--quiet", "--no-install-recommends"],
    "dnf": ["install", "--assumeyes"],
    "zypper": ["--non-interactive", "install"],
    "pacman": ["--sync", "--noconfirm", "--needed"],
    "apk": ["add"],
}
UBUNTU_PROFILES = (
    "/etc/apparmor.d/bwrap-userns-restrict",
    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict",
)


class Failed(Exception):
    pass


class Environment:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        paths = sysconfig.get_paths("venv", vars={"base": prefix, "platbase": prefix})
        self.packages = Path(paths["purelib"])
        self.python = Path(paths["scripts"], "python.exe" if os.name == "nt" else "python")

    def has(self, part: str, fingerprint: str) -> bool:
        stamp = self.prefix / f"{part}.stamp"
        return stamp.is_file() and stamp.read_text() == fingerprint

    def record(self, part: str, fingerprint: str) -> None:
        (self.prefix / f"{part}.stamp").write_text(fingerprint)


def fingerprint(*files: Path) -> str:
    state = hashlib.sha256(f"{sys.base_prefix} {sys.version}".encode())
    for file in files:
        state.update(os.fsencode(file) + file.read_bytes())
    return state.hexdigest()


def run(*argv: str | Path, text: str = "", environment: dict[str, str] | None = None) -> bool:
    """Our stdout is the path of Python, so the command's goes to stderr."""
    done = subprocess.run(argv, input=text.encode(), stdout=2, env=environment, check=False)
    return done.returncode == 0


def run_as_root(*argv: str, text: str = "") -> bool:
    sudo = [] if os.geteuid() == 0 else ["sudo"] if os.isatty(2) else ["sudo", "-n"]
    print(f"skillpact: {shlex.join([*sudo, *argv])}", file=sys.stderr, flush=True)
    return bool(shutil.which([*sudo, *argv][0])) and run(*sudo, *argv, text=text)


def install_system_packages(*packages: str) -> bool:
    manager = next(filter(shutil.which, PACKAGE_MANAGERS), None)
    if manager is None:
        return False
    install = ("env", "DEBIAN_FRONTEND=noninteractive", manager, *PACKAGE_MANAGERS[manager])
    if run_as_root(*install, *packages):
        return True
    if manager != "apt-get":
        return False
    run_as_root(manager, "update", "--quiet")  # fails over one broken source, yet renews the rest
    return run_as_root(*install, *packages)


@cache
def pip_command() -> list[str]:
    """Any pip can fill the private folder, which saves installing one there."""
    if not importlib.util.find_spec("pip") and (bundle := importlib.util.find_spec("ensurepip")):
        folders = (
            Path(str(bundle.origin)).with_name("_bundled"),
            sysconfig.get_config_var("WHEEL_PKG_DIR"),
        )
        for wheel in (
            wheel for folder in filter(None, folders) for wheel in Path(folder).glob("pip-*.whl")
        ):
            return [sys.executable, "-I", str(wheel / "pip")]
    if not importlib.util.find_spec("pip") and not install_system_packages("python3-pip"):
        raise Failed(f"{sys.executable} has no pip. Install the system's python3-pip package.")
    return [sys.executable, "-I", "-m", "pip"]


def lock_file(name: str) -> Path:
    return CHECKOUT / "requirements" / f"{name}.txt"


def install_locked(environment: Environment, lock: Path) -> None:
    """Has pip fetch uv, which is much quicker with the rest. What uv cannot do, pip does."""
    uv = environment.python.with_name("uv.exe" if os.name == "nt" else "uv")
    if not uv.exists():
        entry = re.search(r"(?m)^uv==.*(\n +--hash.*)+", lock.read_text())
        (alone := environment.prefix / "uv.txt").write_text(entry[0] if entry else "")
        install_with_pip(environment, alone)
    if not install_with_uv(uv, environment, lock):
        install_with_pip(environment, lock)


def install_with_pip(environment: Environment, lock: Path) -> None:
    elsewhere = ("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PYTHONPATH", "PYTHONHOME")
    variables = {name: value for name, value in os.environ.items() if name not in elsewhere}
    variables |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PYTHONSAFEPATH": "1"}
    pip = [*pip_command(), "--python", str(environment.python), "install", "--no-compile"]
    if not run(*pip, *ONLY_LOCKED_WHEELS, "--requirement", lock, environment=variables):
        raise Failed("pip could not install our libraries; its reason is above.")


def install_with_uv(uv: Path, environment: Environment, lock: Path) -> bool:
    """From the caller's indexes, which uv does not find in pip's settings by itself."""
    from skillpact.environment.packages.indexes import callers_indexes
    from skillpact.support.errors import MachineError

    try:
        indexes = callers_indexes("pypi")
    except MachineError:
        return False
    variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    variables |= {**indexes.variables, "UV_SYSTEM_CERTS": "1", "UV_HTTP_RETRIES": "0"}
    variables |= {"SSL_CERT_FILE": indexes.certificates} if indexes.certificates else {}
    options = ("--no-config", "--no-cache", f"--python={environment.python}", *indexes.options)
    argv = [str(uv), "pip", "install", *options, *ONLY_LOCKED_WHEELS, f"--requirements={lock.name}"]
    done = subprocess.run(argv, cwd=lock.parent, env=variables, capture_output=True, check=False)
    return done.returncode == 0


def install(environment: Environment, *, is_for_development: bool, wants_sandbox: bool) -> None:
    """The libraries, the verifier and the system's packages, which need not wait for each other."""
    lock = lock_file("dev" if is_for_development else "runtime")
    wanted = fingerprint(lock, *map(lock_file, EXTRAS))
    if is_new := not (environment.has("libraries", wanted) and environment.python.exists()):
        start_afresh(environment)
        pip_command()  # it may need the system's package manager, which serves one at a time
    with ThreadPoolExecutor() as pool:
        meanwhile = [pool.submit(install_verifier, environment, is_editable=is_for_development)]
        meanwhile += [pool.submit(install_sandbox_programs)] if wants_sandbox else []
        if is_new:
            install_locked(environment, lock)
            environment.record("libraries", wanted)
        for each in meanwhile:
            each.result()


def start_afresh(environment: Environment) -> None:
    prefix = environment.prefix
    if prefix.exists() and any(prefix.iterdir()) and not (prefix / "libraries.stamp").exists():
        raise Failed(f"{prefix} is not empty, and is not ours. Name another folder.")
    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir(parents=True)
    environment.record("libraries", "unfinished")
    venv.create(prefix, symlinks=os.name != "nt")


def install_verifier(environment: Environment, *, is_editable: bool) -> None:
    """A copy, so that no bytecode is written into a checkout that may be the workspace."""
    files = sorted(file for file in SOURCE.rglob("*") if file.suffix in (".py", ".json"))
    wanted = str(SOURCE) if is_editable else fingerprint(*files)
    if environment.has("verifier", wanted):
        return
    if is_editable:
        (environment.packages / "skillpact.pth").write_text(f"{SOURCE.parent}\n")
    else:
        copy = environment.packages / SOURCE.name
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("__pycache__"))
        # The first check would otherwise compile these, after the wait for the libraries.
        compileall.compile_dir(copy, rx=re.compile(r"skillpact.companions"), quiet=2)
    command = environment.python.with_name("skillpact")
    command.write_text(
        f'#!/bin/sh\nexec {shlex.quote(str(environment.python))} -I -m skillpact.cli "$@"\n'
    )
    command.chmod(0o755)
    later = [
        sys.executable,
        "-I",
        str(CHECKOUT / "scripts" / "install.py"),
        str(environment.prefix),
        "--extra",
    ]
    (environment.prefix / "install-extra.json").write_text(json.dumps(later))
    environment.record("verifier", wanted)


def obstacle(environment: Environment) -> str | None:
    doctor = [str(environment.python), "-I", "-m", "skillpact.cli", "doctor", "--format=json"]
    report = json.loads(subprocess.run(doctor, capture_output=True, check=False).stdout or "{}")
    return None if report.get("ok") else str((report.get("obstacle") or {}).get("kind", "unknown"))


def install_sandbox_programs() -> None:
    packages = {"bwrap": "bubblewrap", "strace": "strace"}
    if missing := [name for program, name in packages.items() if not shutil.which(program)]:
        install_system_packages(*missing)


def prepare_sandbox(environment: Environment, *, fix_apparmor: str) -> None:
    """Changes the machine only where a probe fails. What still fails, the check will explain."""
    if environment.has("sandbox", "works"):
        return
    found = obstacle(environment)
    for profile in apparmor_profiles() if found == "apparmor" and has_leave(fix_apparmor) else ():
        if run_as_root("apparmor_parser", "--replace", text=profile):
            if not (found := obstacle(environment)):
                break
            run_as_root("apparmor_parser", "--remove", text=profile)
    if not found:
        environment.record("sandbox", "works")


def has_leave(answer: str) -> bool:
    if answer == "ask" and sys.stdin.isatty():
        question = "AppArmor refuses the sandbox. Let bubblewrap past it until the next boot?"
        print(f"skillpact: {question} [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
    return answer.strip().lower() in ("y", "yes")


def apparmor_profiles() -> list[str]:
    """Narrowest first. Each is for bubblewrap alone, and lasts until the next boot."""
    ubuntu = [Path(path).read_text() for path in UBUNTU_PROFILES if os.path.isfile(path)]
    bwrap = os.path.realpath(shutil.which("bwrap") or "/usr/bin/bwrap")
    return [
        *ubuntu[:1],
        f'abi <abi/4.0>,\nprofile bwrap "{bwrap}" flags=(unconfined) {{\n  userns,\n}}\n',
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="the private folder")
    parser.add_argument("--dev", action="store_true", help="with the test tools, and editable")
    parser.add_argument("--sandbox", action="store_true", help="install bubblewrap and strace too")
    parser.add_argument("--fix-apparmor", choices=("yes", "ask", "no"), default="no")
    parser.add_argument("--extra", choices=EXTRAS, help="add a library that is seldom needed")
    arguments = parser.parse_args()
    environment = Environment(arguments.prefix.resolve())
    os.chdir(CHECKOUT.anchor)  # nothing in the caller's folder is to be found by accident
    sys.path.insert(0, str(SOURCE.parent))  # for the one reader of the caller's indexes
    sys.dont_write_bytecode = True
    wants_sandbox = arguments.sandbox and sys.platform == "linux"
    try:
        install(environment, is_for_development=arguments.dev, wants_sandbox=wants_sandbox)
        if arguments.extra:
            install_locked(environment, lock_file(arguments.extra))
        if wants_sandbox:
            prepare_sandbox(environment, fix_apparmor=arguments.fix_apparmor)
        if arguments.dev and not shutil.which("node"):
            install_system_packages("nodejs")
    except (Failed, OSError) as error:
        lead = "::error title=SkillPact::" if os.environ.get("GITHUB_ACTIONS") else "skillpact: "
        print(f"{lead}Cannot install the verifier. {error}", file=sys.stderr)
        return 3
    print(environment.python)
    return 0


if __name__ == "__main__":
    sys.exit(main())
