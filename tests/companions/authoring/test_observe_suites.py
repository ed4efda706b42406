"""`init --observe` on a skill's own test suite, and with variables that only some examples need."""

import json
import os
import sys
from pathlib import Path

import pytest

from helpers.machine import installed
from helpers.skills import check, skill_md, skillpact, write

pytestmark = pytest.mark.usefixtures("sandbox")

PYTHON_SKILL = {
    "scripts/add.py": "def add(a, b):\n    return a + b\n\nif __name__ == '__main__':\n    print(add(1, 2))\n",
    "tests/conftest.py": "import sys\nsys.path.insert(0, 'scripts')\n",
    "tests/test_add.py": "from add import add\n\ndef test_it(tmp_path):\n    (tmp_path / 'a').write_text(str(add(1, 2)))\n",
}


def observe(files, *commands, options=()):
    write("demo", {"SKILL.md": skill_md(), **files})
    flags = [word for command in commands for word in ("--observe", command)]
    ran = skillpact("init", "demo", "--yes", *flags, *options)
    return json.loads(Path("demo/skill.contract.json").read_text()) if not ran.status else ran.json


@pytest.fixture
def _with_pytest(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.mark.usefixtures("_with_pytest")
def test_a_pytest_suite():
    data = observe(PYTHON_SKILL, "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q demo/tests")
    [case] = data["tests"]["cases"]
    assert (case["run"][2:], case["expect"]) == (["pytest", "-q", "tests"], {"exit_code": 0})
    assert [capability["id"] for capability in data["capabilities"]] == ["tool.add"]
    assert data["permissions"]["exec"]["scope"] == ["python3"]
    assert [package["name"] for package in data["requirements"]["packages"]] == ["pytest"]
    assert check("demo")["level"] == "L2-tested"
    write("demo", {"scripts/add.py": "def add(a, b):\n    open('/tmp/../skillpact/work/x', 'w')"})
    assert check("demo")["level"] == "L1-declared"


def test_a_node_suite():
    installed("node")
    files = {
        "scripts/add.js": "#!/usr/bin/env node\nexports.add = (a, b) => a + b;",
        "test/add.test.js": "require('node:test')('adds', () => require('../scripts/add.js'));",
    }
    data = observe(files, "node --test")
    assert [capability["id"] for capability in data["capabilities"]] == ["tool.add"]
    assert check("demo")["level"] == "L2-tested"


def test_a_suite_that_runs_none_of_the_skill():
    empty = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
    said = observe({"tool.py": "", "test_it.py": empty}, "python3 -m unittest")["error"]
    assert "runs none of the skill's code" in said


def test_only_the_cases_that_need_a_variable_skip_without_it(monkeypatch):
    for name in ("TOKEN", "OTHER"):
        monkeypatch.setenv(name, "correct-horse")
    script = (
        "import os, sys\nif sys.argv[1] == 'fail': os.environ['TOKEN']\n"
        "print('signed in' if sys.argv[1] == 'quiet' and 'TOKEN' in os.environ else 'nobody')"
    )
    commands = [f"python3 tool.py {word}" for word in ("plain", "fail", "quiet")]
    data = observe({"tool.py": script}, *commands, options=("--pass-env", "TOKEN", "OTHER"))
    skips = [case.get("skip_unless_env") for case in data["tests"]["cases"]]
    assert skips == [None, ["TOKEN"], ["TOKEN"]]
    assert [variable["name"] for variable in data["requirements"]["env"]] == ["TOKEN"]
    assert check("demo")["level"] == "L2-tested"
