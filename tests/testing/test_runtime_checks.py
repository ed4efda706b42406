import json

import pytest

from helpers.skills import failures, run_tests, shell, skillpact

pytestmark = pytest.mark.usefixtures("sandbox")


def events(*changes, tags=()):
    plain = {"event": "progress", "step": "load", "percent": 50, "eta_s": None}
    lines = "\n".join(
        json.dumps({k: v for k, v in (plain | c).items() if v != "absent"}) for c in changes
    )
    return {"run": ["sh", "-c", 'echo log >&2; echo "$0" >&2', lines], "tags": list(tags)}


def test_progress_events():
    cases = {
        None: events({}, {"percent": None}, {"step": "save", "extra": 1}, tags=["progress"]),
        "PROGRESS_MISSING": events(tags=["progress"]),
        "percent fell from 50 to 10": events({}, {"percent": 10}, {"percent": 20}),
        '"percent" is 101': events({"percent": 101}),
        '"percent" is true': events({"percent": True}),
        '"eta_s" is missing': events({"eta_s": "absent"}),
        'the step "other" is not "load" or "save"': events({"step": "other"}),
    }
    progress = {"stream": "stderr", "steps": ["load", "save"]}
    result = run_tests(cases=cases.values(), x={"runtime": {"progress": progress}})
    assert result["cases"][0]["progress_events"] == 3
    for wanted, case in zip(cases, result["cases"], strict=True):
        assert [wanted in text and text.startswith("PROGRESS_") for text in case["failures"]] == [
            True
        ] * bool(wanted)


def test_a_capability_can_switch_progress_off():
    shape = {
        "x": {"runtime": {"progress": {"stream": "stderr"}}},
        "cases": [events(tags=["progress"])],
    }
    assert failures(run_tests(capability={"x": {"runtime": {"progress": False}}}, **shape)) == []


def test_error_classes_and_the_declares_output():
    root = {"runtime": {"errors": {"code_path": "fault.id", "classes": {"BUSY": "transient"}}}}
    own = {
        "runtime": {"errors": {"classes": {"BAD": "input"}}, "idempotency": "content_equivalent"}
    }
    cases = [
        {"run": ["printf", f'log\\n{{"fault": {{"id": {code}}}}}']}
        for code in ('"BUSY"', '"BAD"', "7", '"ODD"')
    ]
    result = run_tests(cases=cases, x=root, capability={"x": own})
    assert [case.get("error_class") for case in result["cases"]] == [
        "transient",
        "input",
        None,
        None,
    ]
    assert [text.split(":")[0] for text in failures(result)] == ["ERROR_UNCLASSIFIED"]
    assert skillpact("conformance", "demo").json["declares"] == {
        "capabilities": 1,
        "error_classes": {"BAD": "input", "BUSY": "transient"},
        "idempotency": {"bit_exact": [], "content_equivalent": ["tool"], "none": []},
        "progress": [],
    }


def writing(script, name):
    return {"run": shell(script), "expect": {"files": [{"path": name}]}}


REPEATED = [
    writing("echo same >> a", "a"),
    writing("cat /proc/sys/kernel/random/uuid > b", "b"),
    writing("test -e ran && exit 2; touch ran c", "c"),
    {},
]


def test_bit_exact_cases_are_run_again():
    result = run_tests(cases=REPEATED, capability={"x": {"runtime": {"idempotency": "bit_exact"}}})
    same, random, once, no_file = (case["idempotency"] for case in result["cases"])
    assert same == {"mode": "bit_exact", "enforced": True, "compared": ["a"], "differs": []}
    assert (random["differs"], once["differs"], once["rerun_exit_code"]) == (["b"], ["c"], 2)
    assert no_file["skipped"] == "the case lists no output file"
    assert [text.split(":")[0] for text in failures(result)] == ["IDEMPOTENCY_DIFFERS"] * 2


def test_idempotent_cases_are_run_again_only_on_request_and_never_fail():
    shape = {"cases": REPEATED[1:2], "capability": {"idempotent": True}}
    assert "idempotency" not in run_tests(**shape)["cases"][0]
    [case] = run_tests("", "--check-idempotent", **shape)["cases"]
    assert (case["ok"], case["idempotency"]["differs"], case["idempotency"]["enforced"]) == (
        True,
        ["b"],
        False,
    )
