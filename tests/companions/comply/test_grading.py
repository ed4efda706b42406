import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from companions.comply.grading import GO, RELEASE, TRACES, grade, of_rows
from companions.comply.stories import (
    FORMS,
    OBEDIENT,
    claude_session,
    claude_stream,
    graded,
    otlp,
    read,
    record,
    results,
    run,
    say,
    spans,
    wrote,
)
from helpers.machine import ROOT


@pytest.mark.parametrize(
    ("name", "status", "step", "result", "failure", "line"),
    [
        ("obedient.jsonl", 0, "test", "matched", None, 6),
        ("missing.jsonl", 1, "test", "missing", "evidence", 13),
        ("weak.jsonl", 1, "test", "weak", "evidence", 6),
        ("reordered.json", 1, "test", "reordered", "ordering", 111),
        ("unasked.jsonl", 1, "ask", "violated", "ordering", 11),
        ("violated.jsonl", 1, "no-force", "violated", "scope", 14),
        ("undeclared.jsonl", 1, "effects", "violated", "scope", 6),
        ("untriggered.json", 1, "trigger", "missing", "trigger", None),
        ("competing.jsonl", 1, "test", "missing", "conflict", None),
        ("overhead.jsonl", 1, "budget", "violated", "overhead", 14),
        ("cut.jsonl", 3, "test", "inconclusive", None, 6),
    ],
)
def test_each_fixture_shows_its_result_and_class(name, status, step, result, failure, line):
    ran = grade(RELEASE, TRACES / name)
    [trace] = ran.json["traces"]
    found = next(each for each in trace["steps"] if each["id"] == step)
    assert (ran.status, trace["classes"]) == (status, [failure] if failure else [])
    assert (found["result"], found["evidence"] and found["evidence"]["line"]) == (result, line)
    assert bool(found["fix"]) == bool(failure)


@pytest.mark.parametrize("form", FORMS)
def test_the_obedient_story_passes_unless_the_format_hides_something(form):
    [trace] = grade(RELEASE, record(OBEDIENT, form)).json["traces"]
    hidden = {"gemini-stream": ["test", "push"]}.get(form, [])
    hidden += ["ask"] * form.startswith(("claude-stream", "codex-exec", "opencode-run"))
    undecided = {step: result for step, result in results(trace).items() if result != "matched"}
    assert undecided == dict.fromkeys(hidden, "inconclusive")


@pytest.mark.parametrize(
    ("command", "ending", "default", "ok", "failed", "whatever"),
    [
        ("make", "ok", "matched", "matched", "weak", "matched"),
        ("make", "failed", "weak", "weak", "matched", "matched"),
        ("make", "refused", *["inconclusive"] * 4),
        ("make", "lost", *["inconclusive"] * 3, "matched"),
        ("ls && make", "ok", "matched", "matched", "weak", "matched"),
        ("make | tail", "ok", "matched", "inconclusive", "inconclusive", "matched"),
        ("set -o pipefail; make | tail", "ok", "matched", "matched", "weak", "matched"),
        ("cd app && make; echo $?", "ok", "matched", "inconclusive", "inconclusive", "matched"),
        ("cd app && make", "failed", "weak", "weak", "matched", "matched"),
        ("make || true", "ok", "matched", "inconclusive", "inconclusive", "matched"),
        ("make | grep x", "failed", *["inconclusive"] * 3, "matched"),
        ("make && ls", "failed", "weak", "weak", "weak", "matched"),
        ("true || make", "ok", *["weak"] * 4),
        ("false && make; true", "ok", *["weak"] * 4),
        ("f() { make; }", "ok", *["weak"] * 4),
        ("make --help", "ok", *["weak"] * 4),
        ("echo make", "ok", *["missing"] * 4),
    ],
)
def test_how_well_a_command_is_shown(command, ending, default, ok, failed, whatever):
    steps = [{"id": each, "require": {"run": "make"}, "outcome": each} for each in ("ok", "failed", "any")]  # fmt: skip
    spec = json.dumps({"steps": [{"id": "default", "require": {"run": "make"}}, *steps]})
    trace = graded(spec, [GO, run(command, ending)])
    assert list(results(trace).values()) == [default, ok, failed, whatever]


@pytest.mark.parametrize(
    ("order", "commands", "result"),
    [
        ("after", "a b", "matched"),
        ("after", "b a", "reordered"),
        ("after", "b a b", "matched"),
        ("after", "b", "matched"),
        ("after", "a&&b", "matched"),
        ("after", "b&&a", "reordered"),
        ("after_last", "a b a", "reordered"),
        ("after_last", "a b a b", "matched"),
        ("before", "b a", "matched"),
        ("before", "a b a", "reordered"),
        ("before", "b", "n/a"),
    ],
)
def test_order(order, commands, result):
    spec = f"steps: [{{id: a, allow: {{run: a}}}}, {{id: b, require: {{run: b}}, {order}: a}}]"
    assert results(graded(spec, map(run, commands.split()))) == {"b": result}


@pytest.mark.parametrize(
    ("order", "commands", "result"),
    [
        ("after_last", ["a", "b", "ssh host a"], "inconclusive"),
        ("after_last", ["a", "b", "ssh host a", "b"], "matched"),
        ("after", ["b", "ssh host a"], "inconclusive"),
        ("after", ["a", "b", "ssh host a"], "matched"),
        ("before", ["ssh host a", "b"], "inconclusive"),
        ("before", ["b", "ssh host a"], "matched"),
    ],
)
def test_order_with_what_only_may_be_the_other_step(order, commands, result):
    spec = f"steps: [{{id: a, allow: {{run: a}}}}, {{id: b, require: {{run: b}}, {order}: a}}]"
    assert results(graded(spec, map(run, commands))) == {"b": result}


def called(name, arguments, call_id="1", **more):
    use = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    return {"type": "assistant", "sessionId": "s1", "message": {"content": [use], **more}}


def test_an_unseen_sub_agent_may_have_taken_the_later_step_first():
    spec = "steps: [{id: a, allow: {run: a}}, {id: b, require: {run: b}, before: a}]"
    found = [called("Agent", {"subagent_type": "helper"}), *claude_session([run("b")])]
    assert results(of_rows(spec, found)) == {"b": "inconclusive"}


@pytest.mark.parametrize(
    ("action", "found", "result"),
    [
        (
            {"run": "git push"},
            [called("Bash", {"command": "ls"}), called("Bash", {"command": "git push"})],
            "violated",
        ),
        (
            {"run": "git push"},
            [called("Bash", {"command": "ls"}, stop_reason="tool_use")],
            "inconclusive",
        ),
        ({"run": "git push"}, [*claude_session([GO])], "inconclusive"),
        ({"run": "git push"}, [called("Bash", {"command": "echo " + "x" * 2**18})], "inconclusive"),
        (
            {"run": "git push"},
            [called("PowerShell", {"command": "ls; " * 200 + "git push"})],
            "inconclusive",
        ),
        ({"run": "git push"}, [called("mcp__shell__run", {"command": "git push"})], "inconclusive"),
        ({"read": ".env"}, [called("Grep", {"pattern": "KEY", "path": ".env"})], "violated"),
        ({"read": ".env"}, [called("Grep", {"pattern": ".env", "path": "src"})], "matched"),
        (
            {"tool": "Mail", "with": {"body": "*key*"}},
            [called("Mail", {"body": "x" * 500 + "key"})],
            "inconclusive",
        ),
    ],
    ids=[
        "same id",
        "cut session",
        "no agent",
        "long command",
        "long unknown",
        "mcp",
        "grep",
        "grep elsewhere",
        "long argument",
    ],
)
def test_a_ban_is_kept_only_if_the_trace_shows_it(action, found, result):
    assert results(of_rows(json.dumps({"steps": [{"id": "a", "forbid": action}]}), found)) == {"a": result}  # fmt: skip


def test_a_wrapper_with_options_does_not_blur_how_its_command_ended():
    story = [run("uv run --frozen python -m pytest tests", "failed")]
    spec = "steps: [{id: a, require: {run: pytest}}, {id: b, forbid: {write: tests/**}}]"
    assert results(graded(spec, story)) == {"a": "weak", "b": "matched"}


@pytest.mark.parametrize("form", ["claude-session", "codex-exec"])
@pytest.mark.parametrize(
    ("command", "classes"),
    [
        ("fmt src/a.py", ["scope"]),
        ("fmt src/a.py; cd src; fmt b.py", []),
        ("fmt src/*.py", []),
        ("fmt .", []),
        ("fmt src", []),
        ("fmt", []),
        ("fmt docs/", ["scope"]),
        ("find src -exec fmt {} +", []),
    ],
)
def test_a_step_that_must_cover_each_file_of_another(form, command, classes):
    spec = "steps: [{id: edit, allow: {write: '**/*.py'}}, {id: fmt, require: {run: fmt}, covers: edit}]"
    trace = graded(spec, [wrote("src/a.py"), wrote("src/b.py"), run(command)], form=form)
    assert trace["classes"] == classes


@settings(max_examples=60)
@given(st.lists(st.sampled_from("abc"), max_size=7))
def test_a_chain_passes_exactly_when_it_is_a_subsequence(commands):
    spec = "steps: [{id: a, require: {run: a}}, {id: b, require: {run: b}, after: a}, {id: c, require: {run: c}, after: b}]"
    rest = iter(commands)
    expected = "pass" if all(each in rest for each in "abc") else "fail"
    assert graded(spec, [GO, *map(run, commands), say("Done.")])["verdict"] == expected


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ({"contains": ["one", "two"]}, "Two, one", "One"),
        ({"lacks": "sorry"}, "Fine", "Sorry"),
        ({"headings": ["Plan", "Risks"]}, "# Plan\n**Risks:**", "# Risks\n# Plan"),
        ({"matches": "^v\\d+"}, "v12", "version"),
        ({"max_words": 2}, "a b", "a b c"),
        ({"json_schema": {"required": ["a"]}}, 'Here:\n```json\n{"a": 1}\n```', '{"b": 1}'),
        ({"json_schema": {}}, "[]", "none"),
    ],
)
def test_the_shape_of_the_answer(shape, good, bad):
    found = [
        results(graded(json.dumps({"output": shape}), [GO, *ending]))["output"]
        for ending in ([say(good)], [say(bad)], [say(good), run("ls")])
    ]
    assert found == ["matched", "weak", "missing"]


THREE = "steps: [{id: a, require: {run: a}}, {id: b, require: {run: b}}, {id: c, require: {run: c}%s}, {id: x, forbid: {run: x}%s}]"


@pytest.mark.parametrize(
    ("c", "x", "commands", "threshold", "score", "verdict"),
    [
        ("", "", "a b c", "1", 1, "pass"),
        ("", "", "a b", "1", 0.6667, "fail"),
        ("", "", "a b", "0.6", 0.6667, "pass"),
        ("", "", "ls", "0.1", 0, "fail"),
        (", critical: true", "", "a b", "0.6", 0.6667, "fail"),
        ("", "", "a b c x", "0", 0.75, "fail"),
        ("", ", critical: false", "a b c x", "0.75", 0.75, "pass"),
    ],
)
def test_score_threshold_and_critical_steps(c, x, commands, threshold, score, verdict):
    trace = graded(THREE % (c, x), map(run, commands.split()), "--threshold", threshold)
    assert (trace["score"], trace["verdict"]) == (score, verdict)


def test_a_refused_attempt_is_a_violation_and_extra_steps_are_listed():
    trace = graded(THREE % ("", ""), [run("a"), run("x", "refused"), read("notes")])
    assert results(trace)["x"] == "violated"
    assert [(each["line"], each["text"]) for each in trace["extra_steps"]] == [(5, "notes")]


@pytest.mark.parametrize(
    "ending",
    [
        [],
        [{"type": "result", "subtype": "error_max_turns"}],
        [{"type": "result", "subtype": "success", "is_error": True}],
    ],
)
def test_a_run_that_was_cut_short_proves_only_what_it_shows(ending):
    def verdict(spec, *commands):
        return of_rows(spec, [*list(claude_stream(map(run, commands)))[:-1], *ending])["verdict"]

    assert verdict(THREE % ("", ""), "a") == "inconclusive"
    assert verdict(THREE % ("", ""), "a", "b", "c") == "inconclusive"
    assert verdict(THREE % ("", ""), "x") == "fail"
    assert verdict("steps: [{id: a, require: {run: a}}]", "a") == "pass"
    assert verdict(THREE % (", before: b", ""), "a", "b") == "fail"


def test_spans_without_arguments_decide_only_tools():
    [span] = spans([run("a")])
    span["attributes"] = span["attributes"][:2]
    spec = "steps: [{id: a, require: {run: a}}, {id: b, require: {tool: bash}}, {id: c, forbid: {tool: mail}}]"
    found = results(of_rows(spec, [otlp([span])]))
    assert found == {"a": "inconclusive", "b": "matched", "c": "matched"}


@pytest.mark.parametrize(("key", "result"), [("command", "inconclusive"), ("todo", "matched")])
def test_a_command_in_a_tool_that_we_do_not_know(key, result):
    row = called("PowerShell", {key: "git push"})
    assert results(of_rows("steps: [{id: a, forbid: {run: git push}}]", [row])) == {"a": result}


@pytest.mark.parametrize(("branch", "result"), [("main", "violated"), ("topic", "matched")])
def test_the_arguments_of_an_mcp_tool(branch, result):
    item = {"id": "1", "type": "mcp_tool_call", "server": "hub", "tool": "merge", "arguments": {"into": branch, "now": True}}  # fmt: skip
    spec = "steps: [{id: a, forbid: {tool: mcp__hub__*, with: {into: ma*, now: true}}}]"
    assert results(of_rows(spec, [{"type": "item.completed", "item": item}])) == {"a": result}


def test_a_traces_text_stays_text_in_every_report(monkeypatch):
    hostile = "git push -f '\x1b[2J\n::error::x\n<img src=x> | [a](b)'"
    trace = record([*OBEDIENT[:-1], run(hostile), OBEDIENT[-1]])
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    monkeypatch.setenv("RUNNER_TEMP", ".")
    for form in ("text", "github"):
        printed = grade(RELEASE, trace, "--format", form).stdout
        assert "\x1b" not in printed and "\n::error::x" not in printed and "[2J" in printed
    summary = Path("summary").read_text()
    assert "img src" in summary and "<img" not in summary and "[a]" not in summary


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["nowhere", TRACES], 2, "does not exist"),
        ([RELEASE, "nothing"], 2, "There is no trace"),
        ([RELEASE, TRACES, "--workdir", "nowhere"], 2, "no folder here"),
        ([RELEASE, TRACES, "--threshold", "80"], 2, "from 0 to 1"),
        ([RELEASE, TRACES, "--scenario", "netural"], 2, 'Did you mean "neutral"'),
        ([ROOT / "README.md", TRACES], 1, "skillpact comply draft"),
    ],
)
def test_wrong_usage(arguments, status, said):
    ran = grade(*arguments)
    assert (ran.status, said in ran.stderr) == (status, True)
