"""The output `patch`, and the workflow that `adopt` writes."""

import os
import socket
from pathlib import Path

import pytest

from helpers.act import PUBLISHED
from helpers.skills import commit, git, make_skill, skill_md, skillpact, uncontracted, write

HELPFUL = "import argparse\nargparse.ArgumentParser().parse_args()\n"


def pull_request(base, source="o/r"):
    sides = {
        "base": {"sha": base, "repo": {"full_name": "o/r"}},
        "head": {"sha": commit(), "repo": {"full_name": source}},
    }
    return {"pull_request": sides}


def files_of(outputs):
    listed = git("apply", "--numstat", outputs["patch"]).splitlines()
    return [line.split("\t")[2] for line in listed]


def test_applying_it_makes_the_job_pass(sandbox, step):
    make_skill("writer", "open('notes.txt', 'w')")
    write("bare", {"SKILL.md": skill_md("misnamed"), "a.py": HELPFUL})
    commit()
    write("writer", {"made-by-the-job.txt": ""})
    ran, outputs, _ = step("push", {}, min_level="L2")
    assert (ran.status, git("status", "--porcelain").split()) == (
        1,
        ["??", "writer/made-by-the-job.txt"],
    )
    assert files_of(outputs) == [
        "bare/SKILL.md",
        "bare/skill.contract.json",
        "writer/skill.contract.json",
    ]
    assert (
        "git apply skillpact-changes.patch" in Path(os.environ["GITHUB_STEP_SUMMARY"]).read_text()
    )
    git("apply", outputs["patch"])
    ran, outputs, _ = step("push", {}, min_level="L2")
    assert (ran.status, outputs.get("patch")) == (0, None)


def test_a_pull_request_gets_contracts_for_what_it_touches(step):
    uncontracted("old")
    base = commit()
    write("new", {"SKILL.md": skill_md("new"), "a.py": HELPFUL})
    event = pull_request(base)
    _, outputs, _ = step("pull_request", event, allow_uncontracted="true", run_tests="false")
    assert files_of(outputs) == ["new/skill.contract.json"]
    assert "--help" not in Path(outputs["patch"]).read_text()


def test_it_repeats_no_network_case(sandbox, step):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        script = f"import urllib.request\nurllib.request.urlopen({address!r}, timeout=0.5)"
        make_skill("demo", script, declare={"network": ["@local"]}, cases=[{"network": True}])
        commit()
        assert step("push", {}, allow_local="true")[0].status == 1
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()


def test_no_link_leads_a_repair_into_the_checkout(step):
    for name in ("outer", "other"):
        write(name, {"SKILL.md": skill_md("misnamed")})
    Path("outer/link").symlink_to(Path("other").resolve())
    commit()
    _, outputs, _ = step("push", {}, run_tests="false")
    assert "other/SKILL.md" in files_of(outputs)
    assert git("status", "--porcelain") == ""


def test_the_written_workflow_passes_and_offers_a_later_contract(run_workflow):
    write("repo/tool", {"SKILL.md": skill_md("tool"), "a.py": HELPFUL})
    write("repo/template", {"SKILL.md": skill_md("your-name")})
    commit("repo")
    assert skillpact("adopt", "repo", "--yes").status == 0
    uncontracted("repo/later")
    commit("repo")
    workflow = Path("repo/.github/workflows/skills.yml").read_text()
    [action] = [word for word in workflow.split() if "@" in word and "actions/" not in word]
    run = run_workflow(Path("repo"), workflow.replace(action, PUBLISHED))
    assert run.results == {"check": "success"}, run.log
    assert "1 at L2-tested" in run.summary
    assert "later/skill.contract.json" in run.summary
