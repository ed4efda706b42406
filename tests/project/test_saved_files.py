"""Files as people really type, paste and save them."""

import json
from pathlib import Path

import pytest

from helpers.skills import findings, make_skill, skill_md, skillpact, text_at, uncontracted, write


def first_error():
    return next(each for each in findings() if each["level"] == "error")


@pytest.mark.parametrize("start", ['license: "a\x85b"', 'license: "a\u2028b"', "\ufefflicense: 😀"])
def test_places_survive_what_only_yaml_counts_as_a_line_break_or_skips(start):
    make_skill(files={"SKILL.md": f"---\n{start}\nname: other\ndescription: An example.\n---\n"})
    assert text_at(first_error()) == "other"
    assert skillpact("check", "demo", "--fix", "--no-tests").status == 0
    assert f"{start}\nname: demo\n" in Path("demo/SKILL.md").read_text("utf-8")


@pytest.mark.parametrize("key", ["name", "description"])
def test_a_no_break_space_after_a_key_is_named(key):
    make_skill(files={"SKILL.md": skill_md().replace(f"{key}: ", f"{key}:\xa0")})
    error = first_error()
    assert "no-break space" in error["message"]
    assert text_at(error).startswith("\xa0")


def test_a_code_fence_around_json_is_named():
    contract = make_skill() / "skill.contract.json"
    contract.write_text(f"```json\n{contract.read_text()}\n```\n")
    assert "Markdown code fence" in first_error()["message"]


def test_text_where_only_some_numbers_will_do():
    make_skill()
    write("demo", {"skill-runtime.json": json.dumps({"manifestVersion": "1"})})
    messages = [each["message"] for each in findings()]
    assert '"manifestVersion" is "1", not 1. Write 1.' in messages


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_init_reads_scripts_and_requirements_in_the_encodings_of_windows(encoding):
    files = {
        "a.sh": "# café\r\ncurl https://sh.example.com\r\n",
        "b.py": "# café\r\nimport requests\r\nrequests.get('https://py.example.com')\r\n",
        "requirements.txt": "# café\r\nrequests>=2\r\n",
    }
    uncontracted("demo")
    write("demo", {name: text.encode(encoding) for name, text in files.items()})
    assert skillpact("init", "demo").status == 0
    draft = json.loads(Path("demo/skill.contract.json").read_text())
    assert sorted(draft["permissions"]["network"]["scope"]) == ["py.example.com", "sh.example.com"]
    assert [each["version"] for each in draft["requirements"]["packages"]] == [">=2"]
