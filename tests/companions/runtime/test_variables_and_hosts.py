"""The variables, interpreter and hosts that a tool gets."""

import os
from pathlib import Path

import pytest

from helpers.machine import BASE_PYTHON, with_loopback_only
from helpers.skills import COMMAND, process, write
from helpers.tools import call, with_contract, with_manifest


@pytest.fixture(autouse=True)
def _work(sandbox):
    Path("work").mkdir()


@pytest.mark.parametrize("capabilities", [[], ["filesystem-read"], ["filesystem-write"]])
def test_a_virtualenv_in_the_working_folder_is_used(monkeypatch, capabilities):
    process(BASE_PYTHON, "-m", "venv", "--without-pip", "work/.venv")
    monkeypatch.setenv("PATH", f"{Path('work/.venv/bin').resolve()}:{os.environ['PATH']}")
    with_manifest("print(json.dumps(sys.prefix))", capabilities=capabilities)
    assert call() == str(Path("work/.venv").resolve())


def test_only_declared_and_passed_variables_arrive(monkeypatch):
    for name in ("DECLARED", "UNDECLARED", "UNPASSED"):
        monkeypatch.setenv(name, f"secret-{name}")
    requirements = {"env": [{"name": "DECLARED", "required": True}, {"name": "UNPASSED"}]}
    with_contract(
        "print([n for n in os.environ if n.endswith(('DECLARED', 'UNPASSED'))]); a and sys.exit(os.environ['DECLARED'])",
        requirements=requirements,
    )
    assert "--pass-env DECLARED" in call()
    assert call(pass_env=("DECLARED", "UNDECLARED")) == "['DECLARED']\n"
    assert "***" in call({"args": ["fail"]}, pass_env=("DECLARED",))
    assert "secret-" not in Path("audit.jsonl").read_text()


@pytest.mark.parametrize(
    ("scope", "flags", "host", "said"),
    [
        (["app.test", "@local"], ["--allow-local"], "app.test", "hello"),
        (["app.test", "@local"], ["--allow-local"], "other.test", "SKILL_POLICY_ERROR"),
        (["app.test", "@local"], [], "app.test", "--allow-local"),
        ([], ["--allow-local"], "app.test", "SKILL_EXECUTION_ERROR"),
    ],
)
def test_only_declared_hosts_are_reached(scope, flags, host, said):
    with_contract(
        "import urllib.request; print(urllib.request.urlopen(a[0]).read())",
        declare={"network": scope},
    )
    write(".", {"hosts": "127.0.0.1 app.test other.test", "log": ""})
    world = with_loopback_only("--hosts", "hosts", "--log", "log")
    options = ("--root", "root", "--allow", "network", *flags, "--", f"http://{host}:8000/")
    ran = process(
        *world, *COMMAND, "run", "tool", *options, env={n: os.environ[n] for n in ("PATH", "HOME")}
    )
    assert said in ran.stdout + ran.stderr
    assert bool(Path("log").read_text()) == (said == "hello")
