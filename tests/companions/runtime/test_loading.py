"""Manifests, their agreement with the other two files, and the registry."""

import json
import os
from pathlib import Path

import pytest

from helpers.skills import check, findings, make_skill, skill_md, skillpact, text_at, write
from helpers.tools import manifest, manifest_tool, with_contract, with_manifest
from skillpact.api import Registry, SkillError

CLOSED = {"type": "object", "additionalProperties": False}


def member(schema):
    return {"inputSchema": {**CLOSED, "properties": {"a": schema}}}


def pinned(*dependencies):
    block = f"# /// script\n# dependencies = {json.dumps(dependencies)}\n# ///\n"
    return {"engine": "python-uv", "files": {"tool.py": block}}


@pytest.mark.parametrize(
    ("shape", "at", "said"),
    [
        ({"name": "Tool"}, '"Tool"', "lower-case"),
        ({"capabilites": []}, '"capabilites"', 'Did you mean "capabilities"'),
        ({"capabilities": ["net"]}, '"net"', "filesystem-read"),
        ({"limits": {"timeoutMs": 600001}}, "600001", "at most 600000"),
        ({"annotations": {"readOnlyHint": True}}, '"annotations"', "lacks the key"),
        ({"inputSchema": {"type": "object"}}, "{", "closed object"),
        ({"inputSchema": {**CLOSED, "required": ["b"]}}, '"b"', "not among"),
        (member({"type": "string", "pattern": "x"}), '"x"', "Not every host"),
        (member({"type": ["string", "null"]}), "[", "one string"),
        (member({"items": {}}), "{}", "fitting type"),
        (member({"oneOf": [{}]}), "[", "two or more"),
        (member({"oneOf": [{}, {"$ref": "#"}]}), '"#"', "$ref"),
        (member({"oneOf": [{}, {}], "type": "string"}), '"string"', "beside"),
        (member({"type": "integer", "enum": [1, True]}), "[", "not of the type"),
        (member({"type": "string", "enum": ["a", "a"]}), "[", "repeats"),
        (member(True), "true", "must be an object"),
        ({"path": "tool.js"}, '"tool.js"', "does not run"),
        ({"path": "tol.py"}, '"tol.py"', 'Did you mean "tool.py"'),
        ({"path": "../demo/tool.py"}, '"../', "not in the skill"),
        ({"path": "link.py"}, '"link.py"', "not in the skill"),
        ({"engine": "wasmtime", "path": "a.wasm", "files": {"a.wasm": ""}, "capabilities": ["network"]}, "[", "only filesystem-read"),
        ({"engine": "python-uv"}, "import", "PEP 723"),
        (pinned("a==1", "b>=1"), "b>=1", "exact pin"),
        (pinned("b==1.*"), "b==1.*", "exact pin"),
        (pinned("b[x]==1"), "b[x]", "exact pin"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_manifest_is_shown_on_its_line(shape, at, said):
    with_manifest(**shape)
    write(".", {"outside.py": ""})
    os.symlink(Path("outside.py").resolve(), "root/skills/demo/link.py")
    ran = skillpact("validate", "--root", "root")
    finding = ran.json["findings"][0]
    assert (ran.status, finding["code"], ran.stderr[:23]) == (
        1,
        "X_MANIFEST",
        "SKILL_VALIDATION_ERROR:",
    )
    assert text_at(finding).startswith(at)
    assert said in finding["message"]
    assert skillpact("list", "--root", "root").status == 1


def test_the_gate_covers_the_manifest():
    make_skill(files={"skill-runtime.json": "[]"})
    assert check("demo", "--no-tests")["skills"][0]["findings"][0]["code"] == "X_MANIFEST"


def test_where_the_three_files_disagree():
    hints = dict.fromkeys(
        ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"), False
    )
    tools = [manifest_tool(capabilities=["network"], annotations=hints | {"readOnlyHint": True})]
    tools.append(manifest_tool("other", path="other.py"))
    more = "requires: {bins: [jq], env: [KEY]}\nagenshield: {allowed-commands: [git log]}\n"
    files = {
        "skill-runtime.json": manifest(*tools, name="older"),
        "other.py": "",
        "SKILL.md": skill_md(more=more),
    }
    make_skill(
        files=files,
        declare={"write": ["$OUTPUT"]},
        capability={"inputs": {"properties": {"b": {}}}},
    )
    assert [(each["code"], each["message"].partition(". ")[0]) for each in findings()] == [
        ("X_DISAGREEMENT", message)
        for message in (
            'SKILL.md requires the program "jq", but the contract does not',
            'SKILL.md requires the variable "KEY", but the contract does not',
            '`allowed-commands` has "git", which the contract may not run',
            'The manifest is for "older", but SKILL.md says "demo"',
            'The contract gives "tool" filesystem-write, but the manifest does not',
            'The manifest gives "tool" network, but the contract does not',
            "The contract implies that readOnlyHint is false",
            'The contract has the input "b", which this schema lacks',
            'No single capability is the tool "other", so it will not run',
        )
    ]


def test_init_drafts_a_contract_that_agrees_with_the_manifest(fixtures):
    skillpact("init", fixtures / "tools/word-tools")
    assert [each["code"] for each in findings(fixtures / "tools/word-tools")] == [
        "UNCONFIRMED_DRAFT",
        "NO_TESTS",
    ]
    tools = Registry.load(fixtures / "tools").tools
    assert [(tool.name, tool.capabilities) for tool in tools] == [
        ("count_words", []),
        ("save_note", ["filesystem-write"]),
    ]


def test_what_is_found_and_listed():
    for folder in (
        "root",
        "root/skills/b",
        "root/skills/a",
        "root/skills/a/deeper",
        "root/other",
        "elsewhere",
    ):
        with_manifest(
            folder=folder, name=Path(folder).name, capabilities=["network"] * (folder == "root")
        )
    os.symlink(Path("elsewhere").resolve(), "root/skills/linked")
    listed = skillpact("list", "--root", "root").json
    assert [each["name"] for each in listed] == ["root", "a", "b", "elsewhere"]
    assert listed[0] == {
        "name": "root",
        "description": "D",
        "skill": "root",
        "engine": "python",
        "capabilities": ["network"],
    }
    summary = skillpact("validate", "--root", "root", "--manifest", "other/skill-runtime.json").json
    assert (summary["manifestCount"], summary["toolCount"], summary["tools"][0]["name"]) == (
        1,
        1,
        "other",
    )
    assert (
        "outside the root"
        in skillpact(
            "list", "--root", "root", "--manifest", "../elsewhere/skill-runtime.json"
        ).stderr
    )
    assert "No tool was found" in skillpact("list", "--root", Path.home()).stderr


def test_lookup_filters_and_collisions():
    make_skill("root/one", files={"SKILL.md": skill_md("one", "disable-model-invocation: true\n")})
    make_skill(
        "root/two",
        declare={"network": ["a.example"]},
        files={"SKILL.md": skill_md("two", "userInvocable: false\n")},
    )
    for folder in ("root/skills/a", "root/skills/b"):
        with_manifest(folder=folder, name="same")
    registry = Registry.load("root")
    assert [registry.get(name).name for name in ("one_tool", "two/tool", "b/same")] == [
        "one_tool",
        "two_tool",
        "same",
    ]
    assert {name: len(tools) for name, tools in registry.collisions.items()} == {"same": 2}
    for name, said in (
        ("same", "a/same or b/same"),
        ("tool", "one/tool or two/tool"),
        ("one_tol", "Did you mean"),
    ):
        with pytest.raises(SkillError, match=said):
            registry.get(name)
    for terms, names in (
        ({"capability": "network"}, ["two"]),
        ({"model_invocable": False}, ["one"]),
        ({"user_invocable": True, "engine": "python3"}, ["one"]),
    ):
        assert [tool.skill_name for tool in registry.find(**terms)] == names
    assert "one" not in [tool.skill_name for tool in registry.for_models().tools]
    assert 'The tool "same" is in' in skillpact("list", "--root", "root").stderr


@pytest.mark.parametrize(
    "files", [{"skill.contract.json": "{"}, {"SKILL.md": "---\na: b: c\n---\n"}]
)
def test_a_manifest_does_not_stand_in_for_what_cannot_be_read(files):
    with_contract("", files={"skill-runtime.json": manifest(), **files})
    registry = Registry.load("root")
    assert (registry.tools, len(registry.warnings)) == ((), 1)
