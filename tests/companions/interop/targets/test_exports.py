"""Each export is read by its real consumer."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from companions.interop.targets import models
from helpers.machine import installed
from helpers.policies import exported, loses, policy, rule, save, skill
from helpers.skills import hash_and_sign, make_skill, process, skill_md, skillpact, write
from skillpact.companions.runtime.registry import Registry

THREE_TOOLS = policy(defaults={"network": "ask", "send": "deny"})


def with_three_tools(name="demo"):
    """Two capabilities share each of `ask` and `no`, and the first of the two is allowed."""

    def split(data):
        def capability(number, tool, **more):
            return {
                "id": f"c{number}",
                "summary": "A tool.",
                "entry": {"mcp_tool": tool},
                "effects": [],
                **more,
            }

        data["capabilities"] = [
            *(capability(number, tool) for number, tool in enumerate(["yes", "ask", "no"])),
            capability(3, "ask", effects=["network"]),
            capability(4, "no", conditional_effects=[{"effect": "send", "when": "asked"}]),
        ]

    return skill(name, edit=split, network=["a.test"], send=["slack"])


def hushspec(data, *arguments):
    return models.hushspec(
        exported("hushspec", data, "--bind", "WORKDIR=/w", "--bind", "HOME=/home/u", *arguments)[
            "document"
        ]
    )


def opa(document, query, given):
    write(".", {"module.rego": document, "input.json": json.dumps(given)})
    ran = process(
        installed("opa"), "eval", "--strict", "--data=module.rego", "--input=input.json", query
    )
    assert ran.status == 0, ran.stdout
    return ran.json["result"][0]["expressions"][0]["value"]


def test_hushspec_tools():
    with_three_tools()
    answer = hushspec(THREE_TOOLS)
    assert [answer("tool", name) for name in ("yes", "ask", "no", "other")] == [
        "allow",
        "ask",
        "deny",
        "deny",
    ]


@pytest.mark.parametrize(
    ("declare", "data", "effect", "allowed", "denied"),
    [
        ({}, policy(), "read", "", "/etc/passwd"),
        ({}, policy(), "exec", "", "ls"),
        (
            {"write": ["$WORKDIR/out/**"]},
            policy(),
            "write",
            "/w/out /w/out/a/b",
            "/w/a /w/out/../a",
        ),
        ({"write": ["$WORKDIR/**"]}, policy(skills={"deny": ["demo"]}), "write", "", "/w/a"),
        ({"write": ["$WORKDIR/a**b"]}, policy(), "write", "/w/axb", "/w/a/b"),
        ({"write": ["**/*.md", "~/a"]}, policy(), "write", "/w/a/b.md /home/u/a", "/etc/a.md"),
        ({"read": "any", "write": ["/a"]}, policy(), "read", "/etc/passwd a", ""),
        (
            {"network": ["a.test", "b.test"]},
            policy(rule("ask", "network", "b.test")),
            "network",
            "a.test",
            "b.test",
        ),
        (
            {"network": ["@local"]},
            policy(),
            "network",
            "localhost 127.0.0.1 [::1]",
            "10.a.b.c.evil.test 10.0.0.1",
        ),
        (
            {"network": ["**.h.test", "*.i.test"]},
            policy(),
            "network",
            "h.test a.b.h.test a.b.i.test",
            "i.test ah.test",
        ),
        ({"network": "any"}, policy(), "network", "a.test 8.8.8.8", ""),
        (
            {"exec": ["git"]},
            policy(rule("deny", "exec", "rm")),
            "exec",
            "git rmdir",
            "rm /bin/rm git;rm",
        ),
    ],
)
def test_hushspec_entries(declare, data, effect, allowed, denied):
    skill(**declare)
    answer = hushspec(data)
    assert [
        name for name in f"{allowed} {denied}".split() if answer(effect, name) != "deny"
    ] == allowed.split()


def test_hushspec_forbids_a_denied_path_in_an_allowed_folder():
    skill(read=["$WORKDIR/**"])
    answer = hushspec(policy(rule("deny", "read", "**/.env", "$WORKDIR/secrets")))
    paths = ("/w/a", "/w/.env", "/w/b/.env", "/w/secrets/a")
    assert [answer("read", path) for path in paths] == ["allow", "deny", "deny", "deny"]


def test_each_tool_that_mcp_serves_is_allowed(fixtures):
    shutil.copytree(fixtures / "skills", "root")
    shutil.copytree(fixtures / "tools/word-tools", "root/word-tools")
    make_skill("root/shell", files={"SKILL.md": skill_md("shell", "command-dispatch: bash\n")})
    served = [tool.name for tool in Registry.load("root").tools]
    assert {"csv_summary_summarise", "todo_scan_scan", "shell", "shell_tool"} < set(served)
    data = policy(rule("deny", "read", "**/.env"))
    query = '[d | name := input[_]; d := data.skillpact.skills.decision with input as {"tool_name": name}]'
    allowed = ["allow"] * len(served)
    assert opa(exported("rego", data, folder="root")["document"], query, served) == allowed
    answer = models.hushspec(exported("hushspec", data, folder="root")["document"])
    assert [answer("tool", name) for name in served] == allowed
    unsigned = exported("rego", policy(min_contract_version="0.8"), folder="root/word-tools")
    assert "allow_tools := []" in unsigned["document"]


def test_an_export_replaces_no_other_file_unasked():
    command = ("export", skill(), save(policy()), "--format", "rego", "-o", "out")
    assert [skillpact(*command).json["written"] for _ in range(2)] == [["out/skillpact.rego"], []]
    write("out", {"skillpact.rego": "mine"})
    assert (skillpact(*command).status, Path("out/skillpact.rego").read_text()) == (1, "mine")
    assert skillpact(*command, "--force").json["written"] == ["out/skillpact.rego"]


def test_hushspec_variables():
    skill(read=["$INPUT", "$SKILL_DIR/**"], write=["$WORKDIR/**"])
    assert loses(exported("hushspec", policy()), "$INPUT", "--bind")
    answer = hushspec(policy(), "--bind", "INPUT=/data/in.csv")
    assert {answer("read", "/data/in.csv"), answer("read", os.path.abspath("demo/SKILL.md"))} == {
        "allow"
    }
    at_home = hushspec(policy(rule("deny", "write", "~/.ssh/**")), "--bind", "WORKDIR=/home/u")
    assert at_home("write", "/home/u/.ssh/authorized_keys") == "deny"
    for binding in ("NOPE=/a", "WORKDIR", "WORKDIR=/a*"):
        assert (
            skillpact(
                "export", "demo", "policy.json", "--format", "hushspec", "--bind", binding
            ).status
            == 2
        )


@pytest.mark.parametrize(
    ("name", "package"),
    [("my-demo", "my_demo"), ("3d-print", "_3d_print"), ("default", "_default")],
)
def test_rego(name, package):
    document = exported("rego", THREE_TOOLS, folder=with_three_tools(name))["document"]
    query = f'[d | name := input[_]; d := data.skillpact.{package}.decision with input as {{"tool_name": name}}]'
    assert opa(document, query, ["yes", "ask", "no", "other"]) == ["allow", "ask", "deny", "deny"]


def test_aps():
    with_three_tools()
    result = exported("aps", THREE_TOOLS)
    answers = [
        opa(result["document"], "data.aps.tool_call", {"tool_name": name})
        for name in ("yes", "ask", "no")
    ]
    assert [(each["decision"], "approve" in each.get("reason", "")) for each in answers] == [
        ("allow", False),
        ("deny", True),
        ("deny", False),
    ]
    assert loses(result, "ask tool", "APS cannot ask")


def test_aps_decisions_fit_its_schema(public_data):
    from jsonschema import validate

    schema = json.loads((public_data / "facts/schemas/aps/policy-decision.schema.json").read_text())
    document = exported("aps", THREE_TOOLS, folder=with_three_tools())["document"]
    for name in ("yes", "ask", "other"):
        answer = opa(document, "data.aps.tool_call", {"tool_name": name})
        decision = {key: answer[key] for key in ("decision", "reason") if key in answer}
        validate(decision, {key: schema[key] for key in ("oneOf", "$defs")})


def test_acs(monkeypatch):
    sdk = pytest.importorskip(
        "agent_control_specification", reason="it has wheels for x86-64 Linux only"
    )
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(installed('opa')).parent}")
    exported("acs", THREE_TOOLS, "--output", "acs", folder=with_three_tools("3d-print"))
    control = sdk.AgentControl.from_path(os.path.abspath("acs/manifest.yaml"))

    def verdict(name):
        call = control.evaluate_intervention_point(
            "pre_tool_call", {"tool_call": {"name": name, "args": {}}}
        )
        return asyncio.run(call).verdict

    verdicts = [verdict(name) for name in ("yes", "ask", "no", "other")]
    assert [each.decision.value for each in verdicts] == ["allow", "escalate", "deny", "deny"]
    assert verdicts[2].reason == "skillpact_deny"


def test_a_contract_that_is_kept_elsewhere_passes_the_signature_gate():
    data = policy(require_signature=True, trusted_keys=[hash_and_sign(skill())])
    shutil.move("demo/skill.contract.json", "kept.json")
    ran = skillpact(
        "export", "demo", save(data), "--format", "rego", "--contract", "kept.json", "--render"
    )
    assert 'allow_tools := ["post"]' in ran.stdout
