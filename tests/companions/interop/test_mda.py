import pytest

from helpers.skills import contract


def requires(result):
    return result["metadata"]["mda"]["requires"]


def lost(result):
    return [line.partition(":")[0] for line in result["lossy"]]


def scope(result, effect):
    permission = result["contract"]["permissions"][effect]
    return permission.get("scope", permission["level"])


@pytest.mark.parametrize(
    ("declared", "expected", "loss"),
    [
        (None, "none", None),
        (["a.example", "*.b.example"], ["a.example", "*.b.example"], None),
        (["**.a.example"], ["a.example", "*.a.example"], None),
        ("any", "public", "permissions.network.level"),
        (["@lan", "a.example"], ["a.example"], "permissions.network.scope"),
        (["@local"], "local", "permissions.network.scope"),
        (["@local", "a.example"], ["localhost", "127.0.0.1", "::1", "a.example"], "permissions.network.scope"),
    ],
)  # fmt: skip
def test_export_of_the_network(export, declared, expected, loss):
    result = export(contract(declare={"network": declared}), "mda")
    assert requires(result)["network"] == expected
    assert [path for path in lost(result) if "network" in path] == ([loss] if loss else [])


def test_export_of_requirements(export):
    requirements = {
        "binaries": [{"name": "jq", "version": "1.6"}, {"name": "fzf", "optional": True}],
        "runtimes": [{"name": "python3", "version": "3.9"}, {"name": "node", "version": ">=20, <23"}, {"name": "bun", "version": "new"}],
        "packages": [{"ecosystem": "pypi", "name": "rich"}],
        "skills": [
            {"name": "exact", "version": "==1.2.3"},
            {"name": "caret", "version": ">=1.2.0, <2"},
            {"name": "open", "version": "1.2.0"},
        ],
    }  # fmt: skip
    result = export(contract(requirements=requirements), "mda")
    assert requires(result)["packages"] == ["jq", "rich"]
    assert requires(result)["runtime"] == ["python3>=3.9", "node>=20", "node<23", "bun"]
    assert result["metadata"]["mda"]["depends-on"] == [
        {"name": "exact", "version-range": "1.2.3"},
        {"name": "caret", "version-range": "^1.2.0"},
    ]
    assert {path for path in lost(result) if path.startswith("requirements")} == {
        "requirements.binaries[1]",
        "requirements.binaries[].version",
        "requirements.runtimes[].version",
        "requirements.packages[].ecosystem",
        "requirements.skills[2]",
    }


def test_stored_keys_cannot_overrule_the_permissions(export):
    stored = {"network": "public", "Bad Key": 1, "gpu": 1, "cost-hints": {"paid-apis": ["x"]}}
    result = export(contract(x={"mda": stored}), "mda")
    assert requires(result) == {"tools": ["Bash"], "network": "none", "gpu": 1}
    assert {"x.mda.network", "x.mda.Bad Key", "x.mda.cost-hints"} <= set(lost(result))


def test_a_source_file_and_its_compiled_form_give_the_same_draft(imported):
    fields = {"version": "1.2.0", "requires": {"tools": ["Read"], "network": ["a.example"]}}
    source = imported({"name": "demo", **fields}, "mda")
    assert source == imported({"name": "demo", "metadata": {"mda": fields}}, "mda")
    assert source["contract"]["skill"] == {"name": "demo", "version": "1.2.0"}
    assert (scope(source, "read"), scope(source, "network")) == ("any", ["a.example"])


def test_two_blocks_that_disagree_are_refused(imported):
    text = "requires: {network: none}\nmetadata: {mda: {requires: {network: public}}}"
    assert imported(text, "mda")["error"].startswith('source.md:2:1: "requires" is also under')


def test_silence_is_not_taken_for_a_promise(imported):
    silent = imported("name: demo", "mda")["uncertain"]
    assert any("nothing of read, write, network, exec, spend and send" in line for line in silent)
    offline = imported("requires: {network: none}", "mda")["uncertain"]
    assert any("nothing of read, write, exec, spend and send" in line for line in offline)


@pytest.mark.parametrize(
    ("block", "expected", "doubt"),
    [
        ("network: local", ["@local"], "link-local"),
        ("network: public", "any", "no scope"),
        ("tools: [websearch]", "any", "no scope"),
        ("tools: [WebFetch], network: none", "any", "rules it out"),
        ("tools: [WebFetch], network: [a.example]", ["a.example"], None),
        ("network: []", "none", None),
        ("network: ['@local', 'https://a.example/x', '::1']", ["::1"], "is left out"),
    ],
)
def test_import_of_the_network(imported, block, expected, doubt):
    result = imported(f"requires: {{{block}}}", "mda")
    doubts = " ".join(line for line in result["uncertain"] if "permissions.network" in line)
    assert scope(result, "network") == expected
    assert doubt in doubts if doubt else not doubts


def test_import_of_requirements(imported):
    block = {
        "packages": ["jq", "@a/b", "left-pad@^0.2.3", "rich>=13,<14", "odd@next"],
        "runtime": ["node>=20", "node<23", "g++", "python 3.12"],
    }
    skills = [{"name": "a", "version-range": "^1.2.0", "digest": "sha256:00"}]
    result = imported({"requires": block, "depends-on": skills}, "mda")
    assert result["contract"]["requirements"] == {
        "binaries": [{"name": "jq"}],
        "packages": [
            {"ecosystem": "npm", "name": "@a/b"},
            {"ecosystem": "npm", "name": "left-pad", "version": ">=0.2.3,<0.3.0"},
            {"ecosystem": "pypi", "name": "rich", "version": ">=13,<14"},
            {"ecosystem": "npm", "name": "odd"},
        ],
        "runtimes": [
            {"name": "node", "version": ">=20,<23"},
            {"name": "g++"},
            {"name": "python", "version": "==3.12"},
        ],
        "skills": [{"name": "a", "version": ">=1.2.0,<2.0.0"}],
    }
    for words in ('"jq" may be a package', 'range "next" of "odd"', 'digest of "a"'):
        assert any(words in line for line in result["uncertain"])


def test_keys_without_a_counterpart_come_back(imported, export):
    block = {
        "tools": ["Read"],
        "network": "none",
        "cost-hints": {"tokens-per-call": 500, "paid-apis": ["maps"]},
        "model": {"vision": True},
    }
    draft = imported({"requires": block}, "mda")["contract"]
    assert requires(export(draft, "mda")) == block
