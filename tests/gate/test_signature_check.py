"""`verify` and `require-signature`: who signed a skill, and whether these are the signed files."""

import shutil
from pathlib import Path

import pytest

from helpers.skills import (
    check,
    commit,
    edit_contract,
    hash_and_sign,
    make_skill,
    process,
    skillpact,
    uncontracted,
    write,
)


def signed(*options, **shape):
    return hash_and_sign(make_skill(**shape), *options)


def then(key, _):
    return key


@pytest.mark.parametrize(
    ("prepare", "is_ok", "words"),
    [
        (signed, True, "The trusted author"),
        (lambda: signed(cases=[]), True, "The trusted author"),
        (lambda: signed() and "ed25519:other", False, "No key that you trust"),
        (lambda: make_skill() and "ed25519:other", False, "not signed"),
        (lambda: signed("--role", "reviewer"), False, "no such author"),
        (lambda: signed(contract_version="0.7"), False, "below version 0.8"),
        (lambda: signed(kind="tool", skill={"name": "x", "version": "1.0.0"}), False, "1 error"),
        (lambda: then(signed(), write("demo", {"tool.py": ""})), False, "not the signed ones"),
        (lambda: then(signed(), write("demo", {"more.md": ""})), False, "not the signed ones"),
        (lambda: then(signed(), edit_contract(lambda c: c.update(x={}))), False, "does not hold"),
    ],
)
def test_both_commands_give_the_same_answer(prepare, is_ok, words):
    key = prepare()
    ran = skillpact("verify", "demo", "--trusted-key", key)
    [answer] = ran.json["skills"]
    assert (ran.status, answer["ok"], words in answer["reason"]) == (int(not is_ok), is_ok, True)
    [skill] = check("--no-tests", "--require-signature", "--trusted-key", key)["skills"]
    assert (skill["ok"], {"path": "demo", **skill["signature"]}) == (is_ok, answer)
    assert words in skillpact("check", "--no-tests", "--trusted-key", key).stdout


def test_an_admitted_skill_without_a_contract_still_needs_its_signature():
    key = signed()
    uncontracted("other")
    flags = ("--no-tests", "--allow-uncontracted", "--trusted-key", key)
    assert check(*flags)["notes"] == ["A trusted author has signed 1 of 2 skills."]
    assert [s["ok"] for s in check("--require-signature", *flags)["skills"]] == [True, False]


def test_a_key_that_arrives_empty_is_wrong_usage():
    signed()
    assert skillpact("verify", "demo", "--trusted-key", " ").status == 2
    assert skillpact("verify", "demo", "--trusted-key").status == 2
    assert skillpact("check", "--require-signature", "--trusted-key", "").status == 2


def test_verify_takes_trees_links_and_archives_whatever_git_ignores():
    key = signed(files={"examples/inner/SKILL.md": "an example"})
    shutil.make_archive("demo", "zip", ".", "demo")
    assert process("tar", "czf", "demo.tgz", "demo").status == 0
    shutil.copytree("demo", "project/.agents/skills/demo")
    Path("project/.claude/skills").mkdir(parents=True)
    Path("project/.claude/skills/demo").symlink_to("../../.agents/skills/demo")
    write("project", {".gitignore": ".agents/\n"})
    commit("project")
    paths = ("project", "demo.zip", "demo.tgz")
    ran = skillpact("verify", *paths, "--trusted-key", key)
    assert (ran.status, len(ran.json["skills"])) == (0, 3)
    uncontracted("project/.agents/skills/planted")
    assert skillpact("verify", *paths, "--trusted-key", key).status == 1


@pytest.mark.parametrize("path", ["empty", "damaged.zip"])
def test_a_path_that_gives_no_skill_fails_beside_one_that_does(path):
    key = signed()
    write(".", {"empty/file": "", "damaged.zip": ""})
    ran = skillpact("verify", "demo", path, "--trusted-key", key)
    assert (ran.status, path in ran.json["errors"][0]) == (1, True)


def test_verify_runs_nothing(monkeypatch):
    key = signed()
    monkeypatch.setattr("subprocess.Popen", None)
    assert skillpact("verify", "demo", "--trusted-key", key).status == 0
