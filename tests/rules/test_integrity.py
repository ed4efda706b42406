import os
from pathlib import Path

import pytest

from helpers.skills import (
    codes,
    commit,
    edit_contract,
    findings,
    hash_and_sign,
    make_skill,
    skillpact,
    text_at,
    write,
)


def hashed(**shape):
    make_skill(**shape)
    assert skillpact("hash", "demo").status == 0


def test_a_changed_a_removed_and_an_added_file_are_each_named():
    hashed(files={"notes.txt": "a"})
    write("demo", {"tool.py": "changed", "new.txt": ""})
    Path("demo/notes.txt").unlink()
    missing, changed, added = findings()
    assert (missing["code"], changed["code"]) == ("INTEGRITY_MISSING", "INTEGRITY_MISMATCH")
    assert text_at(changed).startswith('"tool.py"')
    assert added["code"] == "INTEGRITY_UNLISTED"
    assert "skillpact hash demo" in added["message"]


@pytest.mark.parametrize(
    ("content", "words"),
    [("a\r\nb\r\n", "line endings"), ("version https://git-lfs.github.com/spec/v1\n", "Git LFS")],
)
def test_a_mismatch_that_git_caused_says_so(content, words):
    hashed(files={"data.txt": "a\nb\n"})
    write("demo", {"data.txt": content})
    assert words in findings()[0]["message"]


@pytest.mark.parametrize(
    "path",
    [
        "a/run.sh",
        "a/AGENTS.md",
        "package.json",
        ".claude/x",
        "hooks/x",
        ".git/hooks/a.sh",
        "a/named",
    ],
)
def test_no_exclude_covers_code_or_instructions(path):
    hashed(integrity={"exclude": ["**"]}, setup=["cat $SKILL_DIR/a/named"])
    write("demo", {path: "", "a/package.json": "", "A.PY": "", ".DS_Store": "", ".git/config": ""})
    [finding] = findings()
    assert finding["code"] == "INTEGRITY_UNLISTED"
    assert f'"{path}"' in finding["message"]


@pytest.mark.parametrize(
    "path", ["../outside", "/etc/hostname", "C:/x", "a//b", "a\\b", "a/" * 32 + "b"]
)
def test_a_listed_path_stays_inside_the_skill(path):
    hashed()
    edit_contract(lambda data: data["integrity"]["files"].update({path: "0" * 64}))
    assert codes() == ["INTEGRITY_PATH"]


@pytest.mark.parametrize(("version", "level"), [("0.7", "warn"), ("0.8", "error")])
def test_a_link_is_refused_even_where_it_is_excluded(version, level):
    hashed(contract_version=version, integrity={"exclude": ["cache/**"]})
    Path("demo/cache").mkdir()
    os.symlink("../tool.py", "demo/cache/link")
    assert [(f["code"], f["level"]) for f in findings()] == [("INTEGRITY_PATH", level)]


def test_a_listed_file_behind_a_link_is_not_read():
    hashed(files={"data/a.txt": "a"})
    Path("demo/data").rename("data")
    os.symlink("../data", "demo/data")
    assert codes() == ["INTEGRITY_PATH", "INTEGRITY_PATH"]


def test_a_pipe_blocks_nothing():
    hashed()
    os.mkfifo("demo/pipe")
    assert codes() == ["INTEGRITY_PATH"]
    assert "pipe" in skillpact("hash", "demo").json["error"]


def test_hashes_that_leave_out_skill_md():
    assert codes(make_skill(integrity={})) == ["INTEGRITY_EMPTY", *["INTEGRITY_UNLISTED"] * 2]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({".github/workflows/ci.yml": ""}, '".github/**" to integrity.exclude'),
        (
            {f"node_modules/a/{n}.js": "" for n in range(300)},
            "299 more files like it). Installed code",
        ),
        ({".venv/lib/a.py": ""}, "Move .venv out"),
        ({"__pycache__/tool.pyc": ""}, "PYTHONDONTWRITEBYTECODE"),
    ],
)
def test_a_skill_at_the_root_of_its_repository(files, words, monkeypatch):
    hash_and_sign(make_skill())
    monkeypatch.chdir("demo")
    commit()
    assert findings(".") == []
    write(".", files)
    [finding] = findings(".")
    assert words in finding["message"]
