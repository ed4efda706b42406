"""A merge holds the shards' results to its own threshold too."""

from pathlib import Path

from helpers.skills import check, commit, make_skill, skillpact, uncontracted


def merged(*flags, shard=("--no-tests",)):
    Path("report.json").write_text(
        skillpact("check", *shard, "--shard", "1/1", "--format", "json").stdout
    )
    return skillpact("merge", "report.json", *flags, "--format", "json")


def test_min_level_takes_effect():
    make_skill(), uncontracted("plain")
    shard = ("--no-tests", "--allow-uncontracted")
    assert merged("--min-level", "L1", shard=shard).status == 0
    ran = merged("--min-level", "L2", shard=shard)
    assert (ran.status, ran.json["min_level"]) == (1, "L2")
    assert [skill["ok"] for skill in ran.json["skills"]] == [False, True]


def test_fail_on_widen_takes_effect_or_fails_for_lack_of_a_base():
    make_skill()
    base = ("--no-tests", "--base", commit())
    assert merged("--fail-on-widen", shard=base).status == 0
    assert "a shard lacks" in merged("--fail-on-widen").json["errors"][0]
    make_skill(declare={"network": ["a.test"]})
    assert [merged(*flags, shard=base).status for flags in ((), ("--fail-on-widen",))] == [0, 1]


def test_a_shards_machine_fault_survives(monkeypatch):
    make_skill()
    monkeypatch.setattr("skillpact.sandbox.machine.find_program", lambda name: None)
    assert (skillpact("check").status, merged(shard=()).status) == (3, 3)


def test_two_bases_are_refused():
    make_skill()
    base = commit()
    assert skillpact("check", "--changed-since", base, "--base", "other").status == 2
    assert check("--changed-since", base, "--base", base)["ok"]
