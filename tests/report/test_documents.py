import json
import os
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from helpers.skills import commit, edit_contract, make_skill, skillpact

ODD = "<a href='x'>&[b](c)\x00\x1b\ufffe"


@pytest.fixture
def skills(sandbox):
    script = f"import sys; open('x', 'w'); sys.exit({ODD!r})"
    make_skill(
        "my skills/failing",
        script,
        cases=[{"id": ODD}, {"run": ["true"]}, {"skip_unless_env": ["A"]}],
    )
    make_skill("my skills/invalid", capability={"a": 1, "b": 1})
    make_skill("my skills/needy", requirements={"binaries": [{"name": "absent"}]})
    make_skill("my skills/low", cases=[])
    commit()
    make_skill("my skills/new")


def sarif_run():
    ran = skillpact("check", "--min-level", "L2", "--base", "HEAD", "--format", "sarif")
    assert ran.status == 1
    return ran.json


def test_sarif_has_what_github_requires(skills):
    [run] = sarif_run()["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert {
        "SCHEMA",
        "CASE_FAILED",
        "REQUIREMENT_UNMET",
        "BELOW_THE_BAR",
        "PERMISSION_WIDENED",
    } <= {r["ruleId"] for r in run["results"]}
    assert all(
        rule[key]["text"] != rule["id"]
        for rule in rules
        for key in ("shortDescription", "fullDescription", "help")
    )
    for result in run["results"]:
        [location] = (each["physicalLocation"] for each in result["locations"])
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert location["artifactLocation"]["uri"].startswith("my%20skills/")
        assert location["region"].keys() == {"startLine", "startColumn", "endLine", "endColumn"}
        assert "[b](" not in result["message"]["text"]


def test_sarif_fits_the_schema(skills):
    path = os.environ.get("SKILLPACT_TEST_SARIF_SCHEMA")
    if not path:
        pytest.skip("SKILLPACT_TEST_SARIF_SCHEMA is not set")
    schema = json.loads(Path(path).read_text())
    jsonschema.validate(sarif_run(), schema)
    jsonschema.validate(skillpact("check", "my skills/new", "--format", "sarif").json, schema)


def test_fingerprints_are_distinct_and_outlive_edits_around_them(skills):
    def fingerprints():
        results = sarif_run()["runs"][0]["results"]
        return [
            r["partialFingerprints"]["skillpact/v1"] for r in results if r["ruleId"] == "SCHEMA"
        ]

    before = fingerprints()
    first = {"id": "first", "summary": "", "effects": []}
    edit_contract(lambda data: data["capabilities"].insert(0, first), "my skills/invalid")
    assert (fingerprints(), len(set(before))) == (before, 2)


def test_junit(skills):
    root = ElementTree.fromstring(skillpact("check", "--format", "junit").stdout)
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == [
        "9",
        "4",
        "0",
        "1",
    ]
    failed = root.find("testsuite/testcase")
    assert failed.get("name").startswith("<a href='x'>&[b](c)\\x00")
    assert "undeclared write" in failed.find("failure").text
    assert "<a href" in failed.find("system-err").text


@pytest.mark.parametrize(
    ("options", "text"), [([], "L2-tested"), (["--min-level=L3"], "L2-tested, failing")]
)
def test_the_badge(sandbox, options, text):
    badge = ElementTree.fromstring(
        skillpact("check", make_skill(), *options, "--format", "badge").stdout
    )
    assert badge[0].text == f"SkillPact: {text}"
