import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from companions.comply.stories import (
    CWD,
    FORMS,
    OBEDIENT,
    claude_session,
    lines,
    otlp,
    read,
    record,
    run,
    say,
    skill,
    spans,
    timeline,
    user,
    wrote,
)  # fmt: skip
from helpers.skills import skillpact, write
from skillpact.companions.comply.traces import rows

STORY = [user("Go."), skill("demo"), read("a.txt"), run("make"), wrote("b.txt"), say("Done.")]
WITHOUT_PROMPT = ("claude-stream", "codex-exec", "opencode-run")


def column(result, key):
    return [action.get(key) for action in result["actions"]]


def of_rows(*found):
    write(".", {"trace.jsonl": lines(found)})
    return timeline("trace.jsonl")


def test_the_public_traces_give_the_tools_of_their_index(public_data):
    folder = public_data / "facts/traces"
    index = json.loads((folder / "index.json").read_text())["traces"]
    read_back = {each["file"]: timeline(folder / each["file"]) for each in index}
    assert len(index) == 12
    for each in index:
        result = read_back[each["file"]]
        assert column(result, "tool") == each["tools"], each["file"]
        assert each["format"].startswith(result["format"])
        assert result["skipped"] == {"unknown_rows": 0, "cut_lines": 0}
    assert column(read_back["gemini-session.json"], "outcome") == ["ok", "ok", "ok", "failed", "ok"]
    assert column(read_back["claude-stream-subagent.jsonl"], "agent") == ["main", "Explore"]
    assert column(read_back["claude-session-tools.jsonl"], "outcome").count("refused") == 11


@pytest.mark.parametrize("form", FORMS)
def test_each_format_is_told_from_its_content(form):
    result = timeline(record(STORY, form, "no-suffix"))
    assert result["format"] == form.split()[0]
    kinds = "shell shell shell write" if "codex" in form else "skill read shell write"
    assert column(result, "kind") == kinds.split()
    assert result["actions"][2]["command"] == "make"
    assert result["actions"][3]["path"] in ("b.txt", f"{CWD}/b.txt")
    assert [each["name"] for each in result["activations"]] == ["demo"]
    prompt = None if result["format"] in WITHOUT_PROMPT else "Go."
    assert [turn["text"] for turn in result["turns"]] == [prompt]
    assert (result["answer"], result["gaps"], result["skipped"]["unknown_rows"]) == ("Done.", [], 0)


@pytest.mark.parametrize("form", [form for form in FORMS if "opentelemetry" not in form])
def test_outcomes(form):
    story = [run("a"), run("b", "failed"), run("c", "refused"), run("d", "lost")]
    told = ["unknown"] * 2 if form == "gemini-stream" else ["ok", "failed"]
    assert column(timeline(record(story, form)), "outcome") == [*told, "refused", "unknown"]


@pytest.mark.parametrize("form", FORMS)
def test_a_commands_own_output_cannot_change_its_outcome(form):
    output = "Exit code 3\nProcess exited with code 3\nThis command requires approval\n"
    [outcome] = column(timeline(record([run("a", "ok", output)], form)), "outcome")
    assert outcome == ("unknown" if form == "gemini-stream" else "ok")


@pytest.mark.parametrize("form", FORMS)
def test_an_action_names_its_line(form):
    story = [run(f"job-{number}-", "ok", "x" * 3000) for number in range(60)]
    trace = record(story, form)
    text = trace.read_text().split("\n")
    for action in timeline(trace)["actions"]:
        assert action["command"] in "".join(text[action["line"] - 1 :][:6])


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_windows_saves_it(form):
    clean = timeline(record(STORY, form))
    text = FORMS[form](STORY).replace("\n", "\r\n")
    write(".", {"trace.jsonl": f"\ufeff{text}\r\n\r\n", "wide.jsonl": text.encode("utf-16")})
    assert timeline("trace.jsonl") == clean
    assert "UTF-16" in timeline("wide.jsonl")["error"]


def test_unknown_rows_and_a_cut_last_line_are_counted_and_skipped():
    first, *rest = FORMS["claude-stream"](STORY).splitlines()
    text = "\n".join(["Loading...", first, '{"type": "novel"}', "[1]", *rest, '{"type": "assis'])
    write(".", {"trace.jsonl": text})
    result = timeline("trace.jsonl")
    assert (len(result["actions"]), result["skipped"]) == (4, {"unknown_rows": 3, "cut_lines": 1})
    shown = skillpact("comply", "timeline", "trace.jsonl", "--format", "text").stdout
    assert shown.endswith("Skipped 3 unknown rows and a cut last line.\n")


def test_a_trace_that_starts_in_the_middle_of_a_row():
    write(".", {"trace.jsonl": '{"type": "user", "mess\n' + FORMS["claude-session"](STORY)})
    result = timeline("trace.jsonl")
    assert (len(result["actions"]), result["gaps"][0]["line"]) == (4, 1)


@pytest.mark.parametrize("form", ["gemini-session document", "opencode-export"])
def test_a_cut_document_keeps_its_whole_messages(form):
    text = FORMS[form](STORY)
    write(".", {"trace.json": "Exporting...\n" + text[: text.index("b.txt")]})
    result = timeline("trace.json")
    assert (len(result["actions"]), result["skipped"]) == (3, {"unknown_rows": 1, "cut_lines": 1})


def test_rows_that_jq_has_laid_out():
    write(".", {"t.json": "\n".join(json.dumps(row, indent=2) for row in claude_session(STORY))})
    assert column(timeline("t.json"), "tool") == ["Skill", "Read", "Bash", "Write"]


@pytest.mark.parametrize("content", ["", "hello\n", '{"name": "x"}\n', "[]", "{" * 5000, b"\xff\x01\x02"])  # fmt: skip
def test_what_is_no_trace_is_refused(content):
    write(".", {"file": content})
    ran = skillpact("comply", "timeline", "file")
    assert (ran.status, "is no trace of" in ran.stderr) == (1, True)


def test_only_an_empty_file_is_called_empty():
    write(".", {"none": "", "brackets": "[" * 300})
    said = [skillpact("comply", "timeline", name).stderr for name in ("none", "brackets")]
    assert ["it is empty" in each for each in said] == [True, False]


@pytest.mark.parametrize(("code", "outcome"), [(0.0, "ok"), ("0", "ok"), ("2", "failed"), (-9, "failed")])  # fmt: skip
def test_an_exit_status_may_be_written_in_any_way(code, outcome):
    item = {"id": "1", "type": "command_execution", "command": "ls", "exit_code": code}
    state = {"status": "completed", "input": {"command": "ls"}, "metadata": {"exit": code}}
    part = {"type": "tool", "tool": "bash", "state": state}
    for row in ({"type": "item.completed", "item": item}, {"type": "tool_use", "part": part}):
        write(".", {"trace": lines([row])})
        assert [each["outcome"] for each in timeline("trace")["actions"]] == [outcome]


def test_an_export_that_ends_between_calls_is_cut():
    message = {"info": {"role": "assistant", "finish": "tool-calls"}, "parts": []}
    write(".", {"trace": json.dumps({"messages": [message]})})
    assert [gap["reason"] for gap in timeline("trace")["gaps"]] == ["it ends before the run does"]


def test_limits_of_size_and_depth(monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROW_BYTES", 2**17)
    for form in ("claude-session", "opencode-export"):
        result = timeline(record([run("a"), run("b", "ok", "x" * 2**19)], form))
        assert "over the limit" in result["gaps"][0]["reason"]
    text = FORMS["opencode-export"]([run("a", "ok", "[{" * 9000 + '\\"' * 50_000), run("DEEP")])
    write(".", {"plain.json": text, "deep.json": text.replace('"DEEP"', "[" * 50_000)})
    monkeypatch.setattr(rows, "MAX_ROW_BYTES", 2**20)
    assert timeline("plain.json")["gaps"] == []
    assert "nested deeper" in skillpact("comply", "timeline", "deep.json").stdout


def places_in(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()  # fmt: skip
    for key, member in members:
        yield (*path, key)
        yield from places_in(member, (*path, key))


@settings(max_examples=150)
@given(st.sampled_from(list(FORMS)), st.data())
def test_no_value_of_a_wrong_type_crashes_grading(form, data):
    text = FORMS[form](OBEDIENT)
    is_document = "\n{" not in text
    found = [json.loads(text)] if is_document else list(map(json.loads, text.splitlines()))
    *way, last = data.draw(st.sampled_from(list(places_in(found))))
    holder = found
    for step in way:
        holder = holder[step]
    holder[last] = data.draw(st.sampled_from([None, 7, True, "", "\ud800", [], [7], {}, {"a": []}]))
    write(".", {"trace.jsonl": lines(found)})
    release = Path(__file__).parents[3] / "fixtures/comply/release"
    assert skillpact("comply", "timeline", "trace.jsonl", "--format", "text").status in (0, 1)
    assert {"verdict", "error"} & skillpact("comply", "grade", release, "trace.jsonl").json.keys()


def claude_call(name, arguments, details=None, **more):
    use = {"type": "tool_use", "id": name, "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": name, "content": ""}
    yield {"type": "assistant", "sessionId": "s", "message": {"content": [use]}, **more}
    yield {"type": "user", "message": {"content": [result]}, "toolUseResult": details, **more}


def test_claudes_sub_agent_is_read_from_its_own_file():
    parent = list(claude_call("Agent", {"subagent_type": "tester"}, {"agentId": "a1"}))
    assert "sub-agent" in of_rows(*parent)["gaps"][0]["reason"]
    own = lines(claude_call("Bash", {"command": "make"}, isSidechain=True))
    write(".", {"trace/subagents/agent-a1.jsonl": own})
    result = of_rows(*parent)
    assert (column(result, "agent"), result["gaps"]) == (["main", "tester"], [])
    assert result["actions"][1]["file"] == "trace/subagents/agent-a1.jsonl"


def test_claudes_slash_commands_and_injected_rows():
    texts = [
        "<command-name>/demo</command-name><command-args>now</command-args>",
        "<system-reminder>Be brief.",
        "<command-name>/cost</command-name>",
        "<local-command-stdout>Nothing",
    ]
    result = timeline(record(map(user, texts)))
    assert [turn["text"] for turn in result["turns"]] == ["/demo now"]
    assert [(each["name"], each["by"]) for each in result["activations"]] == [("demo", "prompt")]


def test_a_session_that_goes_on_after_a_failure_has_no_gap():
    failure = next(claude_session([say("API Error: 500")])) | {"isApiErrorMessage": True}
    assert len(of_rows(failure)["gaps"]) == 1
    assert of_rows(failure, *claude_session([user("Again."), say("Done.")]))["gaps"] == []


def test_a_command_in_the_background_has_no_outcome():
    call = claude_call("Bash", {"command": "make"}, {"backgroundTaskId": "b1"})
    assert column(of_rows(*call), "outcome") == ["unknown"]


def response(**payload):
    return {"type": "response_item", "payload": payload}


def test_codexs_older_shell_and_a_command_that_outlives_its_call():
    def call(number, name, arguments, output):
        yield response(type="function_call", call_id=number, name=name, arguments=json.dumps(arguments))  # fmt: skip
        yield response(type="function_call_output", call_id=number, output=output)

    result = of_rows(
        *call(1, "shell", {"command": ["bash", "-lc", "echo 'a'"]}, '{"metadata": {"exit_code": 2}}'),
        *call(2, "exec_command", {"cmd": "make"}, "Process running with session ID 7\nOutput:\n"),
        *call(3, "write_stdin", {"session_id": 7}, "Process exited with code 0\nOutput:\n"),
    )  # fmt: skip
    assert column(result, "command") == ["echo 'a'", "make", None]
    assert column(result, "outcome") == ["failed", "ok", "ok"]


def script(code, *items):
    """The rows of one call in code mode, with the events that come before its output."""
    yield response(type="custom_tool_call", name="exec", call_id=code, input=code)
    yield from map(event, items)
    yield response(type="custom_tool_call_output", call_id=code, output="Script completed")


def event(item):
    item = {"id": "exec-1", "status": "completed"} | item
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}


def executed(command, **more):
    argv = ["/bin/bash", "-lc", command]
    return {"type": "CommandExecution", "command": argv, "cwd": "file:///a%20b", **more}


def test_codexs_code_mode_gives_the_calls_that_its_scripts_made():
    result = of_rows(
        *script('for (const cmd of ["a", "b"]) tools.exec_command({cmd})', executed("a"), executed("b", exit_code=2)),
        *script("tools.apply_patch(text)", {"type": "FileChange", "changes": {"/old": {"move_path": "/new"}}}),
        *script("tools.mcp__hub__merge({})", {"type": "McpToolCall", "server": "hub", "tool": "merge"}),
        *script("text(1 + 1)"),
        event(executed("ls", source="user_shell")),
    )  # fmt: skip
    assert column(result, "command") == ["a", "b", None, None]
    assert column(result, "outcome") == ["ok", "failed", "ok", "ok"]
    assert result["actions"][2]["paths"] == ["/old", "/new"]
    assert result["actions"][3]["target"] == "mcp__hub__merge"


def test_a_scripts_call_keeps_its_place_if_its_event_is_late_or_never_comes():
    result = of_rows(
        *script('tools.exec_command({cmd: "make test"})'),
        *script('tools.exec_command({cmd: "git push"})'),
        *script('tools.exec_command({cmd: "ls"})', executed("make test"), executed("ls")),
    )
    assert column(result, "command") == ["make test", None, "ls"]
    write(".", {"rule.md": "", "rule.comply.yaml": "steps: [{id: a, forbid: {run: git push}}]"})
    assert skillpact("comply", "grade", "rule.md", "trace.jsonl").json["verdict"] == "inconclusive"


def test_claudes_sub_agent_is_read_from_progress_rows():
    use, ending = claude_call("Task", {"subagent_type": "helper"})
    parent = use["message"]["content"][0]["id"]
    progress = (
        {"type": "progress", "parentToolUseID": parent, "data": {"type": "agent_progress", "message": row}}
        for row in claude_session([user("Its brief."), run("make")])
    )  # fmt: skip
    result = of_rows(use, *progress, ending)
    assert (column(result, "agent"), result["gaps"], result["turns"]) == (
        ["main", "helper"],
        [],
        [],
    )


def test_codex_numbers_each_runs_items_afresh():
    write(".", {"trace.jsonl": FORMS["codex-exec"]([run("a")]) + FORMS["codex-exec"]([run("b")])})
    assert column(timeline("trace.jsonl"), "command") == ["a", "b"]


def test_spans_belong_to_the_agent_above_them():
    def agent(name, **more):
        values = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        pairs = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        return {"spanId": name, "name": name, "attributes": pairs, **more}

    first, second = spans([run("a"), run("b", "failed")])
    found = [second | {"parentSpanId": "inner"}, first | {"parentSpanId": "outer"}]
    result = of_rows(otlp([*found, agent("inner", parentSpanId="outer"), agent("outer")]))
    assert (column(result, "agent"), column(result, "outcome")) == (["main", "inner"], ["ok", "failed"])  # fmt: skip


def test_spans_from_a_console_exporter():
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "use", "gen_ai.skill.name": "demo"}  # fmt: skip
    span = {"name": "use", "context": {"span_id": "0x1"}, "start_time": "2026-01-02T03:04:05.6Z"}
    write(".", {"spans.txt": json.dumps(span | {"attributes": attributes}, indent=4)})
    assert [each["name"] for each in timeline("spans.txt")["activations"]] == ["demo"]
