from pathlib import Path

import pytest

from helpers.skills import codes, findings, make_skill, skillpact, text_at, write
from skillpact.skill.contract import VERSIONS


def put(path, value):
    """An edit that sets the value at a path such as `capabilities.0.id`."""

    def edit(data):
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        for step in steps:
            data = data[step] if isinstance(data, list) else data.setdefault(step, {})
        data[last] = value

    return edit


def both(*edits):
    return lambda data: [edit(data) for edit in edits]


def tool(key, value):
    return put(f"capabilities.0.{key}", value)


def declared(effect, *scope):
    return both(
        put(f"permissions.{effect}", {"level": "scoped", "scope": scope}),
        tool("effects", ["exec", effect]),
    )


def sometimes(effect, *scope):
    return tool("conditional_effects", [{"effect": effect, "when": "asked", "scope": scope}])


def twin(data):
    data["capabilities"].append(dict(data["capabilities"][0]))


def classes(**codes):
    return {"runtime": {"errors": {"classes": codes}}}


# The code, the edit that causes it, the text at the finding's column, and words of its message.
MISTAKES = [
    ("CONTRACT_VERSION_UNSUPPORTED", put("contract_version", "0.9"), '"0.9"', "upgrade"),
    ("CONTRACT_VERSION_UNSUPPORTED", put("contract_version", 0.8), "0.8", "in quotes"),
    ("SCHEMA", put("permisions", {}), '"permisions"', "unknown key"),
    (
        "SCHEMA",
        lambda c: c.update(permisions=c.pop("permissions")),
        '"permisions"',
        'mean "permissions"',
    ),
    ("SCHEMA", put("permissions.read.level", "nome"), '"nome"', 'mean "none"'),
    ("SCHEMA", put("skill.version", "1.0.0\n"), '"1.0.0\\n"', '"1.0.0"'),
    ("SCHEMA", put("tests.cases.0.run", "python3 tool.py"), '"python3 t', '["python3", "tool.py"]'),
    ("SCHEMA", lambda c: c["permissions"].pop("send"), '"permissions"', 'lacks the key "send"'),
    ("SCHEMA", tool("effects", ["exec", "exec"]), "[", 'repeats "exec"'),
    ("SCHEMA", put("x", {"Mine": 1}), '"Mine"', "lower-case"),
    ("NAME_MISMATCH", put("skill.name", "other"), '"other"', '"demo"'),
    (
        "HIGH_RISK",
        both(put("permissions.send.level", "any"), tool("effects", ["exec", "send"])),
        '"any"',
        "limit",
    ),
    ("UNKNOWN_SCOPE_TOKEN", declared("network", "@lan"), '"@lan"', "@local"),
    ("UNKNOWN_VARIABLE", declared("write", "$OUPUT/x"), '"$OUPUT/x"', 'mean "$OUTPUT"'),
    ("SCOPE_TRAVERSAL", declared("read", "ok", "a/../b"), '"a/../b"', "plain path"),
    ("SCOPE_TRAVERSAL", declared("write", "out/"), '"out/"', '"out/**"'),
    (
        "SCOPE_WIDENED",
        tool("effect_scopes", {"exec": ["python3", "curl"]}),
        '"curl"',
        "permissions.exec",
    ),
    ("SCOPE_WIDENED", tool("effect_scopes", {"exec": []}), "[]", "empty list"),
    ("SCOPE_WIDENED", tool("effect_scopes", {"network": ["a.test"]}), '"a.test"', '"none"'),
    (
        "SCOPE_WIDENED",
        both(declared("network", "*.a.test"), sometimes("network", "a.test")),
        '"a.test"',
        "reach",
    ),
    ("UNUSED_PERMISSION", put("permissions.read.level", "any"), '"any"', "no capability"),
    ("DUP_CAPABILITY", twin, '"tool"', "already"),
    ("UNDECLARED_EFFECT", tool("effects", ["exec", "write"]), '"write"', "permissions.write"),
    ("UNDECLARED_EFFECT", sometimes("send"), '"send"', "permissions.send"),
    ("DESTRUCTIVE_NO_EFFECT", tool("destructive", True), "true", "does not write"),
    (
        "BAD_SUBSCHEMA",
        tool("inputs", {"properties": {"a": {"type": "strng"}}}),
        '"strng"',
        'mean "string"',
    ),
    (
        "UNKNOWN_REQUIREMENT",
        both(put("requirements.binaries", [{"name": "ffmpeg"}]), tool("requires", ["fmpeg"])),
        '"fmpeg"',
        'mean "ffmpeg"',
    ),
    ("UNKNOWN_FEATURE_KIND", tool("requires_features", ["codec:x"]), '"codec:x"', "features_check"),
    ("UNKNOWN_FEATURE_KIND", tool("optional_features", [{"feature": "codec:x"}]), "{", "codec"),
    (
        "ENTRY_MISSING",
        tool("entry", {"cli": ["$SKILL_DIR/tol.py"]}),
        '"$SKILL_DIR/tol',
        'mean "tool.py"',
    ),
    (
        "ENTRY_MISSING",
        tool("entry", {"cli": ["$SKILL_DIR/../demo/tool.py"]}),
        '"$SKILL_DIR/..',
        "not in",
    ),
    ("NO_ENTRY", tool("entry", {}), '"tool"', "how it is called"),
    ("TEST_UNDECLARED_NETWORK", put("tests.cases.0.network", True), "true", "permissions.network"),
    ("NO_TESTS", put("tests.cases", []), '"tests"', "L2"),
    ("UNTESTED_CAPABILITY", put("tests.cases.0.capability", ""), '"tool"', "No case"),
    ("UNCONFIRMED_DRAFT", tool("summary", "TODO(init)"), '"TODO(', "1 marker"),
    ("UNCONFIRMED_DRAFT", put("x.init.uncertain", ["/a"]), "[", "draft"),
    ("RUNTIME_DECL", put("x.runtime", None), "null", "an object"),
    ("RUNTIME_DECL", put("x.runtime.errors", [1]), "[", "an object"),
    ("RUNTIME_DECL", tool("x.runtime.progress", {"stream": "stdrr"}), '"stdrr"', 'mean "stderr"'),
    (
        "RUNTIME_DECL",
        both(put("x", classes(A="input")), tool("x", classes(A="engine"))),
        '"engine"',
        "one class",
    ),
    (
        "RUNTIME_DECL",
        both(tool("idempotent", True), tool("x.runtime.idempotency", "none")),
        '"none"',
        "contradicts",
    ),
    (
        "X_EXPECT_INEFFECTIVE",
        put("tests.cases.0.expect.stdout_json", [{"path": "a", "equal": 1}]),
        '"equal"',
        'mean "equals"',
    ),
]


@pytest.mark.parametrize(("code", "edit", "text", "words"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_one_mistake_gives_one_finding_on_its_value(code, edit, text, words):
    [finding] = findings(make_skill(edit=edit))
    assert finding["code"] == code
    assert text_at(finding).startswith(text)
    assert words in finding["message"]
    assert list(finding) == ["level", "code", "message", "where", "file", "line", "column"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_valid_contract_has_no_finding(version):
    assert (
        findings(make_skill(contract_version=version, x={"init": 7, "mine": "TODO(later)"})) == []
    )


@pytest.mark.parametrize(("version", "level"), [("0.7", "warn"), ("0.8", "error")])
def test_severity_follows_the_version(version, level):
    make_skill(
        contract_version=version, cases=[{"network": True}], capability={"summary": "TODO(x)"}
    )
    assert [finding["level"] for finding in findings()] == [level, level]


def test_an_empty_scope_gets_both_of_its_codes():
    make_skill(edit=put("permissions.exec.scope", []))
    assert codes() == ["SCHEMA", "SCOPE_EMPTY"]


def test_a_misspelt_capability_is_offered_the_near_id():
    [error, _] = findings(make_skill(cases=[{"capability": "tol"}]))
    assert (error["code"], text_at(error)) == ("TEST_UNKNOWN_CAPABILITY", '"tol",')
    assert 'Did you mean "tool"?' in error["message"]


def test_one_mistake_does_not_hide_the_unrelated_ones():
    edit = both(put("skill.version", 1), tool("sumary", ""), tool("effects", ["exec", "write"]))
    make_skill(edit=edit, files={"SKILL.md": "# No frontmatter"})
    assert codes() == ["FRONTMATTER_MISSING", "SCHEMA", "SCHEMA", "UNDECLARED_EFFECT"]


@pytest.mark.parametrize(
    "edit",
    [
        both(put("requirments.binaries", [{"name": "jq"}]), tool("requires", ["jq"])),
        tool("id", "Tool"),
        tool("effects", ["exce"]),
        put("permissions.exec.level", "scope"),
        lambda data: data.update(test=data.pop("tests")),
    ],
)
def test_one_mistake_does_not_cause_others(edit):
    assert codes(make_skill(edit=edit)) == ["SCHEMA"]


def test_where_is_as_the_reference_has_it():
    edit = both(
        tool("colour", 1), tool("effects", ["exec", "write"]), put("permissions.read.level", "any")
    )
    places = [finding["where"] for finding in findings(make_skill(edit=edit))]
    assert places == ["/capabilities/0", "/permissions/read", "/capabilities/0"]


def test_a_contract_as_windows_saves_it_only_gets_a_warning():
    path = make_skill() / "skill.contract.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (codes(), skillpact("validate", "demo").status) == (["X_BOM"], 0)


def test_a_missing_contract_points_to_a_misnamed_one():
    (make_skill() / "skill.contract.json").rename("demo/skill-contract.json")
    [finding] = findings()
    assert finding["code"] == "CONTRACT_MISSING"
    assert "skill-contract.json" in finding["message"]


@pytest.mark.parametrize("name", ["skill.contract.json", "SKILL.md"])
def test_a_link_cannot_make_a_report_quote_another_file(name):
    write(".", {"token.json": "canary-value"})
    make_skill(files={name: None})
    Path("demo", name).symlink_to("../token.json")
    ran = skillpact("validate", "demo", "--format", "text")
    assert ran.status == 1
    assert "symbolic link" in ran.stdout
    assert "canary" not in ran.stdout


def test_an_oversized_contract_is_refused():
    make_skill(files={"skill.contract.json": " " * (8 * 2**20 + 1)})
    assert "8 MiB" in findings()[0]["message"]
