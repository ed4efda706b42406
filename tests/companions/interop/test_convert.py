"""What the three formats share: reading, writing, and wrong usage."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from helpers.skills import codes, contract, edit_contract, make_skill, skillpact, write

FORMATS = ("mda", "autovault", "os-capability")
SAMPLES = dict(
    zip(FORMATS, ("link-check.mda", "release-notes.md", "audio-tools.json"), strict=True)
)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--to mda --from mda",
        "--to mda --against x.json",
        "--from os-capability --against x.json",
        "--from mda --contract x.json",
        "--to mda --force",
        "--to mda -o demo/SKILL.md --force",
    ],
)
def test_wrong_usage(options):
    ran = skillpact("convert", make_skill(), *options.split())
    assert (ran.status, ran.json["ok"]) == (2, False)


@pytest.mark.parametrize("name", FORMATS)
def test_a_draft_fails_validation_until_it_is_confirmed(fixtures, name):
    draft = skillpact("convert", fixtures / "interop" / SAMPLES[name], "--from", name).json
    folder = make_skill(draft["contract"]["skill"]["name"])
    options = ("--from", name, "-o", folder / "skill.contract.json", "--force")
    assert skillpact("convert", fixtures / "interop" / SAMPLES[name], *options).status == 0
    assert set(codes(folder)) - {"NO_ENTRY", "NO_TESTS"} == {"UNCONFIRMED_DRAFT"}
    assert "draft" in skillpact("convert", folder, "--to", name).json["guessed"][0]

    def confirm(data):
        data["x"]["import"]["uncertain"] = []
        for capability in data["capabilities"]:
            capability |= {"summary": "Known.", "entry": {"doc": "SKILL.md"}}

    edit_contract(confirm, folder)
    assert skillpact("validate", folder).status == 0


@pytest.mark.parametrize("name", FORMATS)
def test_a_bom_and_crlf_change_nothing(fixtures, name):
    sample = fixtures / "interop" / SAMPLES[name]
    clean = skillpact("convert", sample, "--from", name).json
    sample.write_bytes(b"\xef\xbb\xbf" + sample.read_bytes().replace(b"\n", b"\r\n"))
    assert skillpact("convert", sample, "--from", name).json == clean


def test_an_import_reads_a_skills_folder(fixtures):
    Path("notes").mkdir()
    shutil.copy(fixtures / "interop/release-notes.md", "notes/SKILL.md")
    skill = skillpact("convert", "notes", "--from", "autovault").json["contract"]["skill"]
    assert skill == {"name": "release-notes", "version": "0.3.0", "license": "Apache-2.0"}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("file", ["out.json", "out.yaml"])
def test_a_written_export_can_be_imported(name, file):
    assert skillpact("convert", make_skill(), "--to", name, "-o", file).json["path"] == file
    assert Path(file).read_text().startswith("{") == (file == "out.json" or name == "os-capability")
    draft = skillpact("convert", file, "--from", name).json["contract"]
    assert draft["skill"]["version"] == "1.0.0"


def test_nothing_is_overwritten_unasked():
    write(".", {"out.json": "mine"})
    command = ("convert", make_skill(), "--to", "mda", "-o")
    assert "--force" in skillpact(*command, "out.json").json["error"]
    assert Path("out.json").read_text() == "mine"
    assert skillpact(*command, "out.json", "--force").status == 0
    assert "metadata" in json.loads(Path("out.json").read_text())
    for place in ("demo", "absent/out.json"):
        assert "Cannot write" in skillpact(*command, place, "--force").json["error"]


def test_the_pointer_holds_the_hash_of_the_file_as_it_is():
    raw = b"\xef\xbb\xbf" + json.dumps(contract(), indent=1).replace("\n", "\r\n").encode()
    write(".", {"kept/other.json": raw})
    ran = skillpact("convert", make_skill(), "--to", "mda", "--contract", "kept/other.json")
    pointer = ran.json["metadata"]["skillpact"]
    assert (pointer["contract"], pointer["sha256"]) == (
        "other.json",
        hashlib.sha256(raw).hexdigest(),
    )


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "shape",
    [
        {"capability": {"effects": ["network"]}},
        {"capability": {"effect_scopes": {"exec": ["curl"]}}},
        {"permissions": {}},
    ],
)
def test_a_contract_without_one_meaning_is_not_exported(export, name, shape):
    assert export(contract(**shape), name)["error"].startswith("demo/skill.contract.json:1:")


@pytest.mark.parametrize(
    ("file", "text", "error"),
    [
        ("a.md", "---\nrequires:\n  tools:\n    - Read\n    - 7\n---\n", 'a.md:5:7: "requires.tools[1]" must be a string'),
        ("a.md", "---\nrequires:\n  network: a.example\n---\n", "a.md:3:12: \"requires.network\" cannot be"),
        ("a.md", "---\nrequires:\n  network: no\n---\n", 'a.md:3:12: "requires.network" cannot be "no"'),
        ("a.md", "---\nrequires:\n  Tools: [Read]\n---\n", 'a.md:3:3: "Tools" is not a valid key'),
        ("a.md", "---\nrequires:\n  network: none\n  network: public\n---\n", 'a.md:4:3: The key "network" appears twice'),
        ("a.md", "---\na: &a {network: none}\nrequires: {<<: *a}\n---\n", "a.md:3:12: Readers of this format disagree"),
        ("a.md", "---\nrequires: &a {more: *a}\n---\n", "deeper than 64 levels"),
        ("a.md", f"---\na: &a {'x' * 10**5}\nb: [{'*a,' * 10**4}]\n---\n", "100,000 values or 8 MiB"),
        ("a.md", "# Title\n", "a.md:1:1: This file has no frontmatter"),
        ("a.yaml", "name: demo\nrequires: 7\n", 'a.yaml:2:11: "requires" must be an object'),
        ("a.yaml", "# Notes\n---\nrequires: 7\n", 'a.yaml:3:11: "requires" must be an object'),
        ("a.yaml", "name: demo\n---\nrequires: {tools: [Bash]}\n", "a.yaml:2:1: The file is not valid YAML: a second document"),
        ("a.json", '{"name": "demo",}', "a.json:1:16: This is not valid JSON"),
        ("a.json", '{"requires": {"a": ' + "[" * 62 + "]" * 62 + "}}", "The draft would be unreadable"),
        ("a.json", '{"ok": true, "frontmatter": {}, "lossy": []}', "Export with `-o FILE`"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_bad_source_is_refused_with_its_place(file, text, error):
    write(".", {file: text})
    ran = skillpact("convert", file, "--from", "mda")
    assert (ran.status, error in ran.json["error"]) == (1, True), ran.json


@pytest.mark.parametrize("name", FORMATS)
def test_an_absent_source_is_refused(name):
    Path("empty").mkdir()
    for source in ("absent.json", "empty"):
        assert skillpact("convert", source, "--from", name).status == 1
        assert skillpact("convert", source, "--to", name).status == 1


def test_values_are_read_as_yaml_1_2(imported):
    text = "name: no\nrequires: {a: [on, 2026-01-02, 1:30, .nan, '1', 1, 2.5, True, ~]}"
    draft = imported(text, "mda")["contract"]
    assert draft["skill"]["name"] == "no"
    assert draft["x"]["mda"]["a"] == ["on", "2026-01-02", "1:30", ".nan", "1", 1, 2.5, True, None]


def test_a_sources_text_cannot_steer_the_terminal():
    write(".", {"a.json": json.dumps({"requires": {"tools": ["\x1b[2J\n::error::x\x9b"]}})})
    text = skillpact("convert", "a.json", "--from", "mda", "--format", "text").stdout
    assert all(
        line.isprintable() and not line.strip().startswith("::") for line in text.split("\n")
    )


@pytest.mark.parametrize("name", ["mda", "autovault"])
@pytest.mark.parametrize("tools", ["Bash(git log:*) Read", "[Bash, Read]"])
def test_the_tools_that_a_skill_is_allowed_give_their_effects(imported, name, tools):
    draft = imported(f"name: demo\nallowed-tools: {tools}", name)["contract"]
    assert draft["capabilities"][0]["effects"] == ["read", "exec"]
