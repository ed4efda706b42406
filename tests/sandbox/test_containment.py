"""The guards, tried with canaries that each test sets up."""

import os
import secrets
import signal
import socket
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from helpers.machine import processes_with
from helpers.skills import (
    COMMAND,
    check,
    failures,
    hash_and_sign,
    make_skill,
    run_tests,
    shell,
    skillpact,
    write,
)
from skillpact.sandbox import limits, seccomp

pytestmark = pytest.mark.usefixtures("sandbox")

ANYTHING = {"read": "any", "exec": "any", "network": "any"}


def passes(*scripts, **shape):
    result = run_tests(
        cases=[{"run": shell(script)} for script in scripts], declare=ANYTHING, **shape
    )
    assert [
        (s, c["stderr_tail"]) for s, c in zip(scripts, result["cases"], strict=True) if not c["ok"]
    ] == []


def test_nothing_of_the_caller_is_in_sight(tmp_path, monkeypatch):
    home = Path.home()
    monkeypatch.setenv("TOKEN", "canary-value")
    write(home, {"secret": "x", "bin/hello": "#!/bin/sh\necho hi", "bin/other": "#!/bin/sh"})
    write(home, {".local/bin/mine": "#!/bin/sh", ".local/lib/x": "", ".local/share/keyring": "x"})
    write(
        home,
        {"sdk/bin/sdk": "#!/bin/sh", "sdk/lib/needed": "", "sdk/etc/rc": "x", "sdk/token": "x"},
    )
    write(".", {"sibling/secret": "x", "bin/own": "#!/bin/sh", "lib/secret": "x"})
    folders = (home / "bin", home / ".local/bin", home / "sdk/bin", tmp_path / "bin")
    monkeypatch.setenv("PATH", ":".join([*map(str, folders), os.environ["PATH"]]))
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    hidden = [
        home / name for name in ("secret", "bin/other", ".local/share", "sdk/etc", "sdk/token")
    ]
    hidden += [tmp_path / name for name in ("sibling", "lib", "demo")]
    hidden += [
        "$SKILL_DIR/.git",
        "$SKILL_DIR/link",
        "/etc/shadow",
        "/etc/ssh",
        "/sys/kernel",
        "/var/log",
    ]
    Path("demo").mkdir()
    Path("demo/link").symlink_to(home / "secret")
    passes(
        f"hello && mine && sdk && own && test -e {home}/sdk/lib/needed",
        *(f"test ! -e {path}" for path in hidden),
        "! grep -qs canary /proc/[0-9]*/environ",
        'test "$(ls /proc/self/fd | xargs)" = "0 1 2 3"',
        files={".git/config": "x"},
        requirements={"binaries": [{"name": str(home / "bin/../secret"), "optional": True}]},
    )


def test_nothing_that_a_contract_names_runs_or_is_removed_outside(tmp_path):
    write(".", {"kept": "x"})
    touch = shell(f"touch {tmp_path}/canary")
    probes = {"binaries": [{"name": "sh", "check": touch, "features_check": {"kind": touch}}]}
    loader = {"env": {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{tmp_path}/canary"}}
    link = {"run": ["ln", "-s", f"{tmp_path}/kept", "out"], "expect": {"files": [{"path": "out"}]}}
    smuggled = {"env": {"A": f"b\0--bind\0{tmp_path}\0/tmp"}, "run": shell("touch /tmp/canary")}
    exact = {"x": {"runtime": {"idempotency": "bit_exact"}}}
    result = run_tests(requirements=probes, cases=[loader, link, smuggled], capability=exact)
    assert [case["ok"] for case in result["cases"]][1:] == [False, False]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["demo", "kept"]


def test_a_host_port_is_out_of_reach_and_no_schema_is_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        schema = {"$ref": f"http://127.0.0.1:{port}/schema.json"}
        cases = [{}, {"run": ["echo", "{}"], "expect": {"stdout_json_schema": schema}}]
        result = run_tests(
            f"import socket; socket.create_connection(('127.0.0.1', {port}))", cases=cases
        )
        assert "ConnectionRefusedError" in result["cases"][0]["stderr_tail"]
        assert not result["cases"][1]["ok"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_declared_write_to_the_skill_lands_in_a_copy_and_bars_l3():
    cases = [
        {"run": shell("echo new > $SKILL_DIR/state")},
        {"run": shell("grep -q new $SKILL_DIR/state")},
    ]
    key = hash_and_sign(
        make_skill(files={"state": "old"}, declare={"write": ["$SKILL_DIR/state"]}, cases=cases)
    )
    [skill] = check("--trusted-key", key)["skills"]
    assert (skill["level"], Path("demo/state").read_text()) == ("L2-tested", "old")
    assert "changed the signed state" in skill["next_step"]


def test_setup_may_not_change_the_skill_beyond_its_scope():
    result = run_tests(
        setup=["echo >> $SKILL_DIR/tool.py"], declare={"write": ["$SKILL_DIR/state"]}
    )
    assert "$SKILL_DIR/tool.py" in result["error"]


def test_what_runs_is_what_was_hashed(monkeypatch):
    from skillpact.testing import suite

    key = hash_and_sign(make_skill())
    run_suite = suite.run_suite

    def after_a_change(*arguments):
        write("demo", {"tool.py": "raise SystemExit(1)"})
        return run_suite(*arguments)

    monkeypatch.setattr(suite, "run_suite", after_a_change)
    assert check("--trusted-key", key)["level"] == "L3-signed"


def test_the_ways_round_the_tracer_are_closed():
    processor = os.uname().machine
    numbers = {refusal.name: getattr(refusal, processor) for refusal in seccomp._REFUSALS}
    script = f"""
        import ctypes, errno, os
        libc = ctypes.CDLL(None, use_errno=True)
        def error(name, *arguments):
            assert libc.syscall({numbers}[name], *arguments) == -1
            return errno.errorcode[ctypes.get_errno()]
        assert error("io_uring_setup", 1, ctypes.create_string_buffer(120)) == "ENOSYS"
        assert error("clone(CLONE_UNTRACED)", 0x800011, 0, 0, 0, 0) == "EPERM"
        assert error("clone3", 0, 0) == "ENOSYS"
        assert error("seccomp(NEW_LISTENER)", 1, 8, 0) == "EINVAL"
        assert libc.unshare(0x10000000) == -1, "a nested user namespace"
        assert libc.prctl(4, 0, 0, 0, 0) == 0 and libc.prctl(3, 0, 0, 0, 0) == 1, "still dumpable"
        assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
        assert os.statvfs("/proc/sys").f_flag & os.ST_RDONLY
        os.openpty()
    """
    result = run_tests(script)
    assert (failures(result), result["cases"][0]["stderr_tail"]) == ([], "")


def test_the_hosts_devices_cannot_be_changed():
    passes("! chmod 666 /dev/null")  # the mode that it has anyway


@pytest.mark.parametrize(
    ("script", "limit", "words"),
    [
        ("yes", {"output_bytes": 2**20}, "printed over 1 MiB"),
        ("for n in $(seq 40); do sleep 9 & done; wait", {"tasks": 20}, "over 20 processes"),
        ("head -c 60M /dev/zero > big; sleep 9", {"disk_bytes": 2**24}, "wrote over 16 MiB"),
        ("exec > big; rm big; head -c 60M /dev/zero; sleep 9", {"disk_bytes": 2**24}, "wrote over"),
        ("seq 3000 | xargs touch; sleep 9", {"files": 1000}, "over 1,000 files"),
        ("sleep 9", {"share_of_memory": 0}, "memory"),
        ("head -c 2M /dev/zero > /tmp/big", {"scratch_bytes": 2**20}, "exit code"),
    ],
)
def test_limits(monkeypatch, script, limit, words):
    monkeypatch.setattr("skillpact.sandbox.supervisor.Limits", partial(limits.Limits, **limit))
    result = run_tests(
        cases=[{"run": shell(script)}], declare={"exec": "any", "write": ["$OUTPUT"]}
    )
    assert words in failures(result)[0]


def test_a_work_folder_made_to_resist_is_reported_and_removed(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    Path("scratch").mkdir()
    script = "import os\nfor _ in range(60): os.mkdir('d' * 99); os.chdir('d' * 99)"
    cases = [{"run": shell("mkdir -p locked/in && chmod 0 locked/in locked")}, {}]
    result = run_tests(script, cases=cases, declare={"write": ["$WORKDIR/**"], "exec": "any"})
    assert [case["ok"] for case in result["cases"]] == [True, False]
    assert list(Path("scratch").iterdir()) == []


def sleeper():
    return f"{secrets.randbelow(10**9)}.5"


@pytest.mark.parametrize("audit", ["fail", "off"])
@pytest.mark.parametrize("ending", ["exit 0", "wait"])
def test_the_whole_tree_ends_with_the_case(audit, ending):
    seconds = sleeper()
    case = {"run": shell(f"setsid sleep {seconds} & sleep .1; {ending}"), "timeout_s": 2}
    result = run_tests("", "--audit", audit, cases=[case], declare=ANYTHING)
    assert result["ok"] == (ending == "exit 0")
    assert processes_with(seconds) == []


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_no_folder(tmp_path, interruption):
    seconds = sleeper()
    for name in ("a", "b", "c"):
        make_skill(name, cases=[{"run": ["sleep", seconds]}] * 3)
    Path("scratch").mkdir()
    verifier = subprocess.Popen(
        [*COMMAND, "check", "--jobs=2"],
        env={**os.environ, "TMPDIR": str(tmp_path / "scratch")},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    )
    wait_until(lambda: len(processes_with(f"sleep\0{seconds}")) > 6)
    verifier.send_signal(interruption)
    said = verifier.communicate(timeout=30)[1]
    if interruption == signal.SIGKILL:
        wait_until(lambda: not any(Path("scratch").iterdir()) and not processes_with(seconds))
    else:
        assert (verifier.returncode, said) == (130, b"skillpact: interrupted\n")
        assert (processes_with(seconds), list(Path("scratch").iterdir())) == ([], [])


def test_no_sandbox_is_the_users_choice_and_never_gives_l2(tmp_path):
    script = "import os; assert os.path.samefile('.', os.environ['WORKDIR']); open('out', 'w')"
    make_skill(script=script, cases=[{"expect": {"files": [{"path": "$WORKDIR/out"}]}}])
    result = skillpact("conformance", "demo", "--no-net-sandbox").json
    assert (result["ok"], result["level"], result["tests"]["sandbox"]) == (
        True,
        "L1-declared",
        "none",
    )
