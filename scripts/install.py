"""Installs the verifier from this checkout into a private folder, and prints its Python's path.

The Action, scripts/skillpact and scripts/test all install through this. It needs only the
standard library, and does nothing that is already done.
"""

import argparse
import hashlib
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SOURCE = CHECKOUT / "verifier" / "skillpact"
EXTRAS = ("mcp", "model-signing", "sigstore")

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
    options = ("--require-hashes", "--only-binary=:all:", "--no-deps", "--no-compile", "--quiet")
    elsewhere = ("PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PYTHONPATH", "PYTHONHOME")
    variables = {name: value for name, value in os.environ.items() if name not in elsewhere}
    variables |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PYTHONSAFEPATH": "1"}
    pip = [*pip_command(), "--python", str(environment.python)]
    if not run(*pip, "install", *options, "--requirement", lock, environment=variables):
        raise Failed(f"pip could not install requirements/{lock.name}; its reason is above.")


def install_libraries(environment: Environment, name: str) -> None:
    lock = lock_file(name)
    wanted = fingerprint(lock, *map(lock_file, EXTRAS))
    if environment.has("libraries", wanted) and environment.python.exists():
        return
    prefix = environment.prefix
    if prefix.exists() and any(prefix.iterdir()) and not (prefix / "libraries.stamp").exists():
        raise Failed(f"{prefix} is not empty, and is not ours. Name another folder.")
    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir(parents=True)
    environment.record("libraries", "unfinished")
    venv.create(prefix, symlinks=os.name != "nt")
    install_locked(environment, lock)
    environment.record("libraries", wanted)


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


def prepare_sandbox(environment: Environment, *, fix_apparmor: str) -> None:
    """Changes the machine only where a probe fails. What still fails, the check will explain."""
    missing = [
        name
        for name, program in (("bubblewrap", "bwrap"), ("strace", "strace"))
        if not shutil.which(program)
    ]
    if not missing and environment.has("sandbox", "works"):
        return
    if missing:
        install_system_packages(*missing)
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
    try:
        install_libraries(environment, "dev" if arguments.dev else "runtime")
        install_verifier(environment, is_editable=arguments.dev)
        if arguments.extra:
            install_locked(environment, lock_file(arguments.extra))
        if arguments.sandbox and sys.platform == "linux":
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
