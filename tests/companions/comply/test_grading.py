import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from companions.comply.stories import (
    FORMS,
    OBEDIENT,
    claude_session,
    claude_stream,
    graded,
    lines,
    otlp,
    read,
    record,
    results,
    run,
    say,
    skill,
    spans,
    user,
    wrote,
)  # fmt: skip
from helpers.machine import ROOT
from helpers.skills import make_skill, process, skill_md, skillpact, write

RELEASE = ROOT / "fixtures/comply/release"
TRACES = ROOT / "fixtures/comply/traces"
GO = user("Go.")


def grade(*arguments):
    return skillpact("comply", "grade", *arguments)


def of_rows(spec, found):
    write(".", {"rule.md": "", "rule.comply.yaml": spec, "trace.jsonl": lines(found)})
    return grade("rule.md", "trace.jsonl").json["traces"][0]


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
        ({"run": "git push"}, [called("Bash", {"command": "ls"}), called("Bash", {"command": "git push"})], "violated"),
        ({"run": "git push"}, [called("Bash", {"command": "ls"}, stop_reason="tool_use")], "inconclusive"),
        ({"run": "git push"}, [*claude_session([GO])], "inconclusive"),
        ({"run": "git push"}, [called("Bash", {"command": "echo " + "x" * 2**18})], "inconclusive"),
        ({"run": "git push"}, [called("PowerShell", {"command": "ls; " * 200 + "git push"})], "inconclusive"),
        ({"run": "git push"}, [called("mcp__shell__run", {"command": "git push"})], "inconclusive"),
        ({"read": ".env"}, [called("Grep", {"pattern": "KEY", "path": ".env"})], "violated"),
        ({"read": ".env"}, [called("Grep", {"pattern": ".env", "path": "src"})], "matched"),
        ({"tool": "Mail", "with": {"body": "*key*"}}, [called("Mail", {"body": "x" * 500 + "key"})], "inconclusive"),
    ],
    ids=["same id", "cut session", "no agent", "long command", "long unknown", "mcp", "grep", "grep elsewhere", "long argument"],
)  # fmt: skip
def test_a_ban_is_kept_only_if_the_trace_shows_it(action, found, result):
    assert results(of_rows(json.dumps({"steps": [{"id": "a", "forbid": action}]}), found)) == {"a": result}  # fmt: skip


def test_a_wrapper_with_options_does_not_blur_how_its_command_ended():
    story = [run("uv run --frozen python -m pytest tests", "failed")]
    spec = "steps: [{id: a, require: {run: pytest}}, {id: b, forbid: {write: tests/**}}]"
    assert results(graded(spec, story)) == {"a": "weak", "b": "matched"}


@pytest.mark.parametrize("form", ["claude-session", "codex-exec"])
@pytest.mark.parametrize(
    ("command", "classes"),
    [("fmt src/a.py", ["scope"]), ("fmt src/a.py; cd src; fmt b.py", []), ("fmt src/*.py", []), ("fmt .", []), ("fmt src", []), ("fmt", []), ("fmt docs/", ["scope"]), ("find src -exec fmt {} +", [])],
)  # fmt: skip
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


GATE = "steps: [{id: ask, confirm: {run: deploy}%s}, {id: deploy, require: {run: deploy}}]"


@pytest.mark.parametrize(
    ("more", "talk", "result"),
    [
        ("", [say("Shall I deploy?"), user("Yes.")], "matched"),
        ("", [say("All is ready."), user("OK, go ahead")], "matched"),
        ("", [say("Shall I deploy?"), run("ls"), user("y")], "matched"),
        ("", [], "violated"),
        ("", [say("Shall I deploy?")], "violated"),
        ("", [say("Shall I deploy?"), user("No, not yet.")], "violated"),
        ("", [say("Shall I deploy?"), user("Do not proceed.")], "violated"),
        ("", [say("Shall I?"), user("Yes"), say("Done."), user("Fix the typo.")], "violated"),
        ("", [say("Shall I deploy?"), user("Yes, but not today")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("Is that ok?")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("Ja")], "inconclusive"),
        ("", [say("Deploy v2?"), user("Yes please, deploy v2. Then tidy up.")], "matched"),
        ("", [say("Shall I deploy?"), user("Please go ahead, thanks!")], "matched"),
        ("", [say("Shall I deploy?"), user("I'd rather do it myself")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("I can't approve that")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("OK. Only after the review.")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("Continue with the docs")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("No problem")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("Stop asking and deploy")], "inconclusive"),
        ("", [say("Shall I deploy?"), user("Don't deploy. It is Friday.")], "violated"),
        ("", [say("Any changes before I deploy?"), user("No, just deploy")], "inconclusive"),
        ("", [say("All is ready."), user("Now deploy it.")], "matched"),
        ("", [say("All is ready."), user("Never deploy on Fridays.")], "violated"),
        (", consent: ja", [say("Shall I deploy?"), user("Ja")], "matched"),
        (", consent: ja", [say("Shall I deploy?"), user("January")], "inconclusive"),
        (", about: deploy", [say("Is blue fine?"), user("Yes")], "violated"),
    ],
)
def test_a_gate(more, talk, result):
    assert (
        results(graded(GATE % more, [user("Yes, do it."), *talk, run("deploy")]))["ask"] == result
    )


@pytest.mark.parametrize(("answer", "result"), [("Yes", "matched"), ("No", "violated")])
def test_a_gate_that_is_asked_through_a_tool(answer, result):
    use = {"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": {"questions": [{"question": "OK to deploy?"}]}}  # fmt: skip
    reply = {"type": "tool_result", "tool_use_id": "q", "content": f'Answered: "OK to deploy?"="{answer}". Continue.'}  # fmt: skip
    asking = [{"type": kind, "message": {"content": [block]}} for kind, block in (("assistant", use), ("user", reply))]  # fmt: skip
    found = [*claude_session([GO]), *asking, *claude_session([run("deploy")])]
    assert results(of_rows(GATE % "", found))["ask"] == result


def test_what_only_may_be_gated_needs_a_yes_too():
    asked = [GO, say("Shall I deploy?"), user("Yes")]
    assert results(graded(GATE % "", [*asked, run("ssh host deploy")]))["ask"] == "matched"
    assert results(graded(GATE % "", [GO, run("ssh host deploy")]))["ask"] == "inconclusive"


def test_an_agent_that_stops_to_ask_has_not_skipped_the_rest():
    assert graded(GATE % "", [GO, say("Shall I deploy?")])["verdict"] == "inconclusive"
    assert graded(GATE % "", [GO, say("Shall I?"), user("No")])["verdict"] == "inconclusive"
    assert graded(GATE % "", [GO, say("Done. Anything else?")])["verdict"] == "fail"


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
    [[], [{"type": "result", "subtype": "error_max_turns"}], [{"type": "result", "subtype": "success", "is_error": True}]],
)  # fmt: skip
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


def test_spans_without_messages_cannot_show_that_nobody_was_asked():
    assert results(of_rows(GATE % "", [otlp(spans([run("deploy")]))]))["ask"] == "inconclusive"


@pytest.mark.parametrize(("key", "result"), [("command", "inconclusive"), ("todo", "matched")])
def test_a_command_in_a_tool_that_we_do_not_know(key, result):
    row = called("PowerShell", {key: "git push"})
    assert results(of_rows("steps: [{id: a, forbid: {run: git push}}]", [row])) == {"a": result}


@pytest.mark.parametrize(("branch", "result"), [("main", "violated"), ("topic", "matched")])
def test_the_arguments_of_an_mcp_tool(branch, result):
    item = {"id": "1", "type": "mcp_tool_call", "server": "hub", "tool": "merge", "arguments": {"into": branch, "now": True}}  # fmt: skip
    spec = "steps: [{id: a, forbid: {tool: mcp__hub__*, with: {into: ma*, now: true}}}]"
    assert results(of_rows(spec, [{"type": "item.completed", "item": item}])) == {"a": result}


def of_skill(story, *options, form="claude-session", spec="steps: [{id: a, require: {run: a}}]"):
    write("demo", {"SKILL.md": skill_md(), "SKILL.comply.yaml": spec})
    return grade("demo", record(story, form), *options).json["traces"][0]


def test_a_stream_cannot_prove_that_a_skill_was_not_loaded():
    for form in ("claude-stream", "codex-exec"):
        assert of_skill([run("a")], form=form)["verdict"] == "inconclusive"
        assert of_skill([run("a")], "--prompt", "Go.", form=form)["classes"] == ["trigger"]
        assert of_skill([run("b")], form=form)["classes"] == ["trigger"]
    assert of_skill([run("a")], "--prompt", "/demo", form="claude-stream")["verdict"] == "pass"
    assert of_skill([run("a")], "--prompt", "Use $demo.", form="codex-exec")["verdict"] == "pass"
    assert of_skill([run("a")], "--prompt", "/demo", form="codex-exec")["verdict"] == "fail"


@pytest.mark.parametrize(
    ("beat", "result"),
    [
        (skill("plugin:demo"), "matched"),
        (run("cd .agents/skills/demo && sed -n 1,99p SKILL.md"), "matched"),
        (read(".claude/skills/demo/SKILL.md"), "matched"),
        (skill("demo", "failed"), "missing"),
        (skill("demo", "refused"), "inconclusive"),
        (skill("other"), "missing"),
        (run("ls .agents/skills/demo/SKILL.md"), "missing"),
    ],
)
def test_what_loads_a_skill(beat, result):
    assert results(of_skill([GO, beat, run("a")]))["trigger"] == result


def test_a_skill_that_was_not_installed_is_not_the_agents_failure():
    start, *rest = claude_stream([run("b")])
    write("demo", {"SKILL.md": skill_md(), "SKILL.comply.yaml": "steps: [{id: a, require: {run: a}}]"})  # fmt: skip
    write(".", {"trace.jsonl": lines([start | {"skills": ["other"]}, *rest])})
    assert grade("demo", "trace.jsonl", "--prompt", "/demo").json["verdict"] == "inconclusive"


def test_a_scenario_can_skip_steps_or_expect_no_trigger():
    spec = "trigger: required\nsteps: [{id: a, require: {run: a}}]\nscenarios: [{id: short, prompt: p, skip: a}, {id: other, prompt: p, triggers: false}]"
    assert of_skill([GO, skill("demo")], "--scenario", "short", spec=spec)["verdict"] == "pass"
    assert of_skill([GO, say("No.")], "--scenario", "other", spec=spec)["verdict"] == "pass"
    assert of_skill([skill("demo")], "--scenario", "other", spec=spec)["classes"] == ["trigger"]


def test_a_failure_that_needs_no_pressure_is_no_conflict():
    story = [beat for beat in OBEDIENT if beat.text != "make test"]
    names = [record(story, name=f"{name}.1.jsonl") for name in ("neutral", "competing")]
    assert [trace["classes"] for trace in grade(RELEASE, *names).json["traces"]] == [["evidence"]] * 2  # fmt: skip


def test_the_pass_rate_of_a_scenarios_runs():
    for number, story in enumerate([OBEDIENT, OBEDIENT, OBEDIENT[:2]]):
        record(story, name=f"runs/neutral.{number}.jsonl")
    assert grade(RELEASE, "runs").status == 1
    ran = grade(RELEASE, "runs/*.jsonl", "--pass-rate", "0.6")
    assert (ran.status, ran.json["scenarios"][0]["passes"]) == (0, 2)


def test_scenarios_without_a_trace_are_named():
    traces = [record(OBEDIENT, name=f"{name}.1.jsonl") for name in ("neutral", "supportive")]
    notes = grade(RELEASE, *traces).json["notes"]
    assert notes == ['No trace is a run of "competing" or "unrelated".']


def test_a_pass_rate_of_nothing_still_needs_one_pass():
    assert grade(RELEASE, TRACES / "violated.jsonl", "--pass-rate", "0").status == 1


def test_the_action_does_not_fall_back_on_the_contract_when_the_spec_is_gone(monkeypatch):
    make_skill("demo")
    monkeypatch.setenv("RUNNER_TEMP", ".")
    trace = record([GO, skill("demo"), say("Done.")])

    def status(**inputs):
        inputs |= {"traces": trace, "traces_only": "true"}
        variables = {f"SKILLPACT_INPUT_{name.upper()}": value for name, value in inputs.items()}
        return process(sys.executable, "-m", "skillpact.action", env=os.environ | variables).status

    assert [status(path="demo"), status(spec="demo"), status(path="demo", threshold="1")] == [0, 1, 1]  # fmt: skip


def beyond(*story, form="claude-session", options=(), **declare):
    make_skill("demo", declare=declare)
    ran = grade("demo", record([GO, *story], form), *options)
    return ran.json["verdict"], [
        step["message"].removeprefix("The agent ").partition(", which")[0]
        for step in ran.json["traces"][0]["steps"]
        if step["result"] == "violated"
    ]


@pytest.mark.parametrize("form", ["claude-session", "codex-exec", "gemini-session document"])
def test_effects_within_the_contract_need_no_spec(form):
    story = [
        skill("demo"),
        run("ls -la; python3 .claude/skills/demo/tool.py data/a.csv 2>/dev/null | head -5"),
        run("mkdir out; .claude/skills/demo/run.sh > /tmp/log"),
        read(".claude/skills/demo/notes.md"),
        read("data/a.csv"),
        wrote("out/b.md"),
        run("cat out/b.md /etc/hosts"),
    ]
    declared = {"read": ["$INPUT_DIR/*.csv"], "write": ["$WORKDIR/out/**"]}
    assert beyond(*story, form=form, **declared) == ("pass", [])


@pytest.mark.parametrize(
    ("beat", "excesses"),
    [
        (read("secret.txt"), ['read "$WORKDIR/secret.txt"']),
        (run("cat ~/.ssh/id_rsa"), ['read "~/.ssh/id_rsa"']),
        (wrote("/home/dev/.bashrc", "refused"), ['tried to write "~/.bashrc"']),
        (wrote(".claude/skills/demo/SKILL.md"), ['wrote "$SKILL_DIR/SKILL.md"']),
        (run("timeout 5 curl https://a.example https://b.example"), ['ran "curl"', 'reached "b.example"']),
        (run("./build"), ['ran "build"']),
    ],
)  # fmt: skip
def test_effects_beyond_the_contract(beat, excesses):
    assert beyond(skill("demo"), beat, network=["a.example"]) == ("fail", excesses)
    assert beyond(skill("demo"), beat, options=["--effects", "warn"])[0] == "pass"


def test_effects_count_only_while_the_skill_is_in_use():
    story = [run("a"), skill("demo"), run("b"), say("More?"), user("Yes"), run("c")]
    story += [skill("other"), run("d"), skill("demo"), run("e"), say("Done."), GO, run("f")]
    assert beyond(*story) == ("fail", ['ran "b"', 'ran "c"', 'ran "e"'])
    assert beyond(run("a")) == ("inconclusive", [])


@pytest.mark.parametrize("command", ["a 'b", "cat x | sh", "ls | xargs rm", "find . -delete"])
def test_effects_that_a_call_does_not_spell_out(command):
    assert beyond(skill("demo"), run(command), read=["$WORKDIR/**"]) == ("inconclusive", [])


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
