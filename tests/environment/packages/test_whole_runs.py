"""`--install` in the commands and the Action."""

import json
import os
import sys
import tarfile
from pathlib import Path

import pytest

from helpers import runner
from helpers.skills import COMMAND, check, make_skill, process, skill_md, skillpact, write
from skillpact.action.event import Event
from skillpact.action.inputs import ActionInputs
from skillpact.action.step import request_for
from skillpact.analysis.installers import packages_named

GREET = {"packages": [{"ecosystem": "pypi", "name": "greet"}]}


@pytest.mark.parametrize(
    ("header", "command"),
    [("", "python3 a.py"), ('# /// script\n# dependencies = ["greet"]\n# ///\n', "uv run a.py")],
)
def test_init_installs_what_a_script_imports_and_declares_no_network(index, header, command):
    index.wheel("greet")
    write("demo", {"SKILL.md": skill_md(), "a.py": f"{header}import greet; greet.main()"})
    assert skillpact("init", "demo", "--yes", "--install", "--observe", command).status == 0
    contract = json.loads(Path("demo/skill.contract.json").read_text())
    assert contract["permissions"]["network"] == {"level": "none"}
    assert contract["requirements"]["packages"] == GREET["packages"]
    assert "Tested with greet==1.0." in skillpact("check", "--install", "--min-level=L2").stdout


def make_uv_skill(index):
    index.wheel("greet")
    script = '# /// script\n# dependencies = ["greet"]\n# ///\nimport greet; greet.main()'
    command = ["uv", "run", "$SKILL_DIR/tool.py"]
    shape = {"capability": {"entry": {"cli": command}}, "cases": [{"run": command}]}
    needs = {"runtimes": [{"name": "uv"}]}
    make_skill("demo", script, declare={"exec": ["uv", "python3"]}, requirements=needs, **shape)


@pytest.mark.parametrize(
    "command", [("exec", "--", "uv", "run", "demo/tool.py"), ("run", "demo/tool", "--", "a")]
)
def test_a_tool_gets_its_packages_and_uvs_cache_is_not_kept(index, command):
    make_uv_skill(index)
    ran = process(*COMMAND, command[0], "--install", "--allow=process", *command[1:], input="")
    assert (ran.status, ran.stdout, ran.stderr) == (0, "greet 1.0\n", "")


def test_a_release_is_tested_with_packages_that_it_does_not_hold(index):
    make_uv_skill(index)
    assert skillpact("release", "demo", "--install", "--output=dist").status == 0
    with tarfile.open("dist/demo.tar.gz") as archive:
        assert archive.getnames() == ["demo/SKILL.md", "demo/skill.contract.json", "demo/tool.py"]


def test_the_action_installs_unless_it_is_told_not_to(index, monkeypatch, tmp_path_factory):
    index.wheel("greet")
    make_skill(script="import greet", requirements=GREET)
    runner.set_up_step(monkeypatch, tmp_path_factory.mktemp("runner"))
    for value, status in (("false", 1), ("", 0)):
        variables = os.environ | {"SKILLPACT_INPUT_INSTALL": value}
        assert process(sys.executable, "-m", "skillpact.action", env=variables).status == status


@pytest.mark.parametrize("source", ["acme/skills", "stranger/skills"])
def test_only_a_fork_is_kept_from_the_private_indexes(source):
    head, base = ({"repo": {"full_name": name}} for name in (source, "acme/skills"))
    event = Event("pull_request", {"pull_request": {"head": head, "base": base}})
    options = request_for(ActionInputs({}), event).tests.environment
    assert options.public_indexes_only == (source != "acme/skills")


def test_missing_programs_come_as_one_list(sandbox):
    for name, programs in (("a", ["absent-b", "absent-a"]), ("b", ["absent-b"])):
        make_skill(name, requirements={"binaries": [{"name": each} for each in programs]})
    assert check()["notes"] == [
        "The tests need programs that are not on PATH: absent-a and absent-b."
    ]


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("uv run --with a tool.py --from 2020", ["a"]),
        ("uvx --from a b --with c", ["a"]),
        ("npx -y a -p b", ["a"]),
    ],
)
def test_the_options_of_what_is_run_name_no_package(command, names):
    program, *words = command.split()
    assert [each.name for each in packages_named(program, words)] == names
