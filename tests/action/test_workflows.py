import os
import re
import shutil
import zipfile
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from helpers.act import PLACEHOLDER, PUBLISHED, documented_workflow
from helpers.machine import ROOT, installed
from helpers.skills import commit, make_skill, process, write


def test_the_self_test(run_workflow, published):
    run = run_workflow(published, (ROOT / ".github/workflows/self-test.yml").read_text())
    assert run.results == {"passes": "success", "fails": "success"}, run.log


def repack(name, folder):
    """act has no network, so the installed build backend becomes wheels again."""
    installed_ = distribution(name)
    stem = f"{installed_.name.replace('-', '_')}-{installed_.version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for file in installed_.files:
            if file.parts[0] != ".." and file.suffix != ".pyc":
                wheel.write(file.locate(), file)
    for needed in map(Requirement, installed_.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            repack(needed.name, folder)


def test_our_own_skill_reaches_l2_with_the_installed_command(run_workflow, published, tmp_path):
    repack("hatchling", tmp_path)
    workflow = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_text())
    workflow = {"on": "pull_request", "jobs": {"own-skill": workflow["jobs"]["own-skill"]}}
    links = {"PIP_FIND_LINKS": f"{tmp_path} {os.environ.get('SKILLPACT_TEST_WHEELS')}"}
    run = run_workflow(published, yaml.safe_dump(workflow), variables=links)
    assert run.results == {"own-skill": "success"}, run.log
    assert "skillpact passes at level L2-tested" in run.summary


def test_the_readmes_workflow_on_a_skill_at_the_root_of_another_repository(run_workflow):
    """act names the workspace `hostexecutor`, as GitHub names it after the repository."""
    skill = make_skill("hostexecutor", "open('notes.txt', 'w')", files={".github/CODEOWNERS": ""})
    sides = {"base": {"sha": commit(skill)}, "head": {"sha": "c" * 40}}
    run_workflow = partial(run_workflow, payload={"pull_request": sides})
    workflow = documented_workflow("README.md", "Skills")
    run = run_workflow(skill, workflow)
    assert run.results == {"check": "failure"}, run.log
    assert [each["kvPairs"]["file"] for each in run.annotations] == ["tool.py"]
    assert "$WORKDIR/notes.txt" in run.summary
    write(skill, {"tool.py": ""})
    probe = "      - run: 'test -z \"$(git status --porcelain --ignored)\" && [[ $PATH != *skillpact-verifier* ]]'\n"
    commit(skill)
    run = run_workflow(skill, workflow + probe)
    assert run.results == {"check": "success"}, run.log


def test_the_documented_shards_and_their_merge(run_workflow, fixtures):
    shutil.copytree(fixtures / "skills", "repository/skills")
    commit("repository")
    run = run_workflow(
        "repository", documented_workflow("docs/repositories.md", "Skills in shards")
    )
    assert (len(run.results), set(run.results.values())) == (4, {"success"}), run.log
    assert "all 4 skills pass" in run.summary


def shown_workflows():
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    blocks = [
        b for page in pages for b in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    own = [path.read_text() for path in sorted((ROOT / ".github/workflows").glob("*.yml"))]
    return [
        text.replace(PLACEHOLDER, PUBLISHED) for text in (*blocks, *own) if text.startswith("name:")
    ]


@pytest.mark.parametrize("text", shown_workflows(), ids=lambda text: text.partition("\n")[0])
def test_every_workflow_is_pinned_and_asks_for_little(text):
    workflow = yaml.safe_load(text)
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    assert workflow["permissions"] == {"contents": "read"}
    assert "pull_request_target" not in text
    for step in (
        step for job in workflow["jobs"].values() for step in job["steps"] if "uses" in step
    ):
        assert re.fullmatch(r"\./|[\w/-]+@[0-9a-f]{40}", step["uses"])
        assert step["uses"] != PUBLISHED or step.get("with", {}).keys() <= inputs.keys()


def test_the_linters_are_clean(published):
    shutil.copytree(published, "copy")
    for number, text in enumerate(shown_workflows()):
        Path(f"copy/.github/workflows/shown-{number}.yml").write_text(text)
    for linter in ([installed("actionlint")], [installed("zizmor"), "--offline", "."]):
        ran = process(*linter, cwd="copy")
        assert ran.status == 0, ran.stdout + ran.stderr
