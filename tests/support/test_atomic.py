"""A write that is killed, or finds no room, leaves the old file and a way on."""

import json
import os
import signal
import sys
import tarfile
from pathlib import Path

import pytest

from helpers.skills import (
    commit,
    findings,
    hash_and_sign,
    make_skill,
    process,
    skill_md,
    skillpact,
    write,
)

KILL = "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)"
NO_ROOM = "resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))"
WRITERS = {
    "hash": ("hash", "demo"),
    "sign": ("sign", "demo", "author.pem"),
    "keygen": ("keygen", "new.pem"),
    "init": ("init", "demo", "--force"),
    "fix": ("check", "demo", "--fix", "--no-tests"),
    "convert": ("convert", "demo", "--to", "mda", "-o", "demo/mda.yaml"),
}


def hindered(hindrance, *arguments):
    start = "import os, resource, signal, sys; from skillpact.cli import main"
    return process(sys.executable, "-Bc", f"{start}; {hindrance}; sys.exit(main())", *arguments)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def listed():
    return sorted(json.loads(Path("demo/skill.contract.json").read_text())["integrity"]["files"])


@pytest.fixture(params=WRITERS)
def writer(request):
    make_skill()
    skillpact("keygen", "author.pem")
    skillpact("hash", "demo")
    if request.param != "sign":
        write("demo", {"SKILL.md": "\ufeff" + skill_md()})
    return WRITERS[request.param]


def test_a_kill_damages_nothing_and_its_leftover_is_never_hashed(writer):
    before = files()
    assert hindered(KILL, *writer).status == -signal.SIGKILL
    assert before.items() < files().items()
    assert skillpact(*writer).status == 0
    assert skillpact("hash", "demo").status == 0
    assert set(listed()) - {"mda.yaml"} == {"SKILL.md", "tool.py"}
    assert not list(Path("demo").glob(".*"))


def test_without_room_nothing_changes_and_the_file_is_named(writer):
    before = files()
    ran = hindered(NO_ROOM, *writer)
    assert (ran.status, files()) == (3, before)
    assert ran.stderr.endswith(
        tuple(f"{end}: File too large.\n" for end in (".json", ".pem", ".md", ".yaml"))
    )


def test_a_leftover_fails_a_signed_skill_with_its_fix():
    make_skill()
    hash_and_sign()
    hindered(KILL, "sign", "demo", "author.pem")
    (error,) = (each for each in findings() if each["level"] == "error")
    assert error["message"].endswith("A write that was interrupted left it behind. Delete it.")


@pytest.mark.usefixtures("sandbox")
def test_a_leftover_is_not_released():
    make_skill()
    commit()
    hindered(KILL, "hash", "demo")
    assert skillpact("release", "demo", "-o", "out").status == 0
    with tarfile.open("out/demo.tar.gz") as archive:
        names = {Path(member.name).name for member in archive if member.isfile()}
    assert names == {"SKILL.md", "skill.contract.json", "tool.py"}


@pytest.mark.usefixtures("sandbox")
def test_no_room_for_the_sandbox_names_the_temporary_folder():
    ran = hindered(NO_ROOM, "check", make_skill())
    assert ran.status == 3
    assert "File too large. Make room there, or set TMPDIR" in ran.stderr


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can chown")
def test_root_leaves_a_file_with_its_owner(writer):
    for path in Path("demo").iterdir():
        os.chown(path, 12345, 54321)
    before = files()
    assert skillpact(*writer).status == 0
    kept = [path.stat() for path in before if path.parts[0] == "demo"]
    assert {(status.st_uid, status.st_gid) for status in kept} == {(12345, 54321)}


def test_the_longest_file_name_can_be_written():
    assert skillpact("keygen", "k" * 255).status == 0
    assert Path("k" * 255).stat().st_size
