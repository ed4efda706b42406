import os
import subprocess
from pathlib import Path

import pytest

from helpers.machine import BASE_PYTHON, installed
from helpers.skills import TOOL, commit, failures, make_skill, run_tests, shell, skillpact, write
from skillpact.environment.versions import UnreadableConstraint, satisfies


@pytest.mark.parametrize(
    ("found", "met", "unmet"),
    [
        ("1.2.3", "1.2 ==1.2 >1.2 ~=1.2 !=1.3 >=1,<2 ==1.2.*", "<=1.2 >=1,<1.1 ~=1.1.0 !=1.2 1.3"),
        ("1.2", ">=1.2.0 ==1.2.0", ">1.2.0"),
        ("1.2.3rc1", ">=1.2.3rc1 ==1.2", "==1.2.3 >=1.2.3"),
        ("1.2.3.9", "==1.2.3", "==1.2.3.4"),
        ("4.4.2-0ubuntu0.1", ">=4.4.2", ">=4.10"),
        ("2.0.0-next.3", "<2.0.0", ">=2.0.0"),
        ("unknown", "", ">=0"),
    ],
)
def test_version_constraints(found, met, unmet):
    assert [c for c in f"{met} {unmet}".split() if satisfies(found, c, ">=")] == met.split()


@pytest.mark.parametrize("constraint", ["^9", "~=9", ">=1,", "latest", ">=1 <2"])
def test_unreadable_constraints(constraint):
    with pytest.raises(UnreadableConstraint):
        satisfies("9.0", constraint, ">=")


def rows(requirements, *arguments, **shape):
    result = run_tests("print('ok')", *arguments, requirements=requirements, **shape)
    assert result["ok"] == all(row["ok"] for row in result["requirements"]) == bool(result["cases"])
    return {row["name"]: row for row in result["requirements"]}


def put_on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{Path(folder).resolve()}:{os.environ['PATH']}")


def test_programs_and_features(sandbox, monkeypatch):
    write("tools", {"codec": "#!/bin/sh\necho codec 2.10.1 build-7 >&2; echo opus flac"})
    put_on_path(monkeypatch, "tools")
    check = {"check": ["codec"]}
    programs = [
        {"name": "codec", "version": ">=2.9", "features_check": {"format": ["codec"]}},
        {"name": "old", "version": ">=3", "optional": True, **check},
        {"name": "caret", "version": "^2", **check},
        {"name": "build", "version": "7", "version_regex": r"build-(\d)", **check},
        {"name": "no-group", "version_regex": "build", **check},
        {"name": "absent"},
        {"name": "extra", "optional": True},
        {"name": "gawk9", "alternatives": ["nothing", "sh"]},
    ]
    found = rows(
        {"binaries": programs}, capability={"requires_features": ["format:opus", "format:op"]}
    )
    assert [name for name, row in found.items() if row["ok"]] == [
        "codec",
        "build",
        "extra",
        "gawk9",
        "format:opus",
    ]
    assert (found["codec"]["found"], found["gawk9"]["via"]) == ("2.10.1", "sh")
    assert found["old"]["reason"] == "needs >=3, but found 2.10.1"
    text = skillpact("check", "demo").stdout
    assert "The requirement absent is not met: not on PATH." in text


def test_python_packages_are_those_of_the_callers_python(sandbox, monkeypatch):
    subprocess.run([BASE_PYTHON, "-m", "venv", "--without-pip", "venv"], check=True)
    [packages] = Path("venv").glob("lib/python*/site-packages")
    info = {"METADATA": "Name: image-kit\nVersion: 1.4.0\n", "RECORD": "kit.py,,\nkit.pth,,\n"}
    write(
        packages,
        {
            "kit.py": "",
            "kit.pth": "",
            **{f"image_kit-1.4.0.dist-info/{n}": t for n, t in info.items()},
        },
    )
    put_on_path(monkeypatch, "venv/bin")
    wanted = [
        {"name": "image-kit", "version": "1.4"},
        {"name": "Image_Kit", "import": "kit", "version": ">=2", "optional": True},
        {"name": "rfc8785"},  # which the verifier itself has
        {"name": "dotted", "import": "absent.module", "optional": True},
    ]
    found = rows({"packages": [{"ecosystem": "pypi", **package} for package in wanted]})
    assert [row["ok"] for row in found.values()] == [True, False, False, True]
    assert found["pypi:image-kit"]["startup_hooks"] == ["kit.pth"]


def test_npm_packages_are_found_in_the_skill_and_above_it(sandbox):
    installed("node")
    for place, name in (("skills/demo/scripts", "inner"), (".", "@scope/outer")):
        write(
            f"{place}/node_modules/{name}", {"package.json": '{"version": "2.1.0"}', "index.js": ""}
        )
    commit()
    wanted = [
        {"ecosystem": "npm", "name": name, "version": ">=2"} for name in ("inner", "@scope/outer")
    ]
    make_skill(
        "skills/demo",
        files={"scripts/tool.js": "require('inner'); require('@scope/outer')"},
        cases=[{"run": ["node", "$SKILL_DIR/scripts/tool.js"]}],
        requirements={"packages": wanted},
    )
    assert skillpact("test", "skills/demo").json["passed"] == 1
    assert not rows({"packages": wanted[:1]})["npm:inner"]["ok"]


def test_other_ecosystems_are_reported_as_unchecked(sandbox):
    result = run_tests(requirements={"packages": [{"ecosystem": "gem", "name": "rake"}]})
    assert result["ok"]
    assert [finding["code"] for finding in result["findings"]] == ["X_REQUIREMENT_UNCHECKED"]


def test_a_required_skill_is_shown_and_may_be_run(sandbox):
    make_skill("library/helper", files={"run": "#!/bin/sh\necho helped", ".git/config": ""})
    run = shell("$HELPER/run && $SKILL_DIR/../helper/run && test ! -e $HELPER/.git")
    wanted = {"skills": [{"name": "helper", "env": "HELPER", "version": ">=1"}]}
    assert not rows(wanted, cases=[{"run": run}])["skill:helper"]["ok"]
    assert rows(wanted, "--skills-path", "library", cases=[{"run": run}])["skill:helper"]["ok"]
    wanted["skills"][0]["version"] = ">=2"
    assert "found 1.0.0" in rows(wanted, "--skills-path", "library")["skill:helper"]["reason"]


def test_a_contract_cannot_pick_a_folder_by_calling_it_a_skill(sandbox, monkeypatch):
    make_skill(Path.home() / ".claude/skills/private")
    monkeypatch.setenv("WHERE", str(make_skill("far/private").resolve()))
    wanted = {"skills": [{"name": "private", "env": "WHERE"}, {"name": "far/private"}]}
    assert [row["ok"] for row in rows(wanted).values()] == [False, False]
    assert [row["ok"] for row in rows(wanted, "--pass-env", "WHERE").values()] == [True, False]


def test_a_required_skill_cannot_be_taken_from_outside_the_checkout(sandbox, monkeypatch):
    make_skill("private", cases=[])
    wanted = {"skills": [{"name": "private"}]}
    (
        make_skill("root-skill", requirements=wanted),
        make_skill("repository/demo", requirements=wanted),
    )
    os.symlink("../private", "repository/private")
    for checkout, options in (("root-skill", []), ("repository", ["--skills-path", "."])):
        commit(checkout)
        with monkeypatch.context() as inside:
            inside.chdir(checkout)
            assert "skill:private is not met" in skillpact("check", *options).stdout


def test_a_required_variable(sandbox, monkeypatch):
    monkeypatch.setenv("KEY", "value")
    wanted = {"env": [{"name": "KEY", "required": True}, {"name": "OPTIONAL"}]}
    assert [(name, row["ok"]) for name, row in rows(wanted).items()] == [("env:KEY", False)]
    assert rows(wanted, cases=[{"run": TOOL, "skip_unless_env": ["KEY"]}])["env:KEY"]["ok"]
    assert (
        failures(
            run_tests("import os; os.environ['KEY']", "--pass-env", "KEY", requirements=wanted)
        )
        == []
    )
