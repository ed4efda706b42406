"""The protocol of one call, on each engine."""

import io
import json
import os
import pty
import shutil
import subprocess
import sys
import threading
import uuid
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import pytest

from helpers.machine import installed, processes_with
from helpers.skills import COMMAND, edit_contract, process, skillpact, write
from helpers.tools import call, executor, log, tree, with_contract, with_manifest
from skillpact.api import SkillError

pytestmark = pytest.mark.usefixtures("sandbox")


def run(*arguments, stdin="{}", **options):
    return process(*COMMAND, "run", *arguments, input=stdin, **options)


def test_python_and_node(fixtures):
    root = ("--root", fixtures / "tools")
    assert run("count_words", *root, stdin='\ufeff{"text": "a b é"}\r\n') == (
        0,
        '{"words":3}\n',
        "",
    )
    refused = run("save_note", *root, stdin='{"text": "x"}')
    assert (refused.status, refused.stdout, refused.stderr[:19]) == (1, "", "SKILL_POLICY_ERROR:")
    assert (
        run("save_note", *root, "--allow", "filesystem-write", stdin='{"text": "x"}').stdout
        == '"saved"\n'
    )
    assert Path("notes.txt").read_text() == "x\n"


def echo_module():
    """A WASI program that copies stdin to stdout."""

    def section(number, *items):
        body = bytes([len(items)]) + b"".join(items)
        return bytes([number, len(body)]) + body

    def name(text):
        return bytes([len(text)]) + text.encode()

    def constants(*values):
        return b"".join(b"\x41" + bytes([value]) for value in values)

    store = b"\x36\x02\x00"  # one buffer of 63 bytes at 16, whose length the read overwrites
    code = b"\x00" + constants(0, 16) + store + constants(4, 63) + store
    code += constants(0, 0, 1, 4) + b"\x10\x00\x1a" + constants(1, 0, 1, 8) + b"\x10\x01\x1a\x0b"
    return b"\0asm\x01\0\0\0" + b"".join(
        [
            section(1, b"\x60\x04\x7f\x7f\x7f\x7f\x01\x7f", b"\x60\x00\x00"),
            section(
                2,
                *(
                    name("wasi_snapshot_preview1") + name(f) + b"\0\0"
                    for f in ("fd_read", "fd_write")
                ),
            ),
            section(3, b"\x01"),
            section(5, b"\x00\x01"),
            section(7, name("memory") + b"\x02\x00", name("_start") + b"\x00\x02"),
            section(10, bytes([len(code)]) + code),
        ]
    )


def test_wasmtime(monkeypatch, tmp_path_factory):
    with_manifest(engine="wasmtime", path="echo.wasm", files={"echo.wasm": echo_module()})
    assert call().startswith("SKILL_ENGINE_UNAVAILABLE")
    assert skillpact("doctor", "--root", "root").json == [
        {"engine": "wasmtime", "command": "wasmtime", "available": False, "error": "not on PATH"}
    ]
    folder = tmp_path_factory.mktemp("engines")  # the package holds it without the right to run
    Path(shutil.copy(files("wasmtime_cli") / "wasmtime", folder)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folder}")
    assert skillpact("doctor", "--root", "root").json[0]["version"][0].isdigit()
    assert call({"a": [1, "é"]}) == {"a": [1, "é"]}


def test_python_uv_runs_offline_after_prepare(monkeypatch):
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("greeting.py", "TEXT = 'hello'")
        archive.writestr(
            "greeting-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        )
        archive.writestr(
            "greeting-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        archive.writestr("greeting-1.0.dist-info/RECORD", "")
    write("index", {"greeting/greeting-1.0-py3-none-any.whl": wheel.getvalue()})
    script = (
        '# /// script\r\n# dependencies = ["greeting==1.0"]\r\n# ///\r\nimport greeting, os\r\n'
    )
    script += "print(f'[\"{greeting.TEXT}\", {int(os.access(greeting.__file__, os.W_OK))}]')\r\n"
    with_manifest(engine="python-uv", path="uses.py", files={"uses.py": script})
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(installed('uv')).parent}")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert "Run `skillpact prepare`" in call()
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="index")
    ) as index:
        threading.Thread(target=index.serve_forever, daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{index.server_port}")
        assert skillpact("prepare", "--root", "root", "--allow-local").json == {
            "prepared": True,
            "tools": 1,
        }
        assert call() == ["hello", 0]
        write("root/skills/demo", {"uses.py": script.replace("1.0", "2.0")})
        assert (
            "SKILL_PREPARE_FAILED" in skillpact("prepare", "--root", "root", "--allow-local").stderr
        )
        index.shutdown()
    write("root/skills/demo", {"uses.py": script})
    assert call() == ["hello", 0]


@pytest.mark.parametrize(
    ("script", "shape", "code"),
    [
        (
            "sys.exit('no luck')",
            {},
            "SKILL_EXECUTION_ERROR: tool ended with the exit code 1: no luck",
        ),
        ("os.kill(os.getpid(), 9)", {}, "SKILL_EXECUTION_ERROR"),
        ("print(1, end='')", {}, "SKILL_OUTPUT_INVALID"),
        ("print(1); print(2)", {}, "SKILL_OUTPUT_INVALID"),
        ("print('NaN')", {}, "SKILL_OUTPUT_INVALID"),
        ("print('1e999')", {}, "SKILL_OUTPUT_INVALID"),
        ("print('[' * 9999 + ']' * 9999)", {}, "SKILL_OUTPUT_INVALID"),
        (r"""os.write(1, b'"\xff"\n')""", {}, "SKILL_OUTPUT_INVALID"),
        ("print('true')", {"outputSchema": {"type": "integer"}}, "SKILL_OUTPUT_INVALID"),
        ("print(12345)", {"limits": {"maxOutputBytes": 5}}, "SKILL_OUTPUT_LIMIT"),
        ("while True: print('x' * 999)", {}, "SKILL_OUTPUT_LIMIT"),
        ("print(1)", {"limits": {"maxInputBytes": 1}}, "SKILL_VALIDATION_ERROR"),
        ("time.sleep(600)", {"limits": {"timeoutMs": 100}}, "SKILL_TIMEOUT"),
    ],
)
def test_each_failure_has_its_code(script, shape, code):
    with_manifest(script, **shape)
    assert call().startswith(code)
    assert log()[0]["code"] == code.partition(":")[0]


def test_the_limits_themselves_are_within_the_limits():
    with_manifest("print(1234)", limits={"maxOutputBytes": 5, "maxInputBytes": 3})
    assert call() == 1234


@pytest.mark.parametrize(
    ("name", "stdin"),
    [("tool", ""), ("tool", "{"), ("tool", '{"b": 1}'), ("tool", '{"a": NaN}'), ("tol", "{}")],
)
def test_bad_input_is_refused_and_logged(name, stdin):
    with_manifest()
    ran = run(name, "--root", "root", "--audit-log", "audit.jsonl", stdin=stdin)
    assert (ran.status, ran.stdout, ran.stderr[:23]) == (1, "", "SKILL_VALIDATION_ERROR:")
    assert [(each["tool"], each["outcome"]) for each in log()] == [(name, "refused")]


@pytest.mark.parametrize("how", ["timeout", "cancel", "exit"])
def test_the_whole_process_tree_ends(how):
    marker = uuid.uuid4().hex
    script = f"""
        import subprocess
        subprocess.Popen(['sh', '-c', 'trap "" TERM; sleep 600; : {marker}'], start_new_session=True)
        print(file=sys.stderr, flush=True)
        print(1) if a == 'exit' else time.sleep(600)
    """
    with_manifest(
        script,
        capabilities=["process"],
        limits={"timeoutMs": 1000 if how == "timeout" else 600_000},
    )
    cancel = threading.Event()
    listeners = (print, lambda _: cancel.set()) if how == "cancel" else None
    with executor(allow=["process"]) as running:
        try:
            running.execute("tool", {"a": how}, cancel=cancel, listeners=listeners)
        except SkillError as error:
            assert error.code == {"timeout": "SKILL_TIMEOUT", "cancel": "SKILL_CANCELLED"}[how]
        assert processes_with(marker) == []
    assert log()[0]["outcome"] == {"timeout": "failed", "cancel": "cancelled", "exit": "ok"}[how]


def test_a_contracts_command_runs_on_the_callers_files(fixtures):
    write(".", {"elsewhere/in.json": '{"b":1,"a":2}', "work/x": ""})
    options = ("--root", fixtures / "skills", "--cwd", "work", "--allow", "filesystem-write")
    ran = run(
        "json-tidy/tidy", *options, "--input", "elsewhere/in.json", "--output", "elsewhere/out.json"
    )
    assert (ran.status, ran.stderr, list(json.loads(tree("elsewhere")["out.json"]))) == (
        0,
        "",
        ["a", "b"],
    )
    with_contract("print(a, sys.stdin.read())")
    assert run("tool", "--root", "root", "--", "--root", "-x").stdout == "['--root', '-x'] {}\n"
    assert (
        process("sh", "-c", '"$@" <&-', "sh", *COMMAND, "run", "tool", "--root", "root").stdout
        == "[] \n"
    )
    assert call({"args": ["\0"]}).startswith("SKILL_VALIDATION_ERROR")
    assert (
        run("demo_tool", "--root", "root", stdin='{"args": ["x"], "stdin": "y"}').json
        == "['x'] y\n"
    )


def test_the_verified_bytes_run_and_a_changed_file_is_refused():
    folder = with_contract("print('first')")
    skillpact("hash", folder)
    with executor() as running:
        assert running.execute("tool", {}).value == "first\n"
        script = folder / "tool.py"
        before = script.stat()
        script.write_text(script.read_text().replace("first", "other"))
        os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(SkillError, match="INTEGRITY_MISMATCH"):
            running.execute("tool", {})
        skillpact("hash", folder)
        assert running.execute("tool", {}).value == "other\n"
        edit_contract(lambda data: data.pop("integrity"), folder)
        with pytest.raises(SkillError, match="has changed since it was loaded"):
            running.execute("tool", {})
    first, refused, other, _ = log()
    assert (first["digest"] != other["digest"], refused["outcome"]) == (True, "refused")


def test_the_digest_is_that_of_the_files():
    with_manifest()
    call()
    listed = process(
        "sh", "-c", "sha256sum skill-runtime.json tool.py | sha256sum", cwd="root/skills/demo"
    )
    assert log()[0]["digest"] == f"sha256:{listed.stdout.split()[0]}"


def test_unmet_requirements_stop_a_call():
    with_contract("print(1)", requirements={"runtimes": [{"name": "python3", "version": ">=99"}]})
    assert "needs >=99" in call()


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"n\n", 1)])
def test_a_terminal_is_asked_though_stdin_holds_the_input(answer, status):
    with_manifest(capabilities=["process"])
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = subprocess.run(
        [*COMMAND, "run", "tool", "--root", "root"], input=b"{}", stderr=terminal, check=False
    )
    assert (done.returncode, b"[y/N]" in os.read(keyboard, 999)) == (status, True)


def test_the_log_survives_concurrent_writers_and_a_torn_line():
    write(".", {"audit.jsonl": '{"torn'})
    code = "from skillpact.api import *\nwith Executor(Registry([]), Settings(audit_log='audit.jsonl')) as e:\n"
    code += " for n in range(300):\n  try: e.execute('x' * 90, {})\n  except SkillError: pass"
    writers = [
        threading.Thread(target=process, args=(sys.executable, "-c", code)) for _ in range(4)
    ]
    for each in writers:
        each.start()
    for each in writers:
        each.join()
    torn, *lines = Path("audit.jsonl").read_text().splitlines()
    assert (torn, [json.loads(line)["outcome"] for line in lines]) == ('{"torn', ["refused"] * 1200)


def test_nothing_runs_that_cannot_be_logged():
    with_manifest("Path('x').touch(); print(1)", capabilities=["filesystem-write"])
    assert ("cannot be written" in call(audit_log="root"), tree()) == (True, {})
    call(audit_log=None)
    assert (
        Path.home() / ".local/state/skillpact-verifier/audit.jsonl"
    ).stat().st_mode & 0o777 == 0o600
