import json
import shlex
import shutil

import pytest

from helpers.skills import check, hash_and_sign, make_skill, process, skillpact, uncontracted, write

pytestmark = pytest.mark.usefixtures("sandbox")

FAILING = {"cases": [{}, {"expect": {"exit_code": 1}}]}


@pytest.mark.parametrize(
    ("shape", "arguments", "level", "is_ok", "words"),
    [
        ({}, [], "L2-tested", True, "not signed"),
        ({}, ["--min-level", "L3"], "L2-tested", False, "not signed"),
        ({}, ["--no-tests"], "L1-declared", True, "were not run"),
        ({"cases": []}, [], "L1-declared", True, "declares no test"),
        ({"cases": []}, ["--min-level", "L2"], "L1-declared", False, "declares no test"),
        (FAILING, [], "L1-declared", False, "1 of 2 cases failed"),
        (FAILING, ["--min-level", "L1"], "L1-declared", True, "1 of 2 cases failed"),
        ({"setup": ["false"]}, [], "L1-declared", False, "setup failed"),
        (
            {"requirements": {"binaries": [{"name": "absent"}]}},
            [],
            "L1-declared",
            False,
            "needs absent",
        ),
        ({"cases": [{"skip_unless_env": ["A"]}]}, [], "L1-declared", True, "network cut off"),
        ({"cases": [{"skip_unless_env": ["A"]}, {}]}, [], "L2-tested", True, "not signed"),
        (
            {"cases": [{"network": True}], "declare": {"network": ["a.invalid"]}},
            [],
            "L1-declared",
            True,
            "network cut off",
        ),
        ({"kind": "other"}, ["--min-level", "L1"], "none", False, "1 error"),
    ],
)
def test_the_level_and_the_verdict(shape, arguments, level, is_ok, words):
    make_skill(**shape)
    ran = skillpact("check", *arguments, "--format", "json")
    [skill] = ran.json["skills"]
    assert (ran.status, ran.json["ok"], ran.json["level"]) == (0 if is_ok else 1, is_ok, level)
    assert words in skill["reason"] + skill["next_step"]


def test_l3_needs_a_trusted_author():
    author = hash_and_sign(make_skill())
    reviewer = hash_and_sign("demo", "--role", "reviewer", key="reviewer.pem")
    stranger = skillpact("keygen", "stranger.pem").json["public_key"]
    levels = [
        check("--trusted-key", *keys)["level"]
        for keys in ([], [stranger], [reviewer], [stranger, author])
    ]
    assert levels == ["L2-tested", "L2-tested", "L2-tested", "L3-signed"]
    result = skillpact("conformance", "demo", "--trusted-key", f"{author} {reviewer}").json
    assert result["attestations"] == [{"key": reviewer, "role": "reviewer", "trusted": True}]


def test_the_advice_for_l3_works_on_a_contract_that_is_kept_elsewhere():
    (make_skill() / "skill.contract.json").rename("kept apart.json")
    options = ("demo", "--contract", "kept apart.json")
    advice = check(*options)["skills"][0]["next_step"].split("`")[1]
    key = skillpact("keygen", "KEYFILE").json["public_key"]
    for command in advice.split(" && "):
        assert skillpact(*shlex.split(command)[1:]).status == 0
    assert check(*options, "--trusted-key", key)["level"] == "L3-signed"


def test_a_contract_below_0_8_stops_at_l2():
    assert (
        check("--trusted-key", hash_and_sign(make_skill(contract_version="0.7")))["level"]
        == "L2-tested"
    )


def test_stale_hashes_give_no_level_but_the_tests_run_and_the_fix_is_printed():
    key = hash_and_sign(make_skill("my skills/demo"))
    write("my skills/demo", {"tool.py": "print('changed')"})
    [skill] = check("--trusted-key", key)["skills"]
    assert (skill["ok"], skill["level"], skill["tests"]["passed"]) == (False, "none", 1)
    assert (
        "skillpact hash 'my skills/demo' && skillpact sign 'my skills/demo' KEYFILE"
        in skill["next_step"]
    )


def test_one_broken_skill_never_stops_the_others():
    make_skill("a", files={"skill.contract.json": "{"})
    make_skill("b")
    make_skill("c", files={"SKILL.md": b"\xff"})
    uncontracted("d")
    report = check()
    assert [skill["level"] for skill in report["skills"]] == ["none", "L2-tested", "none", "none"]
    assert (report["level"], report["report_version"]) == ("none", 1)


def test_a_skill_past_a_limit_is_refused_alone(monkeypatch):
    monkeypatch.setattr("skillpact.skill.files.MAX_ENTRIES", 5)
    make_skill("a", files={f"data/{n}": "" for n in range(5)})
    make_skill("b")
    large, small = check()["skills"]
    assert ([finding["code"] for finding in large["findings"]], small["ok"]) == (
        ["X_UNREADABLE"],
        True,
    )


def test_two_skills_with_one_name_are_reported():
    make_skill("a/demo"), make_skill("b/demo")
    findings = [finding for skill in check("--no-tests")["skills"] for finding in skill["findings"]]
    assert [(f["code"], f["file"], f["line"]) for f in findings] == [
        ("X_DUPLICATE_NAME", "a/demo/SKILL.md", 2),
        ("X_DUPLICATE_NAME", "b/demo/SKILL.md", 2),
    ]


def test_skills_without_a_contract_can_be_admitted():
    uncontracted("plain")
    make_skill("tested")
    assert not check()["ok"]
    assert check("--allow-uncontracted", "--min-level", "L2")["ok"]
    assert not check("--allow-uncontracted", "--min-level", "L3")["ok"]
    assert not check("plain", "--allow-uncontracted", "--contract", "misspelt.json")["ok"]
    write("plain", {"skill-contract.json": "{}"})
    assert (
        "rename it" in check("plain", "--allow-uncontracted")["skills"][0]["findings"][0]["message"]
    )
    write("plain", {"SKILL.md": "# No frontmatter"})
    assert not check("--allow-uncontracted")["ok"]


def test_finding_no_skill_is_a_failure():
    ran = skillpact("check", "--allow-uncontracted")
    assert (ran.status, "No skill was found" in ran.stdout) == (1, True)


def test_a_required_skill_may_be_anywhere_in_the_run():
    make_skill("plugins/a/helper", cases=[])
    make_skill("plugins/b/demo", requirements={"skills": [{"name": "helper"}]})
    assert check()["ok"]


def test_the_fixtures_are_at_the_levels_that_their_page_says(fixtures):
    report = check(
        fixtures / "skills",
        fixtures / "broken",
        "--trusted-key",
        (fixtures / "author.pub").read_text(),
    )
    assert {skill["name"]: skill["level"] for skill in report["skills"] if skill["ok"]} == {
        "commit-style": "L1-declared",
        "csv-summary": "L3-signed",
        "json-tidy": "L2-tested",
        "todo-scan": "L2-tested",
    }


def test_the_public_suite(public_data, tmp_path):
    for case in json.loads((public_data / "suite/expected.json").read_text()):
        folder = tmp_path / case["dir"]
        shutil.copytree(public_data / "suite" / case["dir"], folder, copy_function=shutil.copyfile)
        process("chmod", "-R", "u+w", folder)
        for path, target in case.get("symlinks", {}).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).symlink_to(target)
        result = skillpact("validate", folder).json
        found = {(finding["level"], finding["code"]) for finding in result["findings"]}
        wanted = {("error", code) for code in case["errors"]} | {
            ("warn", code) for code in case["warnings"]
        }
        assert (result["ok"], wanted - found) == (case["ok"], set()), case["dir"]
        assert any(("error", code) in found for code in case.get("errors_any", ())) == (
            "errors_any" in case
        )
        if "test" in case:
            tested = skillpact("test", folder).json
            failures = [text for each in tested["cases"] for text in each["failures"]]
            assert tested["ok"] == case["test"]["ok"], (case["dir"], failures)
            for prefix in case["test"].get("failures_include", ()):
                assert any(text.startswith(prefix) for text in failures)


def test_the_acceptance_cases(public_data):
    import sys
    from pathlib import Path

    ran = process(
        sys.executable, public_data / "acceptance/run", Path(sys.executable).with_name("skillpact")
    )
    assert ran.status == 0, ran.stdout


def keys_of(value):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item)}
    members = value.items() if isinstance(value, dict) else ()
    return {(name, *inner) for name, member in members for inner in {(), *keys_of(member)}}


@pytest.mark.parametrize("command", ["validate", "test", "conformance", "verify", "hash"])
def test_every_json_key_of_the_reference_is_ours_too(reference, command):
    requirements = {
        "runtimes": [{"name": "python3"}],
        "skills": [{"name": "other", "optional": True}],
    }
    requirements["packages"] = [{"ecosystem": "pypi", "name": "absent", "optional": True}]
    cases = [{}, {"skip_unless_env": ["A"]}]
    hash_and_sign(
        make_skill(requirements=requirements, cases=cases, capability={"destructive": True})
    )
    ours, theirs = skillpact(command, "demo").json, process(reference, command, "demo").json
    assert keys_of(theirs) - keys_of(ours) == set()
    simple = [
        key for key, value in theirs.items() if isinstance(value, bool | int) or key == "level"
    ]
    assert {key: ours[key] for key in simple} == {key: theirs[key] for key in simple}


def test_the_commands_agree_on_a_requirement_that_no_case_needs():
    make_skill(cases=(), requirements={"binaries": [{"name": "no-such-program"}]})
    assert [skillpact(command, "demo").status for command in ("check", "conformance")] == [0, 0]
