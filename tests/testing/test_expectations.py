import json

import pytest

from helpers.skills import TOOL, failures, make_skill, run_tests, shell, skillpact

pytestmark = pytest.mark.usefixtures("sandbox")

DOCUMENT = '{"n": 1, "yes": true, "none": null, "items": [{"id": "a"}, {"id": "b"}], "a-b": [5]}'
RECURSIVE = {"$defs": {"t": {"type": "array", "items": {"$ref": "#/$defs/t"}}}, "$ref": "#/$defs/t"}


def at(path, **checks):
    return {"stdout_json": [{"path": path, **checks}]}


def printing(text):
    return ["printf", "%s", text]


def last(**expect):
    return {"stdout_json_mode": "last", **expect}


# The command, the expectation, and the failure, which is None where the case passes.
CASES = [
    (shell("exit 3"), {"exit_code": 3}, None),
    (shell("exit 3"), {}, "exit code: expected 0, got 3."),
    (shell("kill -9 $$"), {"exit_code": 137}, None),
    (
        ["no-such-program"],
        {"exit_code": 1},
        "cannot start no-such-program: No such file or directory.",
    ),
    (["echo", "a\0b"], {}, "cannot start: an argument or a variable holds a NUL character."),
    (shell(r"printf 'a\r\nb\377'"), {"stdout_contains": "a\nb"}, None),
    (shell("head -c 600000 /dev/zero; echo end"), {"stdout_contains": "end"}, None),
    (
        shell("echo a"),
        {"stdout_contains": "A"},
        'stdout: expected it to contain "A", but it does not.',
    ),
    (
        shell("echo a"),
        {"stderr_contains": "a"},
        'stderr: expected it to contain "a", but it is empty.',
    ),
    (printing(DOCUMENT), at("$.n", equals=1.0, min=1, max=1), None),
    (printing(DOCUMENT), at("items[1].id", equals="b"), None),
    (printing(DOCUMENT), at(".items.-2", equals={"id": "a"}), None),
    (printing(DOCUMENT), at("a-b.0", equals=5), None),
    (printing(DOCUMENT), at("none", equals=None), None),
    (printing(DOCUMENT), at("items[2]", exists=False), None),
    (
        printing(DOCUMENT),
        at("none", exists=False),
        "stdout_json none: expected no value, got null.",
    ),
    (printing(DOCUMENT), at("yes", equals=1), "stdout_json yes: expected 1, got true."),
    (printing(DOCUMENT), at("n", min=2), "stdout_json n: expected at least 2, got 1."),
    (
        printing(DOCUMENT),
        at("yes", max=2),
        "stdout_json yes: expected at most 2, got true, which is not a number.",
    ),
    (
        printing(DOCUMENT),
        at("item"),
        'stdout_json item: expected a value, but it is missing. Did you mean "items"?',
    ),
    (printing("log\n{}"), at("$"), "stdout is not JSON"),
    (printing("NaN"), at("$"), "stdout is not JSON"),
    (printing("[" * 5000), at("$"), "stdout is not JSON"),
    (
        printing('[x] log\n{"a":\n{"a": 2}\n}\n{"event": "progress"}\n[1] done'),
        last(**at("a.a", equals=2)),
        None,
    ),
    (printing("[[]]"), {"stdout_json_schema": RECURSIVE}, None),
    (
        printing("[[1]]"),
        {"stdout_json_schema": RECURSIVE},
        'stdout_json_schema: at /0/0: 1 is not of type "array".',
    ),
    (printing('"a"'), {"stdout_json_schema": {"format": "date", "pattern": "^(?!b)"}}, None),
    (
        printing("1"),
        {"stdout_json_schema": {"$ref": "file:///etc/hostname"}},
        "stdout_json_schema: the schema cannot be used",
    ),
    (printing('{"n": 1}'), {"validate_outputs": True}, None),
    (
        printing('{"n": "1"}'),
        {"validate_outputs": True},
        'validate_outputs: at /n: "1" is not of type "integer".',
    ),
    (
        shell("echo abc > a"),
        {"files": [{"path": "$WORKDIR/a", "min_bytes": 4}, {"path": "no", "exists": False}]},
        None,
    ),
    (
        shell("echo abc > b"),
        {"files": [{"path": "b", "min_bytes": 5}]},
        "file b: expected at least 5 bytes, got 4.",
    ),
    (
        shell("mkdir c"),
        {"files": [{"path": "c", "exists": False}]},
        "file c: expected none, but it exists.",
    ),
    (shell("mkdir g; echo > g/x"), {"files": [{"path": "g", "min_bytes": 1}]}, None),
    (["true"], {"files": [{"path": "d"}]}, "file d: expected it, but it is missing."),
    (["true"], {"files": [{"path": "$SKILL_DIR/tool.py", "min_bytes": 1}]}, None),
    (
        ["true"],
        {"files": [{"path": "../../etc/passwd"}]},
        "file ../../etc/passwd: it leads outside",
    ),
    (["ln", "-s", "/etc/passwd", "e"], {"files": [{"path": "e"}]}, "file e: it leads outside"),
    (["ln", "-s", "$WORKDIR/a", "f"], {"files": [{"path": "f", "min_bytes": 4}]}, None),
]


def test_every_expectation():
    outputs = {"$defs": {"n": {"type": "integer"}}, "properties": {"n": {"$ref": "#/$defs/n"}}}
    cases = [{"run": run, "expect": expect} for run, expect, _ in CASES]
    result = run_tests(cases=cases, capability={"outputs": outputs}, declare={"write": ["$OUTPUT"]})
    got = [
        [text[: len(wanted or text)] for text in case["failures"]]
        for case, (*_, wanted) in zip(result["cases"], CASES, strict=True)
    ]
    assert got == [[wanted] if wanted else [] for *_, wanted in CASES]


def test_validate_outputs_with_nothing_to_check_fails():
    [failure] = failures(run_tests("print('{}')", cases=[{"expect": {"validate_outputs": True}}]))
    assert 'no capability with "outputs"' in failure


def test_a_schema_made_to_explode_fails_its_case(monkeypatch):
    monkeypatch.setattr("skillpact.support.bounded.SECONDS", 1)
    twice = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    schema = {"$defs": {**twice, "d60": False}, "$ref": "#/$defs/d0"}
    [failure] = failures(run_tests("print(1)", cases=[{"expect": {"stdout_json_schema": schema}}]))
    assert "the schema cannot be used" in failure


def test_a_failure_shows_the_end_of_stderr_and_later_cases_still_run():
    script = "import sys; sys.exit('x' * 5000 + ' the cause' if sys.argv[1:] else 0)"
    result = run_tests(script, cases=[{"run": [*TOOL, "fail"]}, {}])
    assert (result["ok"], result["passed"], result["total"]) == (False, 1, 2)
    assert [case["stderr_tail"][-10:] for case in result["cases"]] == ["the cause\n", ""]


def test_a_failed_setup_ends_the_run():
    result = run_tests(setup=["true", "echo no disk >&2; exit 4"])
    assert (result["cases"], result["error"]) == ([], "setup failed: exit code 4: no disk")


def test_the_environment_of_a_case(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("OTHER", "host")
    script = "import json, os; print(json.dumps({**os.environ, 'cwd': os.getcwd()}))"
    wanted = {"cwd": "/skillpact/work", "HOME": "/skillpact/work/.home", "TZ": "UTC"}
    wanted |= {"SKILL_DIR": "/skillpact/skills/demo", "OWN": "/skillpact/work/x ${WORKDIR}"}
    checks = [{"path": name, "equals": value} for name, value in wanted.items()]
    expect = {"stdout_json": [*checks, {"path": "OTHER", "exists": False}]}
    assert (
        failures(
            run_tests(script, cases=[{"env": {"OWN": "$WORKDIR/x ${WORKDIR}"}, "expect": expect}])
        )
        == []
    )


def test_a_variable_reaches_only_the_cases_that_ask_and_only_when_allowed(monkeypatch):
    monkeypatch.setenv("TOKEN", "canary-value")
    cases = [{"skip_unless_env": ["TOKEN"]}, {"skip_unless_env": ["UNSET"]}, {}]
    make_skill(script="import os, sys; sys.exit(os.environ.get('TOKEN'))", cases=cases)
    result = skillpact("test", "demo").json
    assert (result["ok"], result["skipped"], result["passed"]) == (True, 2, 1)
    ran = skillpact("test", "demo", "--pass-env", "TOKEN", "UNSET")
    asked, unset, other = ran.json["cases"]
    assert (asked["stderr_tail"], unset["skip_reason"], other["ok"]) == (
        "***\n",
        "skip_unless_env not set",
        True,
    )
    assert "canary" not in ran.stdout


def test_a_secret_is_hidden_where_a_message_or_a_tail_would_cut_it(monkeypatch):
    monkeypatch.setenv("TOKEN", "canary-" * 30)
    script = "import os, sys; t = os.environ['TOKEN']; print(f'\"{t}\"'); sys.exit(t + '.' * 1100)"
    case = {"skip_unless_env": ["TOKEN"], "expect": at("$", equals=1)}
    result = run_tests(script, "--pass-env", "TOKEN", cases=[case])
    assert len(failures(result)) == 2
    assert "canary" not in json.dumps(result)


def test_a_secret_is_hidden_line_by_line_and_in_a_host_name(monkeypatch):
    monkeypatch.setenv("TOKEN", "First-Canary\nSecond-Canary")
    script = "import os, socket; a, b = os.environ['TOKEN'].split(); print(b); socket.gethostbyname(a + '.invalid')"
    result = run_tests(script, "--pass-env", "TOKEN", cases=[{"skip_unless_env": ["TOKEN"]}])
    assert result["effects"]["network"]["undeclared"] == ["***.invalid"]
    assert "canary" not in json.dumps(result).lower()


def test_only_picks_cases_and_refuses_an_unknown_id():
    make_skill(cases=[{"id": "first"}, {"id": "second"}])
    assert [case["id"] for case in skillpact("test", "demo", "--only", "second").json["cases"]] == [
        "second"
    ]
    ran = skillpact("test", "demo", "--only", "secnd")
    assert (ran.status, ran.json["error"]) == (
        1,
        'No case has the id "secnd". Did you mean "second"?',
    )


def test_an_invalid_contract_runs_nothing():
    result = run_tests(capability={"effects": ["exec", "send"]})
    assert (result["ok"], result["cases"], result["findings"][0]["code"]) == (
        False,
        [],
        "UNDECLARED_EFFECT",
    )
