import copy
import json
from pathlib import Path

import pytest

from helpers.machine import ROOT
from helpers.skills import contract, skillpact, write

OS = "os-capability"
AUDIO = json.loads((ROOT / "fixtures/interop/audio-tools.json").read_text())


def entry(name, tool_id, **more):
    return {"id": name, "lifecycle": "STABLE", "tool_id": tool_id, **more}


def test_each_tool_becomes_a_capability(imported):
    draft = imported(AUDIO, OS)["contract"]
    edit, measure = draft["capabilities"]
    assert draft["skill"] == {"name": "audio-tools", "version": "1.2.0"}
    assert (edit["id"], edit["destructive"], edit["effects"]) == ("edit", False, [])
    assert (measure["id"], measure["outputs"]) == ("measure-level", {"type": "object"})
    assert draft["x"]["os"]["order"] == ["audio.trim", "audio.loudness", "audio.fade"]
    assert draft["requirements"] == {"skills": [{"name": "media-probe", "version": ">=1.0,<2.0"}]}
    doubts = " ".join(draft["x"]["import"]["uncertain"])
    assert "mutates_input" in doubts
    assert "contract_version" in doubts


def test_capability_ids_are_cleaned_and_kept_apart(imported):
    tools = ["os/A_b", "os/a-b-2", "os/a b", "os/x/-y_", "os/__", "other/Z", "os/a--b"]
    provides = [entry(str(number), tool) for number, tool in enumerate(tools)]
    capabilities = imported({"id": "os", "provides": provides}, OS)["contract"]["capabilities"]
    expected = ["a-b", "a-b-2", "a-b-3", "x.y", "tool", "other.z", "a-b-4"]
    assert [each["id"] for each in capabilities] == expected


@pytest.mark.parametrize(
    ("one", "other", "lifted"),
    [
        ({"input_schema": {"type": "object"}}, {"input_schema": {"type": "object"}}, ["inputs"]),
        ({"input_schema": {"type": "object"}}, {}, []),
        ({"input_schema": {"const": 1}}, {"input_schema": {"const": True}}, []),
        ({"input_schema": {"type": "file"}}, {"input_schema": {"type": "file"}}, []),
        ({"mutates_input": True}, {}, ["destructive"]),
        ({"mutates_input": True}, {"mutates_input": False}, []),
        ({"mutates_input": "yes"}, {}, []),
    ],
)
def test_only_what_the_entries_agree_on_is_lifted(imported, one, other, lifted):
    document = {"id": "os", "provides": [entry("a", "t", **one), entry("b", "t", **other)]}
    [capability] = imported(document, OS)["contract"]["capabilities"]
    assert [key for key in ("inputs", "destructive") if key in capability] == lifted


@pytest.mark.parametrize(
    ("document", "name"),
    [
        ({"skill_id": "a", "skill": {"id": "b"}, "id": "c"}, "a"),
        ({"skill": {"id": "b.x"}, "id": "c"}, "b-x"),
        ({"skill": "b", "id": "c", "package": "Not Valid"}, "c"),
        ({"id": "c", "package": "c-skill"}, "c-skill"),
        ({"id": "音"}, "unnamed-skill"),
    ],
)
def test_the_name(imported, document, name):
    assert imported(document, OS)["contract"]["skill"]["name"] == name


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ([], "must be an object"),
        ({"provides": []}, 'Add the key "skill_id"'),
        ({"id": "a", "provides": [entry("x", "t"), entry("x", "u")]}, '"x" is provided twice'),
        ({"id": "a", "provides": [entry("x", "t", lifecycle="stable")]}, 'Did you mean "STABLE"'),
        ({"id": "a", "provides": [{"id": "x", "lifecycle": "STABLE"}]}, 'lacks the key "tool_id"'),
    ],
)
def test_an_invalid_document_is_refused(imported, document, message):
    assert message in imported(document, OS)["error"]


def test_a_contract_without_a_stored_view_is_exported_with_its_guesses(export):
    capability = {"entry": {"mcp_tool": "do"}, "inputs": {"type": "object"}, "destructive": False}
    skills = [{"name": "a", "version": "1.2"}, {"name": "b"}, {"name": "c", "version": "1", "optional": True}]  # fmt: skip
    result = export(contract(capability=capability, requirements={"skills": skills}), OS)
    del result["document"]["x-skillpact"]
    provided = entry("tool", "demo/do", lifecycle="EXPERIMENTAL")
    assert result["document"] == {
        "skill_id": "demo",
        "version": "1.0.0",
        "provides": [provided | {"input_schema": {"type": "object"}, "mutates_input": False}],
        "dependencies": [{"skill_id": "a", "version_range": ">=1.2"}],
    }
    assert [line.partition(":")[0] for line in result["guessed"]] == [
        "capabilities[0]",
        "capabilities[0].destructive",
        "requirements.skills[0].version",
    ]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"id": "a", "version": "0.1.0"}, {"id": "a", "version": "1.0.0"}),
        ({"id": "a"}, {"id": "a", "version": "1.0.0"}),
        ({"id": "a", "version": "2026.1"}, {"id": "a", "version": "2026.1"}),
        ({"skill": {"id": "a", "version": "0.1.0"}}, {"skill": {"id": "a", "version": "1.0.0"}}),
    ],
)
def test_the_version_replaces_a_semver_one_where_it_stands(export, stored, expected):
    document = export(contract(x={"os": {"document": stored}}), OS)["document"]
    assert document.items() >= expected.items()
    assert document.keys() - expected.keys() == {"provides", "x-skillpact"}


def test_a_damaged_stored_view_is_refused_on_its_line(export):
    result = export(contract(capability={"x": {"os": {"provides": [{"id": "a"}]}}}), OS)
    assert result["error"].startswith("demo/skill.contract.json:1:")
    assert 'lacks the key "tool_id"' in result["error"]


def test_an_invalid_export_fails_and_is_not_written(export):
    stored = {"tool_id": "t", "provides": [{"id": "a", "lifecycle": "BETA"}]}
    result = export(contract(capability={"x": {"os": stored}}), OS, "-o", "out.json")
    assert (result["ok"], Path("out.json").exists()) == (False, False)
    assert '"provides[0].lifecycle" is "BETA"' in result["schema_errors"][0]


def test_against_lists_each_difference(imported, export):
    draft, theirs = imported(AUDIO, OS)["contract"], copy.deepcopy(AUDIO)
    theirs["provides"].reverse()
    theirs |= {"dependencies": [], "not_provided": []}
    write(".", {"theirs.json": json.dumps(theirs)})
    result = export(draft, OS, "--against", "theirs.json")
    assert (result["ok"], result["mismatches"]) == (True, [])

    theirs |= {"skill_id": "audio", "version": "1.3.0"}
    theirs["provides"][0]["id"] = "audio.duck"
    theirs["provides"][2] |= {"mutates_input": 0, "note": None}
    write(".", {"theirs.json": json.dumps(theirs)})
    ran = skillpact("convert", "demo", "--to", OS, "--against", "theirs.json")
    assert ran.status == 1
    assert ran.json["mismatches"] == [
        'identity: the contract gives "audio_tools", the file "audio"',
        'version: the contract gives "1.2.0", the file "1.3.0"',
        'provides "audio.trim", mutates_input: the contract gives false, the file 0',
        'provides "audio.trim", note: the contract gives nothing, the file null',
        'provides "audio.fade": only in the contract',
        'provides "audio.duck": only in the file',
    ]


def test_against_an_invalid_file_is_refused(export):
    write(".", {"theirs.json": '{"id": "a", "provides": [7]}'})
    assert export(contract(), OS, "--against", "theirs.json")["error"].startswith(
        "theirs.json:1:26"
    )
