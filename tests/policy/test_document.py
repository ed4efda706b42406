import json
from pathlib import Path

import jsonschema
import pytest

from helpers.machine import ROOT
from helpers.policies import decided, policy, rule, save, skill
from helpers.skills import skillpact, text_at, write
from skillpact.policy.document import load_policy
from skillpact.skill import schema


@pytest.fixture(autouse=True)
def _a_skill():
    skill(exec=["git"])


@pytest.mark.parametrize(
    ("data", "at", "says"),
    [
        (policy(rule("alow", "exec")), '"alow"', 'Did you mean "allow"?'),
        (policy(rule("deny", "exec", scopes=["rm"])), '"scopes"', 'Did you mean "scope"?'),
        (policy(never_auto_allow_any=["spnd"]), '"spnd"', 'Did you mean "spend"?'),
        (policy(min_contract_version=0.8), "0.8", "Put it in quotes."),
        (policy(rule("deny", "read", "~/.ssh/")), '"~/.ssh/"', 'write "~/.ssh/**"'),
        (policy(rule("deny", "read", "./secret")), '"./secret"', "Write a plain path"),
        (policy(rule("ask", "write", "$WORKDR/**")), '"$WORKDR', 'Did you mean "$WORKDIR"?'),
        (policy(rule("deny", "network", "https://a.test")), '"https', "Write one host alone"),
        (policy(rule("deny", "network", "a.test:443")), '"a.test', "Write one host alone"),
        (policy(rule("deny", "network", "@lan")), '"@lan"', "The only token"),
        (policy(rule("deny", "exec", "rm -rf")), '"rm -rf"', "without arguments"),
        (policy(rule("deny", "exec", "rm,sudo")), '"rm,', "a pattern of its own"),
        (policy(rule("deny", "read", "**/*.{pem,key}")), '"**/', "a pattern of its own"),
        (policy(rule("deny", "write", "*")), '"*"', 'Write "**" for any folder'),
        (policy(skills={"deny": ["skills/demo"]}), '"skills/', "denies nothing"),
        (policy(skills={"deny": ["demo@1.0.0"]}), '"demo@', "denies nothing"),
        (policy(skills={"deny": ["evil-*"]}), '"evil-*"', "denies nothing"),
    ],
)
def test_a_mistake_that_would_loosen_the_policy_is_an_error_on_its_line(data, at, says):
    ran = skillpact("policy-check", "demo", save(data))
    [finding] = ran.json["findings"]
    assert (ran.status, text_at(finding).startswith(at), says in finding["message"]) == (
        2,
        True,
        True,
    ), finding


@pytest.mark.parametrize(
    ("data", "at", "says"),
    [
        (policy(rule("allow", "read", "out/")), '"out/"', "matches nothing"),
        (policy({"effect": "exec", "decision": "deny", "scope": []}), "[]", "An empty scope"),
        (
            policy(rule("allow", "exec", id="all"), rule("deny", "exec", "rm")),
            '"rm"',
            '"all" matches first',
        ),
        (
            policy(rule("allow", "read", "~/**"), rule("ask", "read", "~/a/**")),
            '"~/a',
            "never applies",
        ),
        (policy(rule("deny", "read", "*.pem")), '"*.pem"', 'Write "**/*.pem"'),
        (policy(sandbox={"egress_allowlist": ["a.test"]}), "[", "keeps no host out"),
        (policy(require_signature=True), "true", "every skill is denied"),
        (policy(skills={"allow": ["demo"]}), "[", "has no effect"),
    ],
)
def test_another_mistake_is_a_warning_on_its_line(data, at, says):
    [warning] = decided(data)["warnings"]
    assert (text_at(warning).startswith(at), says in warning["message"]) == (True, True), warning


def test_every_mistake_is_shown_and_a_private_key_is_not():
    data = policy(
        rule("deny", "exec", "rm -rf"), trusted_keys=["-----BEGIN PRIVATE KEY-----canary"]
    )
    ran = skillpact("policy-check", "demo", save(data), "--format", "text")
    assert ran.stdout.count("error[policy]") == 2
    assert "canary" not in ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "This policy is empty"),
        ("[]", "must be an object"),
        ('{"policy_version": "0.8",}', "nothing follows this comma"),
        (json.dumps(policy()).encode("utf-16"), "UTF-16"),
        (json.dumps(policy(rule("deny", "exec", *map(str, range(5001))))), "over 5,000 patterns"),
        (" " * 2**21, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_no_policy(content, says):
    write(".", {"policy.json": content})
    ran = skillpact("policy-check", "demo", "policy.json")
    assert (ran.status, says in ran.json["error"]) == (2, True), ran.stdout


def test_a_forgotten_policy_argument():
    assert "is a folder" in skillpact("policy-check", "demo", "demo").json["error"]
    assert "does not exist" in skillpact("policy-check", "demo", "nope.json").json["error"]


def test_a_byte_order_mark_and_crlf_change_nothing():
    expected = decided(policy(rule("deny", "exec", "git")))
    write(".", {"policy.json": "\ufeff" + Path("policy.json").read_text().replace("\n", "\r\n")})
    assert skillpact("policy-check", "demo", "policy.json").json == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("personal", "allow allow allow ask"), ("strict-ci", "allow allow allow allow")],
)
def test_the_shipped_policies(name, expected, fixtures):
    result = skillpact("policy-check", fixtures / "skills", ROOT / f"policies/{name}.json").json
    assert [each["decision_worst_case"] for each in result["skills"]] == expected.split()
    assert result["warnings"] == []


def test_our_schema_and_the_published_one_know_the_same_keys(public_data):
    def keys(node, path=""):
        inner = {
            **node.get("properties", {}),
            **({"[]": node["items"]} if "properties" in node.get("items", {}) else {}),
        }
        own = (
            path,
            tuple(node.get("required", ())),
            "properties" in node and "additionalProperties" in node,
        )
        return {own}.union(*(keys(child, f"{path}/{name}") for name, child in inner.items()))

    published = json.loads((public_data / "suite/schemas/policy-v0.8.json").read_text())
    assert keys(schema.load("policy")) == keys(published)
    for path in (ROOT / "policies").iterdir():
        jsonschema.validate(json.loads(path.read_text()), published)
    examples = sorted((public_data / "suite/examples/policies").iterdir())
    assert [len(load_policy(str(path)).warnings) for path in examples] == [0, 1]
