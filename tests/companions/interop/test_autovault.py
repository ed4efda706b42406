import pytest

from helpers.skills import contract


def effects(result):
    return result["contract"]["capabilities"][0]["effects"]


@pytest.mark.parametrize(
    ("declare", "expected"),
    [
        ({}, {"network": False, "tools": ["proc.exec"]}),
        ({"read": "any", "exec": None}, {"network": False, "filesystem": "readonly", "tools": ["fs.read"]}),
        ({"write": ["$OUTPUT"], "network": ["a.example"], "exec": None}, {"network": True, "filesystem": "readwrite", "tools": ["fs.write", "http.fetch"]}),
    ],
)  # fmt: skip
def test_export_of_capabilities(export, declare, expected):
    frontmatter = export(contract(declare=declare), "autovault")["frontmatter"]
    assert frontmatter["capabilities"] == expected
    assert frontmatter["tools_required"] == expected["tools"]


def test_only_secrets_are_exported_and_an_optional_one_stays_optional(export, imported):
    secret = {"name": "TOKEN", "description": "For the API.", "secret": True}
    result = export(contract(requirements={"env": [secret, {"name": "LANG"}]}), "autovault")
    assert "requirements.env[]" in result["lossy"]
    draft = imported(result["frontmatter"], "autovault")["contract"]
    assert draft["requirements"] == {"env": [secret | {"required": False}]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("capabilities: {tools: [Bash]}", ["exec"]),
        ("capabilities: {tools: [Read, Edit]}", ["read", "write"]),
        ("tools_required: [shell.run, browser.open]", ["network", "exec"]),
        ("capabilities: {filesystem: readonly, network: false}", ["read"]),
        ("capabilities: {filesystem: readwrite, network: true}", ["read", "write", "network"]),
        ("capabilities: {filesystem: readonly, tools: [Write]}", ["read", "write"]),
        ("capabilities: {tools: [Bashful, fs.readdir]}", []),
    ],
)
def test_import_of_effects(imported, text, expected):
    assert effects(imported(text, "autovault")) == expected


@pytest.mark.parametrize(
    ("text", "version", "doubt"),
    [
        ("metadata: {version: 1.2.3}\nversion: 9.9.9", "1.2.3", []),
        ("version: 1.2.3", "1.2.3", []),
        ("version: 1.2", "0.0.0", ["skill.version: 1.2 is not three numbers"]),
        ("", "0.0.0", ["skill.version: the source gives none"]),
    ],
)
def test_import_of_the_version(imported, text, version, doubt):
    result = imported(text, "autovault")
    assert result["contract"]["skill"]["version"] == version
    assert [line for line in result["uncertain"] if line.startswith("skill.version")] == doubt


def test_import_of_the_rest(imported, export):
    source = {
        "name": "My_Skill",
        "description": "Long\n" * 100,
        "license": "MIT",
        "requires-secrets": [{"name": "TOKEN"}],
        "transformations": {"codex": {"fs.read": "read_file"}},
        "bin": {"setup": {"command": "bin/setup"}},
    }
    result = imported(source, "autovault")
    draft = result["contract"]
    assert draft["skill"] == {"name": "my-skill", "version": "0.0.0", "license": "MIT"}
    assert draft["capabilities"][0]["summary"] == ("Long " * 60)[:299] + "…"
    assert draft["requirements"]["env"] == [{"name": "TOKEN", "required": True, "secret": True}]
    assert any('"bin"' in line for line in result["uncertain"])
    assert export(draft, "autovault")["frontmatter"]["transformations"] == source["transformations"]
