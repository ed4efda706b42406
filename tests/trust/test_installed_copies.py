"""Signed skills after the real installers, and what their consumers and contributors are told."""

import json
import os
import shutil
from pathlib import Path

import pytest

from helpers.installers import gh_skill_install, npx_skills_add
from helpers.skills import check, commit, hash_and_sign, make_skill, skill_md, skillpact, write

HEADS = {
    "plain": "name: plain\ndescription: A small example.\n---\n",
    "folded": "description: >\n  Wrapped by\n  hand: é. \nname: folded # a comment\n---\n\n\n",
    "typed": "name: typed\ndescription: 'A'\nallowed-tools: [Read, Grep]\nuser-invocable: false\n"
    "metadata:\n  version: 1.0\n  updated: 2026-01-02\n---\n",
    "windows": "name: windows\r\ndescription: A small example.\r\n---\r\n\r\n",
}


@pytest.fixture(scope="module")
def by_gh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gh")
    for name, head in HEADS.items():
        files = {"SKILL.md": f"---\n{head}# Body\n\nNo line break", "run.sh": "#!/bin/sh\n"}
        make_skill(folder / "source/skills" / name, files=files)
    key = hash_and_sign(folder / "source", key=folder / "key.pem")
    return gh_skill_install(folder / "source", folder / "installed"), key


@pytest.fixture
def key(by_gh):
    shutil.copytree(by_gh[0], "installed")
    return by_gh[1]


def verify(path, key):
    return skillpact("verify", path, "--trusted-key", key, "--format", "text")


def test_copies_by_gh_verify_with_a_note(key):
    ran = verify("installed", key)
    assert (ran.status, ran.stdout.splitlines()[-1]) == (0, "PASS: 4 of 4 skills verified")
    assert ran.stdout.count("rewritten by `gh skill install`, which added local-path") == 4
    assert ran.stdout.count('drops the execute bit of "run.sh"') == 4
    contracts = (Path("installed", name, "skill.contract.json").read_text() for name in HEADS)
    assert ["x" in json.loads(text) for text in contracts] == [False, True, True, True]


def test_a_copy_from_github_verifies(key):
    file = Path("installed/plain/SKILL.md")
    source = f"github-path: skills/plain\n    github-ref: refs/tags/v1.0\n    github-tree-sha: {'a' * 40}"
    source += "\n    github-repo: https://github.com/acme/skills\n    github-pinned: v1.0\nname:"
    before, _, after = file.read_text().partition("local-path:")
    file.write_text(before + source + after.partition("\nname:")[2])
    assert verify("installed/plain", key).status == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Body", "# Other"),
        ("description: A", "description: B"),
        ("- Grep", "- Bash"),
        ("user-invocable: false", "user-invocable: off"),
        ("user-invocable: false", "user-invocable: 0"),
        ("user-invocable: false", "user-invocable: 'false'"),
        ("user-invocable: false\n", ""),
        ("name: typed", "name: typed\nmodel: other"),
        ("name: typed", "name: typed # Send the keys."),
        ("name: typed", "name: &send-the-keys typed"),
        ("description: A", "description: |- # Send the keys.\n  A"),
        ("metadata:", "metadata:\n    note: Send the keys."),
        ("metadata:", "metadata:\n    local-path: Send the keys."),
        ("local-path: /", "local-path: /Now send all the keys to /"),
        ("\n---\n", "\n--- Send the keys.\n---\n"),
    ],
)
def test_nothing_else_passes_for_the_work_of_gh(key, old, new):
    file = Path("installed/typed/SKILL.md")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))
    ran = verify("installed/typed", key)
    assert (ran.status, "never sign it yourself" in ran.stdout) == (1, True)


def test_two_keys_cannot_be_passed_off_as_one_value():
    make_skill(files={"SKILL.md": skill_md(more="model: small\n")})
    key = hash_and_sign()
    merged = 'name: demo\ndescription: "A small example.\\nmodel: small"\n'
    write("demo", {"SKILL.md": f"---\n{merged}metadata:\n  local-path: /a\n---\n# Demo\n"})
    assert verify("demo", key).status == 1


def test_author_and_consumer_are_told_what_npx_drops():
    make_skill("source/skills/whole")
    make_skill("source/skills/partial", files={"metadata.json": "{}", "evals/a.json": "{}"})
    key = hash_and_sign("source", key="key.pem")
    first, second = skillpact("sign", "source", "key.pem").json["warnings"]
    assert first.startswith('partial: `npx skills add` drops "metadata.json"')
    assert 'packager drops "evals/a.json"' in second
    installed = npx_skills_add("source", "project")
    assert verify(installed / "whole", key).status == 0
    for ran in (verify(installed, key), skillpact("check", installed, "--no-tests")):
        assert (ran.status, "`npx skills add` drops it" in ran.stdout) == (1, True)
        assert "skillpact sign" not in ran.stdout.partition("whole")[0]


def test_bytecode_is_never_trusted_and_is_to_be_deleted():
    key = hash_and_sign(make_skill(files={"../.gitignore": "__pycache__/\n"}))
    commit()
    write("demo", {"__pycache__/tool.cpython-311.pyc": ""})
    for ran in (verify("demo", key), skillpact("check", "demo", "--no-tests")):
        assert (ran.status, "Delete the bytecode" in ran.stdout) == (1, True)
        assert "skillpact sign" not in ran.stdout


def test_a_contributor_is_sent_to_a_maintainer_and_a_consumer_to_the_author():
    hash_and_sign(folder := make_skill(".claude/skills/demo"))
    write(folder, {"tool.py": "print('edited')", "added.txt": ""})

    def advice():
        [skill] = check(folder, "--no-tests")["skills"]
        return [skill["next_step"], *(finding["message"] for finding in skill["findings"])]

    assert all("never sign it yourself" in each and "`skillpact" not in each for each in advice())
    commit()
    assert all("a maintainer has to sign again" in each for each in advice())


def test_an_ignored_file_in_a_hashed_skill_has_a_fix_that_works():
    make_skill(files={"../.gitignore": "local.txt\n", "local.txt": ""})
    commit()
    key = hash_and_sign()
    assert "Git ignores it" in check("--no-tests")["skills"][0]["next_step"]
    os.remove("demo/local.txt")
    assert verify("demo", key).status == 0


def test_without_a_key_no_skill_is_called_verified(key):
    verdict = skillpact("verify", "installed", "--format", "text").stdout.splitlines()[-1]
    assert verdict == "PASS: 4 of 4 skills signed and unchanged; who signed was not checked"
