import os
from pathlib import Path

import pytest

from helpers.skills import check, codes, commit, edit_contract, git, make_skill, skillpact, write
from skillpact.skill.loader import load_skill
from skillpact.trust.private_files import snapshot_for_tests

ENTRY = ["python3", "$SKILL_DIR/scripts/helper.py"]


def sharing_skill():
    write("shared", {"scripts/helper.py": "print('hello')"})
    case = {"run": ENTRY, "expect": {"stdout_contains": "hello"}}
    make_skill(capability={"entry": {"cli": ENTRY}}, cases=[case], files={"tool.py": None})
    os.symlink("../shared/scripts", "demo/scripts")


def shown(skill):
    """The regular files that a test is given, but for the skill's own."""
    root = snapshot_for_tests(skill, Path("copy").resolve()).files.root
    paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    found = {path.relative_to(root).as_posix() for path in paths if not path.is_symlink()}
    return found - {"SKILL.md", "skill.contract.json", "tool.py"}


def test_a_skill_is_tested_through_its_links():
    sharing_skill()
    commit()
    assert codes() == []
    report = check("demo", "--min-level", "L2")
    assert (report["ok"], report["skills"][0]["findings"]) == (True, [])


def test_a_link_that_is_not_followed_is_named():
    git("init", "--quiet")
    sharing_skill()
    ran = skillpact("check", "demo")
    assert (ran.status, 'behind the symbolic link "scripts"' in ran.stdout) == (1, True)


def test_only_what_git_tracks_and_is_no_secret_comes_in():
    key = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64 + "\n-----END PRIVATE KEY-----\n"
    write(".", {"canary.txt": "x"})
    tracked = {"shared/a.md": "", "more/b.md": "", "shared/.env": "A=1", "shared/k.txt": key}
    write("repo", {**tracked, ".gitignore": "*.log", "shared/ignored.log": ""})
    make_skill("repo/demo")
    links = {
        "demo/shared": "../shared",
        "demo/one.md": "../shared/a.md",
        "shared/more": "../more",
        "shared/out": "../../canary.txt",
        "shared/loop": ".",
        "demo/out": "../../canary.txt",
        "demo/top": "..",
        "demo/git": "../.git",
        "demo/config": "../.git/config",
        "demo/notes.txt": "../shared/.env",
        "demo/log": "../shared/ignored.log",
        "demo/clone": "../clone",
    }
    for link, target in links.items():
        os.symlink(target, f"repo/{link}")
    commit("repo")
    write("repo", {"shared/untracked.json": "", "clone/c.md": ""})
    commit("repo/clone")
    os.symlink("../more", "repo/demo/untracked")
    assert shown(load_skill("repo/demo")) == {"one.md", "shared/a.md", "shared/more/b.md"}


@pytest.mark.parametrize("why", ["is_installed", "is_archived"])
def test_somebody_elses_skill_gets_nothing_of_the_repository(why):
    sharing_skill()
    commit()
    assert shown(load_skill("demo")._replace(**{why: True})) == set()


def test_a_skill_with_hashes_runs_nothing_that_they_do_not_cover():
    write("shared", {"a.py": ""})
    assert skillpact("hash", make_skill()).status == 0
    os.symlink("../shared", "demo/scripts")
    commit()
    assert shown(load_skill("demo")) == set()
    assert "INTEGRITY_PATH" in codes()


def test_an_entry_behind_a_link_is_missing_from_a_skill_with_hashes():
    sharing_skill()
    edit_contract(lambda data: data.update(integrity={"files": {}}))
    commit()
    assert "ENTRY_MISSING" in codes()
