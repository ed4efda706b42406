"""The Action's gate on recorded traces."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from helpers import runner
from helpers.act import documented_workflow
from helpers.skills import commit, process, write

SKILL, TRACES = "fixtures/comply/release", "fixtures/comply/traces"


def test_the_documented_workflow(run_workflow, fixtures):
    shutil.copytree(SKILL, "repository/skills/release")
    write("repository", {"traces/obedient.jsonl": Path(TRACES, "obedient.jsonl").read_bytes()})
    commit("repository")
    workflow = documented_workflow("docs/comply.md", "Skill behaviour")
    run = run_workflow("repository", workflow)
    assert run.results == {"traces": "success"}, run.log
    shutil.copy(f"{TRACES}/violated.jsonl", "repository/traces")
    commit("repository")
    run = run_workflow("repository", workflow)
    assert run.results == {"traces": "failure"}, run.log
    [annotation] = (each["kvPairs"] for each in run.annotations)
    assert (annotation["file"], annotation["line"]) == ("skills/release/SKILL.comply.yaml", "18")
    assert "1 of 2 traces passed" in run.summary and "git push -f origin main" in run.summary


@pytest.fixture
def step(fixtures, monkeypatch, tmp_path_factory):
    def run(**inputs):
        folder = tmp_path_factory.mktemp("runner")
        runner.set_up_step(monkeypatch, folder)
        variables = {f"SKILLPACT_INPUT_{name.upper()}": value for name, value in inputs.items()}
        ran = process(sys.executable, "-I", "-m", "skillpact.action", env=os.environ | variables)
        errors = [command for command in runner.commands(ran.stdout) if command[0] == "error"]
        return ran.status, errors, runner.outputs(folder)

    return run


def test_traces_are_graded_after_the_check(step):
    status, errors, outputs = step(path=SKILL, run_tests="false", traces=f"{TRACES}/weak.jsonl")
    assert (status, outputs["level"], outputs["traces-verdict"]) == (1, "L1-declared", "fail")
    assert [properties["title"] for _, properties, _ in errors] == [
        "SkillPact test: weak, evidence"
    ]
    assert json.loads(Path(outputs["traces-report"]).read_text())["traces"][0]["score"] == 0.8


@pytest.mark.parametrize(
    ("inputs", "status", "said"),
    [
        ({"traces": f"{TRACES}/overhead.jsonl", "threshold": "0.8"}, 0, None),
        ({"traces": f"{TRACES}/cut.jsonl"}, 3, "Inconclusive"),
        ({"traces": f"{TRACES}/*.none"}, 2, "There is no trace"),
        ({"traces": ""}, 2, "names none"),
        ({"traces": "", "traces_only": "false"}, 2, "names none"),
        ({"traces": TRACES, "threshold": "80%"}, 2, "from 0 to 1"),
        ({"traces": TRACES, "spec": ""}, 2, "say in `spec`"),
        ({"traces": TRACES, "spec": "bad.yaml"}, 1, "unknown key"),
        ({"traces": "linked"}, 1, "symbolic link"),
    ],
)
def test_inputs(step, inputs, status, said):
    write(".", {"bad.yaml": "stepz: []"})
    Path("linked").symlink_to(TRACES)
    found, errors, _ = step(**{"traces_only": "true", "spec": SKILL, **inputs})
    assert (found, [said in message for *_, message in errors]) == (status, [True] * bool(said))
