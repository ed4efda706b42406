"""The installer, with stand-ins for the programs that would change this machine."""

import io
import os
import shutil
import sys
from pathlib import Path

import pytest

from helpers.machine import BASE_PYTHON, ORIGINAL_ENVIRONMENT, ROOT, installed
from helpers.skills import process, write

sys.path.append(str(ROOT / "scripts"))
import install


@pytest.fixture
def machine(tmp_path, monkeypatch, sandbox):
    """Prepares the sandbox with only these programs on PATH, and returns what was run as root."""

    def prepare(programs, obstacles=None, fix_apparmor="no"):
        folder = tmp_path / "bin"
        record = f'#!/bin/sh\necho "${{0##*/}} $*" >> {tmp_path}/ran; /bin/cat >> {tmp_path}/ran'
        write(
            folder,
            {
                "sudo": '#!/bin/sh\n[ "$1" = -n ] && shift; exec "$@"',
                "apt-get": record,
                "apparmor_parser": record,
                "../ran": "",
            },
        )
        for name in ("env", *programs):
            (folder / name).symlink_to(installed(name))
        monkeypatch.setenv("PATH", str(folder))
        # Programs in the workspace are not trusted, and a checkout may hold the temporary folder.
        monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path / "workspace"))
        monkeypatch.setattr(install, "UBUNTU_PROFILES", [str(tmp_path / "restrict")])
        if obstacles:
            monkeypatch.setattr(install, "obstacle", lambda _: obstacles.pop(0))
        environment = install.Environment(tmp_path)
        environment.python = Path(sys.executable)
        install.install_sandbox_programs()
        install.prepare_sandbox(environment, fix_apparmor=fix_apparmor)
        return (tmp_path / "ran").read_text()

    return prepare


def test_a_working_machine_is_left_alone(machine):
    assert machine(["bwrap", "strace"], fix_apparmor="yes") == ""
    assert Path("sandbox.stamp").exists()


def test_only_what_is_missing_is_installed(machine):
    assert (
        machine(["strace"]) == "apt-get install --yes --quiet --no-install-recommends bubblewrap\n"
    )


def test_a_broken_apt_source_does_not_stop_the_install(tmp_path, monkeypatch):
    apt_get = """#!/bin/sh
    if [ "$1" = update ]; then : > lists; exit 100; fi
    [ -e lists ] && : > installed"""
    write("bin", {"apt-get": apt_get, "sudo": '#!/bin/sh\n[ "$1" = -n ] && shift; exec "$@"'})
    Path("bin/env").symlink_to(installed("env"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert install.install_system_packages("strace")
    assert Path("installed").exists()


def test_a_python_in_a_moved_tool_cache_finds_its_library(tmp_path):
    prefix = tmp_path / "cache/Python/3.13.0/x64"
    python = f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = {prefix}/lib ] && echo {prefix}/bin/python3'
    write(prefix, {"bin/python3": python, "../x64.complete": ""})
    Path("venv-python").symlink_to(prefix / "bin/python3")
    variables = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    found = process(ROOT / "scripts/find-python", env=variables).stdout
    assert found == f"{prefix}/bin/python3\n"
    assert process(ROOT / "scripts/run-python", "./venv-python", env=variables).stdout == found


def test_apparmor_is_changed_only_with_leave(machine):
    assert machine(["bwrap", "strace"], ["apparmor"]) == ""


@pytest.mark.parametrize(("typed", "is_changed"), [("y\n", True), ("\n", False), (None, False)])
def test_a_person_is_asked_about_apparmor(machine, monkeypatch, typed, is_changed):
    keyboard, terminal = os.openpty()
    os.write(keyboard, (typed or "").encode())
    with open(terminal) as person, open(keyboard, "wb"):
        monkeypatch.setattr(sys, "stdin", person if typed else io.StringIO("y\n"))
        ran = machine(["bwrap", "strace"], ["apparmor", None], fix_apparmor="ask")
    assert ("apparmor_parser" in ran) == is_changed


@pytest.mark.parametrize("is_first_enough", [True, False])
def test_the_narrowest_apparmor_profile_is_tried_first(machine, is_first_enough):
    write(".", {"restrict": "ubuntu's own\n"})
    ran = machine(
        ["bwrap", "strace"], ["apparmor"] * (2 - is_first_enough) + [None], fix_apparmor="yes"
    )
    assert ran.startswith("apparmor_parser --replace\nubuntu's own\n")
    assert (
        ("--remove\nubuntu's own\n" in ran)
        == ("flags=(unconfined)" in ran)
        == (not is_first_enough)
    )


def test_a_folder_that_is_not_ours_is_never_emptied():
    write("mine", {"notes.txt": "kept"})
    ran = process(BASE_PYTHON, ROOT / "scripts/install.py", "mine")
    assert (ran.status, os.listdir("mine")) == (3, ["notes.txt"])


def test_the_launcher_finds_its_checkout_through_a_link():
    write("clone/scripts", {"find-python": "#!/bin/sh\necho found >&2; exit 3"})
    shutil.copy(ROOT / "scripts/skillpact", "clone/scripts")
    Path("skillpact").symlink_to("clone/scripts/skillpact")
    ran = process("./skillpact", "--version")
    assert (ran.status, ran.stderr) == (3, "found\n")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_gives_a_command_that_works_outside_the_checkout(published, fixtures, source):
    def pip(*arguments):
        ran = process(sys.executable, "-m", "pip", *arguments, env=ORIGINAL_ENVIRONMENT)
        assert ran.status == 0, ran.stderr

    process(BASE_PYTHON, "-m", "venv", "--without-pip", "venv")
    if source == "wheel":
        pip(
            "wheel",
            "--no-deps",
            "--no-build-isolation",
            shutil.copytree(published, Path("copy").resolve()),
        )
    wanted = next(Path().glob("*.whl")) if source == "wheel" else f"git+file://{published}"
    pip("--python", "venv/bin/python", "install", "--no-compile", wanted)
    assert process("venv/bin/skillpact", "verify", fixtures / "skills/csv-summary").json["ok"]
