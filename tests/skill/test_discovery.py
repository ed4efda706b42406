import os
from pathlib import Path

import pytest

from helpers.skills import commit, git, skill_md, uncontracted, write
from skillpact.skill.discovery import find_skills
from skillpact.support.errors import UsageError

ALL = [
    ".agents/skills/a",
    "plugins/p/skills/b",
    "skills/.system/c",
    "skills/d",
    "skills/d/nested/e",
]


@pytest.fixture(autouse=True)
def _repository():
    for folder in ALL:
        uncontracted(folder)


@pytest.mark.parametrize(
    ("patterns", "exclude", "expected"),
    [
        (["."], [], ALL),
        ([".", "skills", "./skills/d/", "skills/d/SKILL.md"], [], ALL),
        (["skills/*"], [], ALL[2:]),
        (["plugins/*/skills/*", ".agents"], [], ALL[:2]),
        (["**/nested"], [], ALL[4:]),
        (["skills/**"], [], ALL[2:]),
        (["."], ["skills/d", "**/.system"], ALL[:2]),
        (["skills"], ["./skills/*/nested/"], ALL[2:4]),
    ],
)
def test_each_skill_is_found_once(patterns, exclude, expected):
    assert find_skills(patterns, exclude) == expected


def test_a_skill_at_the_top_does_not_hide_those_below():
    write(".", {"SKILL.md": skill_md()})
    assert find_skills(["."]) == [".", *ALL]


def test_only_untracked_files_are_left_out_for_being_ignored():
    commit()
    write(".", {".gitignore": "skills/\nnode_modules/\n"})
    for folder in ("node_modules/x", "skills/new", "untracked"):
        uncontracted(folder)
    assert find_skills(["."]) == find_skills(["*"]) == [*ALL, "untracked"]
    assert find_skills(["node_modules"]) == ["node_modules/x"]


def test_a_repository_inside_another_is_searched():
    commit()
    uncontracted("vendor/x")
    commit("vendor")
    assert "vendor/x" in find_skills(["."])


def test_a_folder_cannot_make_git_run_a_program(tmp_path):
    commit()
    git("config", "core.fsmonitor", f"touch {tmp_path}/canary #")
    assert find_skills(["."]) == ALL
    assert not Path("canary").exists()


def test_links_add_no_duplicate_and_no_endless_walk():
    os.symlink("../skills/d", ".agents/alias")
    os.symlink("..", "skills/loop")
    assert find_skills(["."]) == find_skills([".", "**/d"]) == ALL
    assert find_skills([".agents"]) == [".agents/alias", ALL[0]]


def test_half_a_skill_is_found_but_a_page_about_skills_is_not():
    write(
        ".", {"x/skill.contract.json": "{}", "y/Skill.md": skill_md(), "z/skill.md": "# On skills"}
    )
    assert find_skills(["."])[len(ALL) :] == ["x", "y"]


def test_a_path_that_matches_nothing_is_an_error_with_the_near_name():
    with pytest.raises(UsageError, match='Did you mean "skills"'):
        find_skills(["skils"])
