import json
import os
import shutil
from pathlib import Path

import pytest

from helpers import runner
from helpers.loopback_sigstore import AMBIENT, SIGNER, Instance
from helpers.machine import with_loopback_only
from helpers.policies import policy, rule, save, skill
from helpers.skills import (
    COMMAND,
    check,
    commit,
    git,
    hash_and_sign,
    make_skill,
    process,
    skillpact,
    text_at,
    uncontracted,
    write,
)

NO_RM = policy(rule("deny", "exec", "rm", id="no-rm"), rule("ask", "exec", "git"))


def under(data, *arguments):
    return check("--policy", save(data), *arguments)


def verdicts(report):
    return {
        each["name"]: (each["ok"], each["policy"] and each["policy"]["decision_worst_case"])
        for each in report["skills"]
    }


def test_a_worst_case_of_deny_fails_and_an_ask_does_not():
    skill("asks", exec=["git"])
    skill(
        "sometimes",
        {"effects": [], "conditional_effects": [{"effect": "exec", "when": "--clean"}]},
        exec=["rm"],
    )
    skill("broken", {"effects": ["send"]})
    report = under(NO_RM)
    assert verdicts(report) == {
        "asks": (True, "ask"),
        "broken": (False, None),
        "sometimes": (False, "deny"),
    }
    worst = report["skills"][2]["policy"]["worst_case_cause"]
    assert (worst["rule"], worst["when"], text_at(worst["at"]), text_at(worst["rule_at"])) == (
        "no-rm",
        "--clean",
        '"rm"',
        '"rm"',
    )


@pytest.mark.parametrize("form", ["text", "sarif", "junit"])
def test_every_report_names_the_denied_entry(form):
    skill(exec=["rm"])
    ran = skillpact("check", "--policy", save(NO_RM), "--format", form)
    assert (ran.status, "no-rm" in ran.stdout, "later version" in ran.stdout) == (1, True, False)


def test_the_policys_keys_give_l3_but_the_callers_do_not_meet_its_demand(sandbox):
    key = hash_and_sign(make_skill())
    assert under(policy(trusted_keys=[key]), "--min-level", "L3")["ok"]
    report = under(policy(require_signature=True), "--trusted-key", key)
    assert (report["level"], report["ok"]) == ("L3-signed", False)


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({}, (True, "ask")),
        ({"min_contract_version": "0.8"}, (False, "deny")),
        ({"min_contract_version": "0.1"}, (False, "deny")),
        ({"skills": {"deny": ["bare"]}}, (False, "deny")),
    ],
)
def test_a_skill_that_is_admitted_without_a_contract(top, expected):
    uncontracted("bare")
    assert verdicts(under(policy(**top), "--allow-uncontracted")) == {"bare": expected}


def test_a_mistake_in_the_policy_is_annotated_on_its_line(monkeypatch, tmp_path_factory):
    runner.set_up_step(monkeypatch, tmp_path_factory.mktemp("runner"))
    skill()
    ran = skillpact("check", "--policy", save(policy(rule("dney", "exec"))), "--format", "github")
    [place] = [
        properties for _, properties, _ in runner.commands(ran.stdout) if "file" in properties
    ]
    assert (
        ran.status,
        text_at({"file": place["file"], "line": int(place["line"]), "column": int(place["col"])}),
    ) == (2, '"dney"')


def test_shards_see_the_whole_set_and_their_merge_keeps_the_decisions():
    skill("reader", read=["~/.ssh/**"])
    skill("sender", network=["a.test"])
    for number in range(4):
        skill(f"other-{number}", exec=["git"])
    data = NO_RM | {"compositions": {"exfiltration": "deny"}, "skills": {"allow": ["x"]}}
    shards = [under(data, "--shard", f"{number}/5") for number in range(1, 6)]
    assert not any({"reader", "sender"} <= verdicts(shard).keys() for shard in shards)
    write("reports", {f"{number}.json": json.dumps(shard) for number, shard in enumerate(shards)})
    merged = skillpact("merge", "reports", "--format", "json").json
    assert merged == under(data)
    assert [name for name, (is_ok, _) in verdicts(merged).items() if not is_ok] == [
        "reader",
        "sender",
    ]
    write("reports", {"0.json": json.dumps(under(policy(), "--shard", "1/5"))})
    assert "The shards differ" in skillpact("merge", "reports").stdout


def test_a_changed_skill_is_held_against_the_unchanged_ones():
    key = hash_and_sign(skill("pay", spend=["stripe"]))
    save(policy(compositions={"spend_untrusted": "deny"}, trusted_keys=[key]))
    commit()
    skill("new")
    assert verdicts(check("--policy", "policy.json", "--changed-since", "HEAD")) == {
        "new": (False, "deny")
    }
    hash_and_sign("new")
    assert verdicts(check("--policy", "policy.json", "--changed-since", "HEAD")) == {
        "new": (True, "allow")
    }


@pytest.fixture
def repository(monkeypatch):
    skill("repository/demo", exec=["rm"])
    save(NO_RM, "repository/conf/rules.json")
    commit("repository")
    monkeypatch.chdir("repository")


def against_the_base(path="conf/rules.json", base="main"):
    return check("--policy", path, "--base", base)


def link_elsewhere(path):
    save(policy(), "../elsewhere/rules.json")
    shutil.rmtree("conf")
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).symlink_to(Path("..", "elsewhere", *Path(path).parts[1:]).resolve())


@pytest.mark.parametrize(
    "edit",
    [
        lambda: save(policy(), "conf/rules.json"),
        lambda: Path("conf/rules.json").unlink(),
        lambda: link_elsewhere("conf/rules.json"),
        lambda: link_elsewhere("conf"),
    ],
    ids=["edited", "deleted", "a link", "below a link"],
)
def test_a_change_to_the_policy_approves_nothing(repository, edit):
    edit()
    report = against_the_base()
    assert (verdicts(report), "that of the base" in report["notes"][0]) == (
        {"demo": (False, "deny")},
        True,
    )


@pytest.mark.parametrize("path", [".", "*/demo"])
def test_nor_does_it_in_a_checkout_below_the_workspace(repository, path, monkeypatch):
    save(policy(), "conf/rules.json")
    monkeypatch.chdir("..")
    monkeypatch.setenv("GITHUB_WORKSPACE", os.getcwd())
    report = check(path, "--policy", "repository/conf/rules.json", "--base", "main")
    assert verdicts(report) == {"demo": (False, "deny")}


def test_a_change_brings_no_key_and_no_policy_of_its_own(repository, sandbox):
    key = hash_and_sign(make_skill("signed"))
    save(policy(trusted_keys=[key]), "conf/rules.json")
    assert against_the_base()["skills"][1]["level"] == "L2-tested"
    ran = skillpact("check", "--policy", save(policy(), "new.json"), "--base", "main")
    assert (ran.status, "is not in the base" in ran.stderr) == (1, True)


def test_a_change_brings_no_sigstore_instance_of_its_own(repository, tmp_path, sandbox):
    make_skill()
    save(policy(require_signature=True, trusted_keys=[SIGNER]), "conf/rules.json")
    without_one = commit()
    write("conf", {"trust.json": "{}"})
    with_another = commit()
    instance, trust = Instance(tmp_path / "instance"), ("--trust-config", "conf/trust.json")
    shutil.copy(instance.config_file, "conf/trust.json")
    skillpact("hash", "demo")
    signing = (*COMMAND, "sign-sigstore", "demo", *trust)
    process(*with_loopback_only(), *instance.serving(), *signing, env=os.environ | AMBIENT)
    merged = commit()
    for base, is_trusted in ((without_one, False), (with_another, False), (merged, True)):
        report = check("--policy", "conf/rules.json", "--base", base, *trust)
        is_noted = any("count for nothing" in note for note in report["notes"])
        assert (report["ok"], is_noted) == (is_trusted, not is_trusted), report
        report = check("--base", base, *trust, "--min-level", "L3", "--trusted-key", SIGNER)
        assert report["level"] == ("L3-signed" if is_trusted else "L2-tested"), report


def test_line_endings_are_no_edit(repository):
    rules = Path("conf/rules.json")
    rules.write_text(f"{rules.read_text()}\n")
    commit()
    rules.write_bytes(rules.read_bytes().replace(b"\n", b"\r\n"))
    assert not any("differs" in note for note in against_the_base()["notes"])


def test_an_old_branch_gets_todays_policy(repository):
    save(policy(), "conf/rules.json")
    old = commit()
    save(NO_RM, "conf/rules.json")
    commit()
    git("checkout", "--quiet", old)
    assert not against_the_base()["ok"]


def test_a_change_that_breaks_the_policy_fails(repository):
    shutil.rmtree("demo")
    skill()
    save(policy(rule("dney", "exec")), "conf/rules.json")
    report = against_the_base()
    assert (report["ok"], verdicts(report)) == (False, {"demo": (True, "allow")})
    assert text_at(report["policy"]["errors"][0]) == '"dney"'


def test_a_policy_that_the_change_cannot_touch_is_read_as_it_is(repository):
    assert against_the_base(save(policy(), "../outside.json"))["ok"]
    save(policy(), "second-checkout/rules.json")
    commit("second-checkout")
    assert against_the_base("second-checkout/rules.json")["ok"]


def test_the_policy_of_the_workspace_is_the_bases_even_for_skills_elsewhere(repository):
    save(policy(), "conf/rules.json")
    skill("../vendor/demo", exec=["rm"])
    assert not check("../vendor", "--policy", "conf/rules.json", "--base", "main")["ok"]


def test_a_check_without_a_policy_loads_none_of_its_code():
    skill()
    ran = process(COMMAND[0], "-X", "importtime", *COMMAND[1:], "check")
    assert ("skillpact.gate.check" in ran.stderr, "skillpact.policy" in ran.stderr) == (True, False)


def test_an_empty_policy_path_is_an_error_and_not_the_lack_of_a_policy():
    skill()
    assert skillpact("check", "--policy", "").status == 2
