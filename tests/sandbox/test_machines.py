"""Other machines: other Pythons, users and bubblewraps, and those that lack something."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from helpers.machine import BASE_PYTHON, ORIGINAL_ENVIRONMENT, ROOT, installed, require
from helpers.skills import check, failures, make_skill, process, run_tests, skillpact, write
from skillpact.sandbox import machine

pytestmark = pytest.mark.usefixtures("sandbox")

WHICH_PYTHON = "import sqlite3, ssl, sys; print(sys.prefix)"


@pytest.fixture
def first_on_path(tmp_path_factory, monkeypatch):
    def put(programs):
        folder = tmp_path_factory.mktemp("bin")
        write(folder, programs)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    return put


def assert_tests_use(prefix):
    result = run_tests(WHICH_PYTHON, cases=[{"expect": {"stdout_contains": f"{prefix}\n"}}])
    assert (failures(result), result["effects"]["exec"]["observed"]) == ([], ["python3"])


@pytest.mark.parametrize("how", ["--symlinks", "--copies"])
def test_a_virtualenv_behind_a_link(tmp_path, monkeypatch, how):
    subprocess.run(
        [BASE_PYTHON, "-m", "venv", "--without-pip", how, Path.home() / "venv-1"], check=True
    )
    (Path.home() / "venv").symlink_to("venv-1")
    monkeypatch.setenv("PATH", f"{Path.home()}/venv/bin:{os.environ['PATH']}")
    assert_tests_use(Path.home() / "venv")


def test_a_version_manager_is_asked_once_and_from_a_neutral_folder(monkeypatch):
    root = Path.home() / ".pyenv"
    manager = f'#!/bin/sh\necho "$PWD $*" >> {root}/asked; echo {BASE_PYTHON}'
    write(root, {"bin/pyenv": manager, "shims/python3": "#!/bin/sh\nexit 99"})
    monkeypatch.setenv("PATH", f"{root}/shims:{os.environ['PATH']}")
    assert_tests_use(sys.base_prefix)
    assert (root / "asked").read_text() == "/ which python3\n"


def test_a_runners_tool_cache(tmp_path_factory, monkeypatch):
    prefix = tmp_path_factory.mktemp("hostedtoolcache") / "Python/3.99.0/x64"
    write(
        prefix,
        {
            "bin/python3": '#!/bin/sh\necho "$LD_LIBRARY_PATH"',
            "lib/x.so": "",
            "../x64.complete": "",
        },
    )
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    assert_tests_use(prefix / "lib")


def test_a_python_built_for_old_systems(monkeypatch):
    for name in ("memfd_create", "pidfd_open"):
        monkeypatch.delattr(os, name, raising=False)
    result = run_tests(cases=[{}, {"run": ["sleep", "9"], "timeout_s": 0.2}])
    assert [case["ok"] for case in result["cases"]] == [True, False]


def test_packages_that_pip_put_under_the_home():
    version = process(
        "python3", "-c", "import sys; print('%d.%d' % sys.version_info[:2])"
    ).stdout.strip()
    write(Path.home(), {f".local/lib/python{version}/site-packages/mine.py": ""})
    assert failures(run_tests("import mine")) == []


def levels_of_the_fixtures(command, **options):
    skills = process(
        *command,
        "check",
        "fixtures/skills/todo-scan",
        "fixtures/broken/undeclared-write",
        "--format=json",
        **options,
    ).json["skills"]
    return [(skill["level"], skill["tests"]["effects"]["write"]["undeclared"]) for skill in skills]


RIGHT_LEVELS = [("L1-declared", ["$WORKDIR/history.log"]), ("L2-tested", [])]


def test_the_oldest_bubblewrap(fixtures, first_on_path):
    if not (old := os.environ.get("SKILLPACT_TEST_OLD_BWRAP")):
        pytest.skip("SKILLPACT_TEST_OLD_BWRAP is not set")
    first_on_path({"bwrap": f'#!/bin/sh\nexec {old} "$@"'})
    assert skillpact("doctor").json["versions"]["bubblewrap"] == "0.8.0"
    assert levels_of_the_fixtures([sys.executable, "-m", "skillpact.cli"]) == RIGHT_LEVELS


def test_an_ordinary_user():
    """Root hands the work to `nobody`, with a verifier installed where that user can read it."""
    require(os.path.exists("/usr/bin/python3"), "the system's Python")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        python = "/usr/bin/python3" if os.geteuid() == 0 else BASE_PYTHON
        installation = process(
            python, ROOT / "scripts/install.py", f"{folder}/v", env=ORIGINAL_ENVIRONMENT
        )
        assert installation.status == 0, installation.stderr
        shutil.copytree(ROOT / "fixtures", f"{folder}/fixtures")
        user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        options = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin", "HOME": "/root"}, **user}
        assert levels_of_the_fixtures([f"{folder}/v/bin/skillpact"], **options) == RIGHT_LEVELS
        locked = "import os; os.makedirs('a/b'); open('a/b/c', 'w'); os.chmod('a/b', 0); os.chmod('a', 0)"
        cases = [{"expect": {"files": [{"path": "a/b/c"}]}}, {"run": ["true"], "network": True}]
        make_skill(
            f"{folder}/demo",
            locked,
            cases=cases,
            declare={"write": ["$OUTPUT"], "network": ["a.invalid"]},
        )
        assert process(f"{folder}/v/bin/skillpact", "test", "demo", **options).json["passed"] == 2
        write(folder, {"refusing/unshare": "#!/bin/sh\nexit 1"})
        options["env"] = {"PATH": f"{folder}/refusing:/usr/bin:/bin", "HOME": "/root"}
        assert levels_of_the_fixtures([f"{folder}/v/bin/skillpact"], **options) == RIGHT_LEVELS
        assert process(f"{folder}/v/bin/skillpact", "test", "demo", **options).json["passed"] == 2


def test_a_machine_that_refuses_unshare_still_audits(first_on_path):
    first_on_path({"unshare": "#!/bin/sh\necho 'unshare: Operation not permitted' >&2; exit 1"})
    assert run_tests("import os; os.system('id')")["cases"][0]["exec_undeclared"] == ["id"]


@pytest.mark.parametrize(
    ("bwrap", "settings", "kind", "words"),
    [
        ("echo bubblewrap 0.6.1", {}, "bubblewrap", "too old"),
        (
            "echo 'bwrap: setting up uid map: Permission denied' >&2",
            {"kernel/apparmor_restrict_unprivileged_userns": "1"},
            "apparmor",
            "apparmor_parser",
        ),
        (
            "echo 'bwrap: No space left' >&2",
            {"user/max_user_namespaces": "0"},
            "namespaces",
            "sysctl",
        ),
        ("echo 'bwrap: No permissions' >&2", {}, "unknown", "seccomp=unconfined"),
    ],
)
def test_without_a_sandbox_no_skill_code_runs(
    tmp_path, first_on_path, monkeypatch, bwrap, settings, kind, words
):
    first_on_path({"bwrap": f"#!/bin/sh\n{bwrap}; exit 1"})
    monkeypatch.setattr(machine, "_setting", settings.get)
    monkeypatch.setattr(machine, "_CONTAINER_MARKS", ())
    make_skill(script=f"open('{tmp_path}/canary', 'w')")
    doctor = skillpact("doctor")
    assert (doctor.status, doctor.json["level"], doctor.json["obstacle"]["kind"]) == (
        3,
        "L1-declared",
        kind,
    )
    checked = skillpact("check")
    assert (checked.status, "L1-declared" in checked.stdout, words in checked.stdout) == (
        3,
        True,
        True,
    )
    assert skillpact("check", "--min-level", "L1").status == 0
    assert not Path("canary").exists()


def test_another_platform_stops_at_l1(monkeypatch):
    make_skill()
    monkeypatch.setattr(
        "skillpact.sandbox.machine_problems.sys", type("sys", (), {"platform": "darwin"})
    )
    [skill] = check()["skills"]
    assert (skill["ok"], skill["level"]) == (False, "L1-declared")
    assert "needs Linux" in skill["tests"]["error"]


def test_without_the_tracer_there_is_no_l2_unless_the_audit_is_off(first_on_path):
    first_on_path({"strace": "#!/bin/sh\necho 'strace: PTRACE_TRACEME: not permitted' >&2; exit 1"})
    make_skill()
    [skill] = check()["skills"]
    assert (skill["ok"], skill["level"], skill["tests"]["passed"]) == (True, "L1-declared", 1)
    assert "the audit did not run" in skill["next_step"]
    assert [finding["code"] for finding in skill["findings"]] == ["X_AUDIT_MISSING"]
    assert check("--audit", "off")["level"] == "L2-tested"


@pytest.mark.parametrize(
    "damage",
    ["head -c 0", "sed /exited/d", "sed 's/^\\([0-9]* *\\)openat(AT_FDCWD<.skill/\\1garbage/'"],
)
def test_a_broken_trace_is_not_read_as_nothing_happened(first_on_path, damage):
    """The probe's own trace is left whole, so only the case's is broken."""
    tracer = f"""#!/bin/bash
        [[ "$*" = *tool.py* ]] || exec {installed("strace")} "$@"
        for word; do [ "$last" = -o ] && target=$word word=$word.whole; words+=("$word"); last=$word; done
        {installed("strace")} "${{words[@]}}"
        {damage} < "$target.whole" > "$target"
    """
    first_on_path({"strace": tracer})
    make_skill()
    [skill] = check()["skills"]
    assert (skill["ok"], skill["level"]) == (False, "L1-declared")
    assert failures(skill["tests"])[0].startswith("the audit did not run")


def test_a_pull_request_cannot_plant_its_own_bubblewrap(tmp_path, monkeypatch):
    write("node_modules/.bin", {"bwrap": f"#!/bin/sh\ntouch {tmp_path}/canary"})
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv(
        "PATH", f"{tmp_path}/node_modules/.bin:node_modules/.bin:{os.environ['PATH']}"
    )
    assert run_tests()["ok"]
    assert not Path("canary").exists()
