"""The Action's step by itself, with the inputs and events that are awkward to set up under act."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from helpers import runner
from helpers.machine import BASE_PYTHON, ROOT
from helpers.policies import policy, rule, save
from helpers.skills import commit, git, make_skill, uncontracted, write
from skillpact.action.inputs import INPUTS, ActionInputs

NETWORK = {
    "declare": {"network": ["a.invalid"]},
    "cases": [{"network": True}, {"skip_unless_env": ["TOKEN"]}],
}


def pull_request(source="acme/skills", base="b" * 40, head="c" * 40):
    side = {"base": {"sha": base, "repo": {"full_name": "acme/skills"}}}
    return {
        "pull_request": side | {"head": {"sha": head, "repo": source and {"full_name": source}}}
    }


def test_every_input_reaches_a_step_and_is_read():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    passed = action["runs"]["steps"][-1]["env"]
    assert action["inputs"].keys() == INPUTS.keys()
    for name in action["inputs"]:
        assert (
            passed[f"SKILLPACT_INPUT_{name.upper().replace('-', '_')}"]
            == f"${{{{ inputs.{name} }}}}"
        )
        default = action["inputs"][name].get("default", "")
        assert name == "token" or not ActionInputs({name: default}).is_set(name)
    assert not any(re.search(r"\$\{\{", step.get("run", "")) for step in action["runs"]["steps"])


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"run_tests": "True"}, 'Did you mean "true"?'),
        ({"min_level": "2"}, "L1, L2 or L3"),
        ({"min_level": "L2", "run_tests": "false"}, "needs the tests"),
        ({"path": "--help"}, "Nothing matches"),
        ({"audit": "never"}, '"fail", "warn" or "off"'),
        ({"jobs": "many"}, "whole number"),
        ({"merge": "reports", "min_level": "banana"}, "L1, L2 or L3"),
        ({"merge": "reports", "allow_local": "yes"}, '`allow-local` is "yes"'),
        ({"merge": "reports", "trusted_key": "k"}, "`trusted-key` has no effect beside `merge`"),
        ({"merge": "reports", "archive": "true"}, "`archive` has no effect beside `merge`"),
        ({"archive": "true", "shard": "1/2"}, "`shard` has no effect beside `archive`"),
        ({"traces_only": "true", "min_level": "L2"}, "`min-level` has no effect beside"),
    ],
)
def test_a_bad_input_is_one_clear_error(step, inputs, words):
    make_skill()
    ran, outputs, report = step(**inputs)
    [(kind, _, message)] = runner.commands(ran.stdout)
    assert (ran.status, ran.stderr, kind, outputs["level"], report) == (
        2,
        "",
        "error",
        "none",
        None,
    )
    assert words in message


@pytest.mark.parametrize("path", ["a\n  my skills/*\n\n", "my skills/b\na", "a my*/b"])
def test_several_paths(step, path):
    make_skill("a"), make_skill("my skills/b"), make_skill("c")
    assert list(json.loads(step(path=path, run_tests="false")[1]["skills"])) == ["a", "my skills/b"]


@pytest.mark.parametrize(
    ("event", "payload", "inputs", "skipped"),
    [
        ("push", {}, {}, [False, False]),
        ("pull_request", pull_request(), {}, [False, False]),
        ("pull_request", pull_request("fork/skills"), {}, [True, False]),
        ("pull_request", pull_request(None), {}, [True, False]),
        (
            "pull_request",
            pull_request("fork/skills"),
            {"allow_fork_network": "true"},
            [False, False],
        ),
        ("pull_request_target", pull_request(), {}, [False, True]),
        (
            "workflow_run",
            {"workflow_run": {"head_repository": {"full_name": "fork/skills"}}},
            {},
            [True, True],
        ),
    ],
)
def test_what_a_strangers_code_gets(step, sandbox, monkeypatch, event, payload, inputs, skipped):
    monkeypatch.setenv("TOKEN", "value")
    monkeypatch.setenv("SKILLPACT_SANDBOX", "none")
    make_skill(**NETWORK)
    tests = step(event, payload, pass_env="TOKEN", **inputs)[2]["skills"][0]["tests"]
    assert ([case.get("skipped", False) for case in tests["cases"]], tests["sandbox"]) == (
        skipped,
        "bwrap",
    )


def test_nothing_is_signed_where_the_code_may_be_a_strangers_or_without_the_permission(
    step, monkeypatch
):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    make_skill()
    assert (
        "stranger"
        in step("pull_request_target", pull_request(), sign="sigstore", path="demo")[0].stdout
    )
    assert "id-token: write" in step(sign="sigstore", path="demo")[0].stdout


def test_a_checkout_of_the_head_is_held_against_the_fork_point(step, monkeypatch):
    make_skill(declare={"exec": ["python3", "sort"]})
    head = commit()
    make_skill()
    base = commit()
    git("checkout", "--quiet", head)
    inputs = {"run_tests": "false", "fail_on_widen": "true"}
    assert (
        step("pull_request", pull_request(base=base, head=head), **inputs)[1]["widened"] == "false"
    )
    monkeypatch.setenv("GITHUB_SHA", head)
    assert "has no base" in step("pull_request_target", pull_request(base=head), **inputs)[0].stdout
    assert (
        step("pull_request", pull_request(), archive="true", path="demo", **inputs)[0].status == 2
    )


def test_fail_on_widen_needs_a_base_on_a_pull_request_only(step):
    make_skill()
    commit()
    inputs = {"run_tests": "false", "fail_on_widen": "true"}
    events = [("pull_request", pull_request()), ("pull_request", {}), ("push", {})]
    assert [step(*event, **inputs)[0].status for event in events] == [1, 1, 0]


def test_fail_on_widen_holds_where_a_fork_is_relayed(step, monkeypatch):
    make_skill()
    monkeypatch.setenv("GITHUB_SHA", commit())
    payload = {"workflow_run": {"head_repository": {"full_name": "stranger/fork"}}}
    inputs = {"run_tests": "false", "fail_on_widen": "true"}
    assert step("workflow_run", payload, **inputs)[0].status == 0
    make_skill(declare={"exec": ["python3", "curl"]})
    commit()
    assert step("workflow_run", payload, **inputs)[0].status == 1


def test_a_chosen_python_goes_first_in_the_sandbox(step, sandbox):
    subprocess.run([BASE_PYTHON, "-m", "venv", "--without-pip", Path.home() / "chosen"], check=True)
    make_skill(script="import sys; assert sys.prefix.endswith('/chosen')")
    assert step()[1]["level"] == "L1-declared"
    assert step(tests_python=Path.home() / "chosen/bin/python")[1]["level"] == "L2-tested"


def test_a_pull_request_is_held_against_the_first_parent_of_its_test_merge(
    step, monkeypatch, tmp_path
):
    for name in ("edited", "on-main", "stripped", "untouched"):
        make_skill(f"origin/{name}")
    monkeypatch.chdir("origin")
    stale_base = commit()
    git("checkout", "--quiet", "-b", "topic")
    write("edited", {"tool.py": "changed"})
    Path("stripped/skill.contract.json").unlink()
    uncontracted("new")
    head = commit()
    git("checkout", "--quiet", "main")
    write("on-main", {"tool.py": "changed"})
    commit()
    git("checkout", "--quiet", "-b", "test-merge")
    git("merge", "--quiet", "--no-ff", "--message=Merge", "topic")
    git("clone", "--quiet", "--depth=1", f"file://{Path.cwd()}", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    inputs = {"run_tests": "false", "changed_only": "true", "allow_uncontracted": "true"}
    report = step("pull_request", pull_request(base=stale_base, head=head), **inputs)[2]
    assert [(s["name"], s["ok"]) for s in report["skills"]] == [
        ("edited", True),
        ("new", True),
        ("stripped", False),
    ]
    report = step("push", {"before": "0" * 40}, **inputs)[2]
    assert (len(report["skills"]), "has no base" in report["notes"][0]) == (5, True)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("pull_request", 1),
        ("merge_group", 1),
        ("pull_request_target", 1),
        ("workflow_run", 1),
        ("push", 0),
    ],
)
def test_only_a_merged_policy_decides(step, monkeypatch, event, expected):
    make_skill()
    save(policy(rule("deny", "exec", "python3")), "rules.json")
    monkeypatch.setenv("GITHUB_SHA", base := commit())
    save(policy(), "rules.json")
    commit()
    payload = {
        "merge_group": {"merge_group": {"base_sha": base}},
        "push": {"before": base},
        "workflow_run": {},
    }
    ran, _, report = step(
        event,
        payload.get(event, pull_request(base=base)),
        policy="rules.json",
        run_tests="false",
        changed_only="true",
    )
    assert (ran.status, report["skills"][0]["policy"]["decision"]) == (
        expected,
        ["allow", "deny"][expected],
    )


def test_a_policy_is_not_taken_from_a_pull_request_whose_base_is_missing(step):
    make_skill()
    save(policy())
    commit()
    for payload in (pull_request(), {"pull_request": {}}):
        ran, outputs, _ = step("pull_request", payload, policy="policy.json", run_tests="false")
        assert (ran.status, outputs["level"], "base" in ran.stdout) == (1, "none", True)


def test_a_policy_that_only_the_merge_is_given_is_an_error(step):
    make_skill()
    _, outputs, _ = step(shard="1/1", run_tests="false")
    assert step(merge=outputs["report"])[0].status == 0
    assert step(merge=outputs["report"], policy=save(policy()))[0].status == 2
