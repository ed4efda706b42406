"""What ships beside the command: its own skill, the pre-commit hook, the schemas and the codes."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest

from helpers.machine import ROOT, installed, require
from helpers.skills import check, commit, make_skill, process, skillpact, write
from skillpact.rules.catalogue import RULES

OWN_SKILL = ROOT / "skills/skillpact"


def test_our_own_skill_reaches_l2(sandbox, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
    monkeypatch.setenv("SKILLPACT_SANDBOX_KEEP", str(ROOT / "verifier"))  # an editable install
    [skill] = check(OWN_SKILL, "--min-level", "L2")["skills"]
    assert (skill["level"], skill["findings"]) == ("L2-tested", [])


def test_our_own_skill_names_only_commands_and_flags_that_exist():
    text = (OWN_SKILL / "SKILL.md").read_text()
    commands = [
        shlex.split(line) for line in re.findall(r"(?m)(?:^ *|`)skillpact ([a-z][^`\n]*)", text)
    ]
    helps = {name: skillpact(name, "--help") for name, *_ in commands}
    assert len(commands) > 8
    for name, *words in commands:
        assert helps[name].status == 0, name
        assert {word for word in words if word[0] == "-"} <= set(
            re.findall(r"--[\w-]+", helps[name].stdout)
        )
    every_flag = set(re.findall(r"--[\w-]+", "".join(ran.stdout for ran in helps.values())))
    assert set(re.findall(r"`(--[\w-]+)`", text)) <= every_flag


def test_the_hook_works_under_pre_commit():
    wheels = os.environ.get("SKILLPACT_TEST_WHEELS")
    require(wheels, "the wheels that scripts/test fetches")
    shutil.copytree(
        ROOT / "verifier", "hooks/verifier", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, "hooks")
    config = f"repos: [{{repo: {Path('hooks').resolve()}, rev: {commit('hooks')}, hooks: [{{id: skillpact}}]}}]"
    make_skill("project/demo")
    write("project", {".pre-commit-config.yaml": config})
    skillpact("hash", "project/demo")
    commit("project")
    variables = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheels,
        **{n: os.environ[n] for n in ("PATH", "HOME")},
    }
    passed = process(installed("pre-commit"), "run", cwd="project", env=variables)
    assert (passed.status, "Passed" in passed.stdout) == (0, True), passed.stdout
    process("git", "rm", "demo/tool.py", cwd="project")
    failed = process(installed("pre-commit"), "run", cwd="project", env=variables)
    assert (failed.status, "INTEGRITY_MISSING" in failed.stdout) == (1, True)


def test_schemas_are_printed_for_editors():
    contract = make_skill() / "skill.contract.json"
    jsonschema.validate(json.loads(contract.read_text()), skillpact("schema").json)
    names = re.search(r"\{(.*?)\}", skillpact("schema", "--help").stdout)[1].split(",")
    assert {"contract", "policy", "report", "runtime-manifest"} <= set(names)
    for name in names:
        jsonschema.Draft202012Validator.check_schema(skillpact("schema", name).json)


@pytest.mark.parametrize("typed", ["FM_NAME_DIR", "fm-name-dir"])
def test_a_code_is_explained_as_the_docs_explain_it(typed):
    entry = skillpact("explain", typed).json
    row = f"| `{entry['code']}` | {entry['severity']} | {entry['meaning']} | {entry['cure']} |"
    assert row in (ROOT / "docs/codes.md").read_text()
    assert 'Did you mean "SCOPE_WIDENED"?' in skillpact("explain", "SCOPE_WIDEND").stderr
    assert set(RULES) < {each["code"] for each in skillpact("explain").json["codes"]}
