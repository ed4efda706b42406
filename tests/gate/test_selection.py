import json
import shutil
import sys
from pathlib import Path

import pytest

from helpers.skills import (
    check,
    commit,
    git,
    make_skill,
    process,
    skill_md,
    skillpact,
    uncontracted,
    write,
)

ALL = ["base", "middle", "other", "top"]


@pytest.fixture
def repository(monkeypatch, tmp_path):
    make_skill("origin/skills/base")
    make_skill("origin/skills/middle", requirements={"skills": [{"name": "base"}]})
    make_skill("origin/skills/top", requirements={"skills": [{"name": "middle"}]})
    make_skill("origin/skills/other")
    monkeypatch.chdir(tmp_path / "origin")
    return commit()


def checked(*arguments):
    report = check("--no-tests", *arguments)
    return [skill["name"] for skill in report["skills"]], " ".join(report["notes"]), report["ok"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("skills/other/tool.py", ["other"]),
        ("skills/other/new é\n.txt", ["other"]),
        ("skills/other/policy.md", ["other"]),
        ("skills/base/tool.py", ["base", "middle", "top"]),
        ("README.md", []),
        (".github/workflows/skills.yml", ALL),
        ("config/skillpact-policy.json", ALL),
        ("trusted-keys.txt", ALL),
        ("requirements.txt", ALL),
        ("requirements/test.txt", ALL),
        ("skills/package-lock.json", ALL),
        ("uv.lock", ALL),
        ("pyproject.toml", ALL),
        ("skills/other/requirements.txt", ["other"]),
        ("docs/requirements.md", []),
    ],
)
@pytest.mark.parametrize("is_committed", [True, False])
def test_only_what_a_change_touches_is_checked(repository, change, expected, is_committed):
    write(".", {change: "changed"})
    if is_committed:
        commit()
    names, notes, is_ok = checked("--changed-since", repository)
    assert (names, is_ok) == (expected, True)
    assert (change in notes) == (expected == ALL)


def test_a_change_to_a_required_skill_counts_even_where_that_is_not_checked(repository):
    write("skills/base", {"tool.py": "changed"})
    assert checked("skills/middle", "--changed-since", "HEAD")[0] == ["middle"]


def test_renaming_a_skill_does_not_hide_that_its_contract_is_gone(repository):
    body = "".join(f"Step {number} of the instructions.\n" for number in range(20))
    write("skills/other", {"SKILL.md": skill_md("other", body=body)})
    base = commit()
    shutil.rmtree("skills/other")
    write("skills/renamed", {"SKILL.md": skill_md("renamed", body=body)})
    commit()
    assert not checked("--allow-uncontracted", "--base", base)[2]


def test_a_file_name_that_is_not_utf_8_survives_a_merge(repository, sandbox):
    make_skill("skills/other", "open(b'caf\\xe9', 'w')")
    list(shards(1, "skills/other"))
    assert "wrote $WORKDIR/caf\ufffd" in skillpact("merge", "../reports").stdout


def test_shards_under_different_rules_do_not_merge(repository):
    list(shards(2, "skills/other"))
    write(
        "../reports/shard-2",
        {"skillpact-report.json": json.dumps(check("skills/other", "--shard=2/2", "--audit=off"))},
    )
    assert "differ" in skillpact("merge", "../reports").stdout


def test_removing_a_skill_touches_those_that_require_it(repository):
    shutil.rmtree("skills/middle")
    assert checked("--changed-since", "HEAD")[0] == ["top"]


def test_what_changed_on_the_other_branch_is_not_this_change(repository):
    write("skills/base", {"tool.py": "on main"})
    commit()
    git("checkout", "--quiet", "-b", "topic", repository)
    write("skills/other", {"tool.py": "on topic"})
    assert checked("--changed-since", "main")[0] == ["other"]


@pytest.mark.parametrize("revision", ["id", "origin/main", "main", "HEAD^1"])
def test_a_shallow_checkout_fetches_the_base_and_stays_as_it_was(
    repository, revision, monkeypatch, tmp_path
):
    git("checkout", "--quiet", "-b", "topic")
    write("skills/other", {"tool.py": "changed"})
    commit()
    git("clone", "--quiet", "--depth=1", f"file://{Path.cwd()}", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    before = {path: path.read_bytes() for path in Path(".git").rglob("*") if path.is_file()}
    assert checked("--changed-since", repository if revision == "id" else revision)[0] == ["other"]
    assert {path: path.read_bytes() for path in Path(".git").rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("revision", ["b" * 40, "absent", "--output=canary"])
def test_without_the_base_everything_is_checked_and_the_report_says_why(repository, revision):
    names, notes, _ = checked(f"--changed-since={revision}")
    assert names == ALL
    assert "cannot be had" in notes
    assert not Path("canary").exists()


@pytest.mark.parametrize("new_place", ["skills/other", "moved/other"])
def test_deleting_a_contract_is_not_a_way_in(repository, new_place):
    uncontracted("skills/new")
    assert checked("--allow-uncontracted", "--base", "HEAD")[2]
    shutil.rmtree("skills/other")
    uncontracted(new_place)
    report = check("--no-tests", "--allow-uncontracted", "--base", "HEAD")
    assert [(s["path"], s["reason"]) for s in report["skills"] if not s["ok"]] == [
        (new_place, "This change deletes its contract.")
    ]


@pytest.fixture
def moved_submodule(repository, tmp_path):
    """Returns the revision before `vendor` moved. It is checked out at its new commit."""
    make_skill(tmp_path / "vendor/theirs")
    commit(tmp_path / "vendor")
    git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "vendor", "vendor")
    before = commit()
    write("vendor/theirs", {"tool.py": "changed"})
    commit("vendor")
    commit()
    return before


@pytest.mark.parametrize(
    "hide", [("submodule", "deinit", "--force", "vendor"), ("-C", "vendor", "checkout", "HEAD^")]
)
def test_a_moved_submodule_that_is_not_checked_out_fails(moved_submodule, hide):
    since = ("--changed-since", moved_submodule)
    assert checked(*since)[::2] == (["theirs"], True)
    git(*hide)
    for arguments in (since, ("--base", moved_submodule, "--fail-on-widen")):
        [error] = check("--no-tests", *arguments)["errors"]
        assert '"vendor"' in error and "submodules: recursive" in error
    assert checked(*since, "--exclude", "vendor")[2]
    assert checked("skills", *since)[2]
    assert checked("--changed-since", "HEAD")[2]


@pytest.mark.parametrize("change", ["edit", "delete"])
@pytest.mark.parametrize("left_out", ["/skills/other/", "/skills/other/tool.py"])
def test_a_changed_skill_outside_a_sparse_checkout_fails(repository, left_out, change):
    contract = Path("skills/other/skill.contract.json")
    contract.unlink() if change == "delete" else contract.write_text(contract.read_text() + " ")
    commit()
    git("sparse-checkout", "set", "--no-cone", "/*", f"!{left_out}", "!/skills/top/")
    since = ("--changed-since", repository)
    for paths in (["."], ["skills/*"]):
        [error] = check("--no-tests", *paths, *since)["errors"]
        assert 'touches "skills/other", which the sparse' in error
    assert checked(*since, "--exclude", "skills/other")[2]
    assert checked("skills/base", *since)[2]


def shards(total, *arguments):
    for number in range(1, total + 1):
        ran = skillpact("check", *arguments, "--shard", f"{number}/{total}", "--format", "json")
        write("../reports", {f"shard-{number}/skillpact-report.json": ran.stdout})
        yield ran.json


def test_shards_split_the_skills_and_a_new_skill_moves_no_other(repository):
    before = [[skill["name"] for skill in report["skills"]] for report in shards(3, "--no-tests")]
    assert sorted(name for names in before for name in names) == ALL
    make_skill("skills/added")
    after = [[skill["name"] for skill in report["skills"]] for report in shards(3, "--no-tests")]
    assert [[name for name in names if name != "added"] for names in after] == before


def test_merged_shards_are_the_whole_run(repository, sandbox):
    make_skill("skills/failing", "open('x', 'w'); raise SystemExit('why')")
    make_skill("skills/needy", requirements={"binaries": [{"name": "absent"}]})
    make_skill("skills/invalid", kind="other")
    reports = list(shards(9))
    assert all(report["ok"] for report in reports if not report["skills"])
    merged = skillpact("merge", "../reports", "--format", "json")
    assert merged.status == 1
    assert merged.json["skills"] == sorted(
        (s for r in reports for s in r["skills"]), key=lambda s: s["path"]
    )
    assert merged.json["level"] == check()["level"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda file: file.unlink(), "shard 2/3 is missing"),
        (lambda file: shutil.copy(file, file.with_name("again.json")), "more than one"),
        (lambda file: file.write_text(file.read_text()[:50]), "not a whole report"),
        (lambda file: file.write_text(json.dumps(check("--no-tests"))), "not that of a shard"),
        (
            lambda file: file.write_text(
                json.dumps(check("skills/top", "--no-tests", "--shard=2/3"))
            ),
            "differ",
        ),
        (
            lambda file: file.write_text(file.read_text().replace('"notes": []', '"notes": 1')),
            "at /notes",
        ),
        (lambda file: shutil.rmtree("../reports"), "No report"),
    ],
)
def test_a_merge_fails_unless_every_shard_is_there_once(repository, damage, words):
    list(shards(3, "--no-tests"))
    assert skillpact("merge", "../reports").status == 0
    damage(Path("../reports/shard-2/skillpact-report.json"))
    ran = skillpact("merge", "../reports")
    assert (ran.status, words in ran.stdout + ran.stderr) == (1, True)


def test_many_skills_get_the_same_report_from_several_processes_as_from_one():
    for number in range(20):
        make_skill(f"skills/s-{number}", cases=[] if number else [{}])
    base = commit()
    write("skills/s-7", {"more.sh": "curl https://a.test"})
    command = (sys.executable, "-m", "skillpact.cli", "check", "--base", base, "--format", "sarif")
    reports = [process(*prefix, *command) for prefix in ((), ("taskset", "--cpu-list", "0"))]
    assert reports[0].stdout == reports[1].stdout
    assert "It can now reach a.test." in reports[0].stdout
