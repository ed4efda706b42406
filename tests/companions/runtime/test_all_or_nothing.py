"""A call changes all or nothing, and no content is ever lost."""

import contextlib
import errno
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers.skills import COMMAND, process, skillpact, write
from helpers.tools import call, executor, result, tree, with_contract
from skillpact.api import Registry, SkillError
from skillpact.companions.runtime.bindings import Bindings
from skillpact.companions.runtime.files import mount_plan, transaction
from skillpact.companions.runtime.files.access import FileAccess
from skillpact.companions.runtime.files.mount_plan import MountPlan, Surroundings
from skillpact.companions.runtime.files.stand_ins import StandIns
from skillpact.companions.runtime.files.state_folder import StateFolder
from skillpact.companions.runtime.files.write_back import WriteBack

pytestmark = pytest.mark.usefixtures("sandbox")

FILES = {name: f"old {name}" for name in ("a.txt", "b.log", "in/c.txt", "in/deep/d.log", "out/e")}
ALL = {"read": ["$WORKDIR/**"], "write": ["$WORKDIR/**"]}
EXAMPLES = int(os.environ.get("SKILLPACT_TEST_EXAMPLES", "12"))

# What the tool does, in the sandbox or out of it. A step that cannot be done is passed over.
ACT = """
import os, shutil
def act(steps):
    for number, (verb, path, target) in enumerate(steps):
        try:
            if verb == "move":
                os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
                shutil.move(path, target)
            elif verb == "edit":
                os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
                with open(path, "a") as file:
                    file.write(f" edit {number}")
            else:
                shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)
        except OSError:
            pass
"""
PATHS = st.sampled_from([*FILES, "in", "in/deep", "out", "new.txt", "new/f.log", "a.txt/g"])
VERBS = st.sampled_from(["move", "move", "edit", "remove"])
SCOPES = st.lists(
    st.sampled_from(["**", "**", "in/**", "out/**", "*.txt", "**/*.log", "new/**", "a.txt"]),
    min_size=1,
    max_size=4,
).map(lambda entries: [f"$WORKDIR/{entry}" for entry in entries])


def snapshot(folder="work"):
    """Every entry, so that a spare file or an empty folder shows too."""
    paths = Path(folder).rglob("*")
    return {str(p.relative_to(folder)): p.is_file() and p.read_text() for p in paths}


def start_again():
    for folder in ("work", "stage", Path.home() / ".local"):
        shutil.rmtree(folder, ignore_errors=True)
    write("work", FILES)


def kept():
    return sorted(tree(StateFolder().path).values())


def staged(steps):
    """The write-back of a tool that took these steps, and the folder as that left it."""
    start_again()
    cwd, stage = os.path.abspath("work"), Path("stage").resolve()
    access = FileAccess(Registry.load("root").tools[0], Bindings(cwd), None)
    (plan := MountPlan(access, Surroundings(()), is_live=False)).add([cwd])
    write_back = WriteBack([StandIns(plan, stage).stage()], cwd, ())
    with contextlib.chdir(f"{stage}{cwd}"):
        exec(f"{ACT}\nact({steps})", {})
    return write_back, snapshot(f"{stage}{cwd}")


def disk_is_full():
    raise OSError(errno.ENOSPC, "No space left on device")


def interrupt():
    raise KeyboardInterrupt


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def apply_with_a_fault(write_back, fault, step):
    """In a process of its own. Returns 0 for success, 1 for a failure, 2 past the last step."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    calls = itertools.count()

    def faulty(real):
        return lambda *a, **k: fault() if next(calls) == step else real(*a, **k)

    os.fsync = lambda _: None  # no power is cut here
    for name in (
        "rename",
        "link",
        "unlink",
        "mkdir",
        "rmdir",
        "write",
        "fsync",
        "chmod",
        "sendfile",
    ):
        setattr(os, name, faulty(getattr(os, name)))
    status = 1
    try:
        write_back.apply(StateFolder())
        status = 0 if next(calls) > step else 2
    finally:
        os._exit(status)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@settings(max_examples=EXAMPLES)
@given(
    steps=st.lists(st.tuples(VERBS, PATHS, PATHS), min_size=1, max_size=4),
    scope=SCOPES,
    fault=st.sampled_from([disk_is_full, interrupt, kill]),
)
@example([("move", "in/deep", "new.txt"), ("move", "a.txt", "in/deep")], ALL["write"], kill)
@example([("remove", "a.txt", ""), ("move", "out/e", "a.txt/g")], ALL["write"], disk_is_full)
def test_a_fault_at_any_step_leaves_all_the_changes_or_none(steps, scope, fault):
    with_contract("", declare={"read": ["$WORKDIR/**"], "write": scope})
    for step in itertools.count():
        write_back, after = staged(steps)
        before = snapshot()
        if write_back.changes().undeclared:
            with pytest.raises(SkillError, match="does not declare"):
                write_back.apply(StateFolder())
            assert snapshot() == before
            return
        status, deadline = apply_with_a_fault(write_back, fault, step), time.monotonic() + 60
        while list(StateFolder().path.glob("*.journal")):  # for the process that settles it
            assert time.monotonic() < deadline
            time.sleep(0.005)
        if fault is disk_is_full or status in (0, 2):
            assert snapshot() == (before if status == 1 else after)
        assert snapshot() in (before, after)
        if status == 2:
            return


@settings(max_examples=EXAMPLES)
@given(
    steps=st.lists(
        st.tuples(VERBS, PATHS, PATHS | st.sampled_from(["/tmp/x", "/dev/shm/x", "../x"])),
        min_size=1,
        max_size=5,
    ),
    scope=SCOPES,
    exit_code=st.sampled_from([0, 0, 0, 1]),
)
@example([("move", "a.txt", "/tmp/x")], ALL["write"], 0)
@example([("edit", "a.txt", ""), ("move", "a.txt", "/var/tmp/x")], ALL["write"], 0)
@example([("move", "in/c.txt", "c.txt"), ("edit", "b.log", "")], ["in/**", "*.txt"], 0)
def test_what_a_tool_leaves_anywhere_arrives_or_nothing_changes(steps, scope, exit_code):
    start_again()
    script = f"""{ACT}\nact({steps})
paths = [*Path().rglob('*'), *map(Path, ['/tmp/x', '/var/tmp/x', '/dev/shm/x', '../x'])]
files = {{f for p in paths for f in (p, *p.rglob('*')) if f.is_file()}}
print(json.dumps(sorted(f.read_text() for f in files))); sys.exit({exit_code})"""
    with_contract(script, declare={"read": ["$WORKDIR/**"], "write": scope})
    before, answer = snapshot(), call()
    if answer.startswith("SKILL_"):
        assert snapshot() == before
    else:
        assert answer.strip().replace('"', "'") == str(sorted([*tree().values(), *kept()]))


def test_what_a_power_cut_left_unfinished_is_undone_by_the_next_call(monkeypatch):
    with_contract("", declare=ALL)
    write_back, _ = staged([("move", "a.txt", "new.txt"), ("edit", "b.log", "")])
    with monkeypatch.context() as patch:
        patch.setattr(transaction, "_settle", lambda _: None)
        append = transaction._append
        patch.setattr(
            transaction, "_append", lambda j, line, **k: line == "complete" or append(j, line, **k)
        )
        write_back.apply(StateFolder())
    write("work", {"b.log": "mine"})
    assert (call(), sorted(tree().values())) == ("", sorted([*FILES.values(), "mine"]))


def test_a_real_disk_that_is_full():
    with_contract("os.rename('a', 'b'); Path('c').write_text('x' * 99_999)", declare=ALL)
    os.mkdir("work")
    script = 'mount -t tmpfs -o size=64k x work && echo A > work/a; "$@"; ls -A work'
    flags = ("--root", "root", "--cwd", "work", "--allow", "filesystem-write")
    ran = process(
        "unshare", "-rm", "sh", "-c", script, "sh", *COMMAND, "run", "tool", *flags, input=""
    )
    if "unshare" in ran.stderr or "mount:" in ran.stderr:
        pytest.skip("this machine lets only bubblewrap make namespaces")
    assert ("c cannot be written: No space left" in ran.stderr, ran.stdout) == (True, "a\n")


@pytest.mark.parametrize(
    ("ending", "expected", "arrives"),
    [
        ("sys.exit(3)", 0, False),
        ("sys.exit(3)", 3, True),
        ("1 / 0", 1, False),
        ("os.kill(os.getpid(), 9)", 0, False),
    ],
)
def test_only_an_exit_code_that_a_case_expects_is_no_failure(ending, expected, arrives):
    def edit(data):
        data["tests"]["cases"][0]["expect"] = {"exit_code": expected}

    write("work", FILES)
    with_contract(f"open('a.txt', 'w'); print('x' * 99_999); {ending}", declare=ALL, edit=edit)
    flags = ("--root", "root", "--cwd", "work", "--allow", "filesystem-write")
    ran = process(*COMMAND, "run", "tool", *flags, "--", "x", input="")
    assert (ran.status, len(ran.stdout)) == (3 if arrives else 1, 100_000)
    assert (tree()["a.txt"] == "") == arrives != ("changes to a.txt were discarded" in ran.stderr)


def test_what_someone_else_changes_or_holds_open_is_not_replaced():
    write("work", FILES)
    with_contract("os.rename('in/c.txt', 'c'); open('a.txt', 'w'); print(); input()", declare=ALL)
    with open("work/a.txt", "a"):
        assert "is using or has changed a.txt" in call({"stdin": "\n"})
    reader, writer = os.pipe()

    def meddle(_):
        write("work", {"a.txt": "mine"})
        os.write(writer, b"\n")

    with (
        executor(allow=["filesystem-write"]) as running,
        pytest.raises(SkillError, match=r"a\.txt"),
    ):
        running.execute("tool", {}, pipe=reader, listeners=(meddle, print))
    assert tree() == FILES | {"a.txt": "mine"}


def test_modes_and_links_arrive_and_a_replaced_file_keeps_its_own():
    write("work", FILES)
    os.chmod("work/a.txt", 0o640)
    script = (
        "open('a.txt', 'w'); os.chmod('b.log', 0o755); os.mkdir('n', 0o700); os.symlink('x', 'l')"
    )
    with_contract(script, declare=ALL)
    assert call() == ""
    modes = [os.stat(f"work/{name}").st_mode & 0o777 for name in ("a.txt", "b.log", "n")]
    assert (modes, os.readlink("work/l")) == ([0o640, 0o755, 0o700], "x")


def test_an_output_in_the_temporary_folder_arrives_or_the_call_fails():
    output = Path(tempfile.gettempdir(), f"output-{os.urandom(8).hex()}")
    with_contract("Path(a[0]).write_text('x')", declare=ALL)
    assert call({"args": [str(output)]}).startswith("SKILL_")
    with_contract("Path(a[0]).write_text('x')", declare={"write": ["$OUTPUT"]})
    assert (call({"args": [str(output)]}), output.read_text()) == ("", "x")
    output.unlink()


def test_what_is_left_in_a_scratch_folder_is_kept_and_named():
    with_contract("Path('/tmp/report').write_text('x'); Path(os.environ['TMPDIR'], 'y').touch()")
    [note] = result().notes
    assert ("/tmp/report" in note, kept()) == (True, ["x"])


def test_a_skill_keeps_its_data_but_cannot_change_its_code():
    script = "with open(Path(__file__).with_name(a[0]), 'a') as file: file.write('#')"
    folder = with_contract(script, declare={"write": ["$SKILL_DIR/**"]})
    code = tree(folder)["tool.py"]
    assert [result({"args": ["db"]}).notes for _ in range(2)] == [(), ()]
    assert "is not there, but in" in result({"args": ["tool.py"]}).notes[0]
    skillpact("hash", folder)
    assert "is not there, but in" in result({"args": ["db"]}).notes[0]
    assert (tree(folder)["db"], tree(folder)["tool.py"]) == ("##", code)


def test_a_folder_that_is_too_large_is_live_and_mixes_with_no_copy(monkeypatch):
    monkeypatch.setattr(mount_plan, "LIVE_ABOVE_FILES", 3)
    write("work", FILES | {"in/.env": "canary", "in/.git/config": "old"})
    with_contract("exec(a[0])", declare={"write": ["in/**", "*.txt"]})

    def run(code):
        return call({"args": [code]})

    assert run("Path('in/new').write_text(open('in/.env').read())") == ""
    assert "Anything in in may have changed" in run("os.remove('in/c.txt'); 1 / 0")
    assert "Read-only" in run("import shutil; shutil.move('in/deep/d.log', 'd.txt')")
    assert "Read-only" in run("open('in/.git/config', 'w')")
    assert "busy" in run("os.rename('in/.git', 'in/other')")
    assert "made in/.git/hooks, which is protected" in run("os.mkdir('in/.git/hooks')")
    assert (tree()["in/new"], tree()["in/deep/d.log"]) == ("", FILES["in/deep/d.log"])
    assert subprocess.getoutput("ls work/in/.git") == "config"
