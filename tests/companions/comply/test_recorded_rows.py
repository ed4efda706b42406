"""Rows that the harnesses write and that our stories do not."""

import json

import pytest

from companions.comply.stories import lines, timeline
from helpers.skills import write


def of_rows(*rows):
    write(".", {"trace.jsonl": lines(rows)})
    return timeline("trace.jsonl")


def event(kind, **more):
    return {"type": "event_msg", "payload": {"type": kind, **more}}


def rollout(*ending, **header):
    arguments = json.dumps({"cmd": "cat a.txt", "workdir": "sub"})
    call = {"type": "function_call", "name": "exec_command", "call_id": "a", "arguments": arguments}
    prompt = {"type": "UserMessage", "content": [{"type": "text", "text": "Go."}]}
    return of_rows(
        {"type": "session_meta", "payload": {"cwd": "/work", **header}},
        event("task_started"),
        event("item_completed", item=prompt),
        {"type": "response_item", "payload": call},
        event("item_completed", item={"type": "CommandExecution", "id": "a", "status": "failed"}),
        *ending,
    )


def test_a_rollouts_events_give_the_prompt_and_the_outcome():
    result = rollout(event("task_complete"))
    assert [each["text"] for each in result["turns"]] == ["Go."]
    assert [(each["outcome"], each["agent"]) for each in result["actions"]] == [("failed", "main")]
    assert result["gaps"] == []


@pytest.mark.parametrize(
    ("ending", "reason"),
    [([], "it ends before the run does"), ([event("error", message="no quota")], "no quota")],
)
def test_a_rollout_that_did_not_finish_has_a_gap(ending, reason):
    assert reason in rollout(*ending)["gaps"][0]["reason"]


def test_a_sub_agents_rollout_names_its_role():
    [action] = rollout(source={"subagent": {}}, agent_role="explorer")["actions"]
    assert action["agent"] == "explorer"


def test_a_session_may_open_with_bookkeeping_and_hold_text_that_no_user_typed():
    def user(text, **more):
        return {"type": "user", "sessionId": "s", "message": {"content": text}, **more}

    result = of_rows({"type": "queue-operation"}, user("A caveat.", isMeta=True), user("Go."))
    assert result["format"] == "claude-session"
    assert [each["text"] for each in result["turns"]] == ["Go."]


def test_a_stream_that_holds_a_sub_agents_calls_has_no_gap_for_it():
    def call(number, name, parent=None, **arguments):
        use = {"type": "tool_use", "id": number, "name": name, "input": arguments}
        return {"type": "assistant", "parent_tool_use_id": parent, "message": {"content": [use]}}

    result = of_rows(
        call("1", "Task", subagent_type="Explore"),
        call("2", "Bash", "1", command="ls"),
        {"type": "result", "subtype": "success"},
    )
    assert ([each["agent"] for each in result["actions"]], result["gaps"]) == (
        ["main", "Explore"],
        [],
    )
