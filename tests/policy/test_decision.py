import json
from pathlib import Path

import pytest

from helpers.machine import ROOT
from helpers.policies import decided, policy, rule, save, skill
from helpers.skills import (
    contract,
    edit_contract,
    hash_and_sign,
    process,
    skillpact,
    text_at,
    write,
)
from skillpact.policy.decision import decide
from skillpact.policy.document import load_policy
from skillpact.skill.loader import parse_contract

SOMETIMES = {
    "effects": ["exec"],
    "conditional_effects": [{"effect": "network", "when": "--upload"}],
}


def both(result):
    return result["decision"], result["decision_worst_case"]


def test_each_entry_is_decided_by_the_first_rule_that_holds_all_of_it():
    skill(exec=["git", "gitk", "curl"], read=["a/**"])
    rules = [
        rule("allow", "exec", "git"),
        rule("deny", "exec", "git*"),
        rule("allow", "read", "a/x"),
        rule("deny", "read", "a/x"),
    ]
    entries = decided(policy(*rules, default="ask"))["entries"]
    assert [(each["entry"], each["decision"], each["rule"]) for each in entries] == [
        ("a/**", "ask", "defaults.read"),
        ("git", "allow", "rules[0]"),
        ("gitk", "deny", "rules[1]"),
        ("curl", "ask", "defaults.exec"),
    ]


def test_both_decisions_name_their_rule_and_entry_and_the_worst_sets_the_status():
    skill(capability=SOMETIMES, exec=["git"], network=["a.test", "evil.test"])
    data = policy(
        rule("ask", "exec", "git", id="vcs"),
        rule("deny", "network", "x.test", "evil.*", id="hosts"),
        min_contract_version="0.8",
    )
    ran = skillpact("policy-check", "demo", save(data))
    cause, worst = ran.json["cause"], ran.json["worst_case_cause"]
    assert (ran.status, both(ran.json)) == (1, ("ask", "deny"))
    assert (cause["rule"], cause["entry"], worst["rule"], worst["entry"]) == (
        "vcs",
        "git",
        "hosts",
        "evil.test",
    )
    assert (text_at(worst["at"]), text_at(worst["rule_at"])) == ('"evil.test"', '"evil.*"')
    [row] = ran.json["capabilities"]
    assert both(row) == ("ask", "deny")
    assert [(each["effect"], each["when"], each["decision"]) for each in row["conditional"]] == [
        ("network", "--upload", "deny")
    ]


@pytest.mark.parametrize(
    "capability",
    [{"effects": []}, {"effect_scopes": {"write": ["$WORKDIR/**"]}}],
    ids=["unused", "narrowed"],
)
def test_what_no_capability_uses_counts_in_the_worst_case(capability):
    skill(capability=capability, write=["$WORKDIR/**", "/etc/**"])
    result = decided(policy(rule("allow", "write", "$WORKDIR/**"), default="deny"))
    assert (both(result), both(result["capabilities"][0])) == (
        ("allow", "deny"),
        ("allow", "allow"),
    )


def test_an_empty_list_narrows_nothing():
    skill(capability={"effect_scopes": {"exec": []}}, exec="any")
    assert decided(policy(default="deny"))["decision"] == "deny"


@pytest.mark.parametrize(
    ("shape", "top", "expected"),
    [
        ({"send": "any"}, {}, ("ask", "never_auto_allow_any")),
        ({"send": ["*"]}, {}, ("ask", "never_auto_allow_any")),
        ({"send": "any"}, {"never_auto_allow_any": []}, ("allow", "defaults.send")),
        ({"exec": "any"}, {"never_auto_allow_any": ["exec"]}, ("ask", "never_auto_allow_any")),
        (
            {
                "send": ["a"],
                "edit": lambda data: data["permissions"]["send"].update(confirm="each"),
            },
            {},
            ("ask", "confirm"),
        ),
        ({"send": ["a"], "capability": {"destructive": True}}, {}, ("ask", "ask_on_destructive")),
        (
            {"send": ["a"], "capability": {"destructive": True}},
            {"ask_on_destructive": False},
            ("allow", "defaults.send"),
        ),
    ],
)
def test_what_turns_an_allow_into_an_ask(shape, top, expected):
    skill(**shape)
    result = decided(policy(**top))
    assert (result["decision"], result["cause"]["rule"]) == expected


def test_the_list_of_allowed_skills_lifts_an_ask_and_nothing_else():
    skill(exec=["git"])
    listed = {"skills": {"allow": ["demo"]}, "allowlist_overrides_ask": True}
    assert both(decided(policy(default="ask", **listed))) == ("allow", "ask")
    assert both(decided(policy(default="deny", **listed))) == ("deny", "deny")
    assert both(decided(policy(default="ask", skills=listed["skills"]))) == ("ask", "ask")


@pytest.mark.parametrize(
    ("top", "cause"),
    [
        (
            {"skills": {"deny": ["demo"], "allow": ["demo"]}, "allowlist_overrides_ask": True},
            "skills.deny",
        ),
        ({"min_contract_version": "0.10"}, "min_contract_version"),
        ({"require_signature": True}, "require_signature"),
    ],
)
def test_a_gate_denies_the_whole_skill(top, cause):
    skill()
    result = decided(policy(**top))
    assert (both(result), result["cause"]["rule"], result["capabilities"]) == (
        ("deny", "deny"),
        cause,
        [],
    )


def test_only_a_trusted_author_of_unchanged_files_counts():
    author = hash_and_sign(skill())
    reviewer = hash_and_sign("demo", "--role", "reviewer", key="reviewer.pem")
    hash_and_sign("demo")

    def under(key):
        return decided(policy(require_signature=True, trusted_keys=[key]))["decision"]

    assert (under(author), under(reviewer)) == ("allow", "deny")
    write("demo", {"extra.sh": ""})
    assert under(author) == "deny"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda data: data.update(contract_version="9.0"), "CONTRACT_VERSION_UNSUPPORTED"),
        (lambda data: data["capabilities"][0].update(effects=["send"]), "UNDECLARED_EFFECT"),
        (lambda data: data["permissions"]["read"].update(scope=["a/../b"]), "SCOPE_TRAVERSAL"),
        (lambda data: data.pop("permissions"), "SCHEMA"),
    ],
)
def test_an_invalid_contract_is_denied_and_nothing_is_written_for_it(change, code):
    edit_contract(change, skill(read=["a"]))
    result = decided(policy())
    assert (both(result), code in result["reason"]) == (("deny", "deny"), True)
    for command in (["policy-compile", "--target", "cursor"], ["export", "--format", "rego"]):
        ran = skillpact(*command, "demo", "policy.json")
        assert (ran.status, code in ran.json["error"]) == (1, True)


def test_a_contract_in_memory_is_held_to_the_same():
    def outcome(**shape):
        parsed = parse_contract(json.dumps(contract(**shape)).encode(), "memory")
        return decide(parsed, load_policy(save(policy()))).decision

    assert outcome() == "allow"
    assert outcome(declare={"read": ["../x"]}) == "deny"
    assert outcome(capability={"effects": ["send"]}) == "deny"
    assert outcome(capability={"effects": "all"}) == "deny"


def test_globs_that_are_made_to_be_hard_are_decided_exactly_or_refused():
    skill(read=[f"~/**/*a{'?' * 30}{number}" for number in range(50)])
    data = policy(
        rule("deny", "read", "~/**/*.pem"), rule("allow", "read", "~/*/**"), default="ask"
    )
    assert decided(data)["decision"] == "allow"
    skill(read=["a*" * 10_001])
    assert "too much to decide on" in decided(data)["reason"]
    assert "20,000 characters" in skillpact("compose", "demo").json["error"]


def test_the_json_of_a_set_follows_the_arguments():
    skill("a/demo", exec=["git"])
    assert [each["skill"] for each in decided(policy(), "a")["skills"]] == ["demo"]
    skill("b/demo", exec=["rm"])
    result = decided(policy(rule("deny", "exec", "rm")), "a/demo", "b/demo", "a")
    assert [each["decision"] for each in result["skills"]] == ["allow", "deny"]
    assert (result["ok"], result["union"]["exec"]["from"]) == (False, ["a/demo", "b/demo"])
    Path("empty").mkdir()
    assert "No skill was found" in decided(policy(), "empty")["error"]


def test_a_contracts_text_cannot_steer_the_terminal():
    skill(
        exec=["\x1b[2Jx"],
        capability={
            "conditional_effects": [{"effect": "exec", "when": "\x1b[2J\n::error::x"}],
            "effects": [],
        },
    )
    printed = skillpact(
        "policy-check", "demo", save(policy(default="deny")), "--format", "text"
    ).stdout
    assert "deny in the worst case" in printed
    assert ("\x1b" in printed, "\n::" in printed) == (False, False)


@pytest.mark.parametrize("name", ["personal", "strict-ci"])
def test_the_reference_agrees_on_the_fixtures(name, fixtures, reference):
    def essence(result):
        rows = [
            (*both(row), [(e["effect"], e["decision"]) for e in row["effects"]])
            for each in result["skills"]
            for row in each["capabilities"]
        ]
        return result["decision"], result["union"], rows

    arguments = ["policy-check", *sorted((fixtures / "skills").iterdir())]
    data = json.loads((ROOT / f"policies/{name}.json").read_text())
    data.pop("min_contract_version", None)
    ours, theirs = (
        skillpact(*arguments, save(data)).json,
        process(reference, *arguments, "policy.json").json,
    )
    assert essence(ours) == essence(theirs)


def test_a_rule_on_a_program_holds_for_the_command_of_a_capability():
    skill(capability={"entry": {"cli": ["sudo", "true"]}})
    cause = decided(policy(rule("deny", "exec", "sudo")))["cause"]
    assert (cause["decision"], text_at(cause["at"])) == ("deny", '"sudo",')
    assert decided(policy(rule("deny", "exec", "*"), default="deny"))["decision"] == "allow"


def test_the_text_for_a_set_lists_only_what_is_not_allowed():
    folders = [skill(name, exec=["git", "rm"]) for name in ("one", "two")]
    data = save(policy(rule("ask", "exec", "rm")))
    text = skillpact("policy-check", *folders, data, "--format", "text").stdout
    assert (text.count('run "rm"'), text.count('run "git"')) == (2, 0)


@pytest.mark.parametrize("name", ["personal", "strict-ci"])
def test_our_policies_let_a_skill_read_the_folder_that_it_is_given(name):
    ran = skillpact("policy-check", skill(read=["$INPUT/**"]), ROOT / f"policies/{name}.json")
    assert ran.json["decision"] == "allow"
