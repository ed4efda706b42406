import json

import pytest

from helpers.policies import compiled, decided, loses, policy, skill
from helpers.skills import edit_contract, hash_and_sign, skillpact


def paths(*arguments):
    return [path["id"] for path in skillpact("compose", *arguments).json["paths"]]


def test_the_public_vectors(public_data):
    cases = json.loads((public_data / "suite/vectors/compose.json").read_text())["cases"]
    assert len(cases) == 10
    for case in cases:
        for name, permissions in case["skills"].items():
            declared = {
                e: p.get("scope", "any") for e, p in permissions.items() if p["level"] != "none"
            }
            skill(f"{case['id']}/{name}", **declared)
        keys = [hash_and_sign(f"{case['id']}/{name}") for name in case.get("trusted", ())]
        found = skillpact("compose", case["id"], "--trusted-key", *keys).json["paths"]
        assert sorted(path["id"] for path in found) == case["expect"], case["id"]
        assert (
            case.get("cross_skill", {}).items()
            <= {path["id"]: path["cross_skill"] for path in found}.items()
        )


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (
            "** /** ~/** $HOME/** /* ~/* /home/** ~/*/** ~/.s*/** **/.env* $WORKDIR/.env.production",
            True,
        ),
        (
            "~/.config/gh/hosts.yml ~/.config/gcloud/a.db /etc/** certs/*.PEM $WORKDIR/api_token.txt secrets/**",
            True,
        ),
        (
            "$WORKDIR/** $INPUT $INPUT_DIR/*.* tokenizer.json **/*.md ~/Documents/** ~/.config/demo/** /usr/share/**",
            False,
        ),
    ],
)
def test_which_reads_reach_secrets(entries, expected):
    for number, entry in enumerate(entries.split()):
        assert bool(paths(skill(f"s{number}", read=[entry], network=["a.test"]))) is expected, entry


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("$OUTPUT/x", []),
        ("$TMPDIR/**", []),
        ("$OUTPUT_HOME/x", ["persistence"]),
        ("$SKILL_DIR/a", ["persistence"]),
    ],
)
def test_which_writes_last(entry, expected):
    assert paths(skill(write=[entry], exec=["sh"])) == expected


def test_spending_beside_an_untrusted_skill():
    key = hash_and_sign(skill("pay", spend=["stripe"]))
    skill("other")
    ran = skillpact("compose", "pay", "other", "--trusted-key", key)
    assert (ran.status, ran.json["paths"][0]["sources"]) == (
        1,
        {"spend": ["pay"], "untrusted": ["other"]},
    )
    hash_and_sign("other")
    assert paths("pay", "other", "--trusted-key", key) == []


def test_an_invalid_member_is_refused():
    edit_contract(lambda data: data["capabilities"][0].update(effects=["send"]), skill())
    assert "is not valid" in skillpact("compose", "demo").json["error"]


def test_a_path_decides_only_when_the_policy_names_it_and_one_skill_can_form_it():
    skill(read=["~/.aws/credentials"], network=["a.test"])
    unnamed, named = decided(policy()), decided(policy(compositions={"exfiltration": "deny"}))
    assert (unnamed["decision"], unnamed["compositions"], len(unnamed["paths"])) == ("allow", [], 1)
    assert (named["ok"], named["cause"]["rule"]) == (False, "compositions.exfiltration")


def test_a_set_is_as_strict_as_its_paths_and_so_are_its_settings():
    skill("reader", read=["~/.ssh/**", "$WORKDIR/a.md"])
    skill("sender", network=["a.test"])
    skill("bystander", exec=["git"])
    data, folders = policy(compositions={"exfiltration": "ask"}), ("reader", "sender", "bystander")
    result = decided(data, *folders)
    assert (result["decision"], {each["decision"] for each in result["skills"]}) == (
        "ask",
        {"allow"},
    )
    result = compiled(
        "claude-code", data, "--mcp-server", "reader=r,sender=s,bystander=b", folders=folders
    )
    assert result["config"]["permissions"] == {
        "allow": ["Bash(git *)", "mcp__b__post"],
        "ask": [
            "Read(./a.md)",
            "Read(~/.ssh/**)",
            "WebFetch(domain:a.test)",
            "mcp__r__post",
            "mcp__s__post",
        ],
        "deny": [],
    }
    assert result["configs"]["sender"]["permissions"]["ask"] == [
        "WebFetch(domain:a.test)",
        "mcp__s__post",
    ]
    assert loses(result, "composition exfiltration")
    denied = compiled(
        "claude-code",
        policy(compositions={"exfiltration": "deny"}),
        "--mcp-server",
        "s",
        folders=folders[:2],
    )
    assert denied["config"]["permissions"] == {
        "allow": [],
        "ask": ["Read(./a.md)"],
        "deny": ["Read(~/.ssh/**)", "WebFetch(domain:a.test)", "mcp__s__post"],
    }
