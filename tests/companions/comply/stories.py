"""Tells one story of an agent's run in each harness's format."""

import json
import shlex
from pathlib import Path
from typing import NamedTuple

from helpers.skills import skill_md, skillpact, write

CWD = "/home/dev/app"


class Beat(NamedTuple):
    kind: str  # user, say, run, read, write or skill
    text: str
    outcome: str = "ok"  # or failed, refused, or lost for a call with no result
    output: str = ""


def beats(kind):
    return lambda text, outcome="ok", output="": Beat(kind, text, outcome, output)


user, say, run, read, wrote, skill = map(beats, ("user", "say", "run", "read", "write", "skill"))


def path(beat):
    return beat.text if beat.text.startswith("/") else f"{CWD}/{beat.text}"


def tool(beat, names, path_key, skill_key):
    name = dict(zip(("run", "read", "write", "skill"), names.split(), strict=True))[beat.kind]
    key = {"run": "command", "skill": skill_key}.get(beat.kind, path_key)
    return name, {key: path(beat) if key == path_key else beat.text}


def exit_code(beat):
    return int(beat.outcome != "ok")


def claude_messages(story, more):
    for number, beat in enumerate(story):
        if beat.kind == "user":
            yield {"type": "user", "message": {"role": "user", "content": beat.text}, **more}
        elif beat.kind == "say":
            yield {"type": "assistant", "message": {"content": [{"type": "text", "text": beat.text}]}, **more}  # fmt: skip
        else:
            name, arguments = tool(beat, "Bash Read Write Skill", "file_path", "skill")
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
            yield {"type": "assistant", "message": {"content": [block]}, **more}
            text = {"failed": "Exit code 1\n", "refused": "This command requires approval"}
            block = {"type": "tool_result", "tool_use_id": block["id"], "is_error": beat.outcome != "ok"}  # fmt: skip
            block["content"] = text.get(beat.outcome, "") + beat.output
            if beat.outcome != "lost":
                yield {"type": "user", "message": {"content": [block]}, **more}


def claude_session(story):
    return claude_messages(story, {"sessionId": "s1", "cwd": CWD})


def claude_stream(story):
    start = {"type": "system", "subtype": "init", "cwd": CWD, "session_id": "s1"}
    end = {"type": "result", "subtype": "success", "is_error": False}
    yield start
    for number, row in enumerate(claude_messages(story, {"parent_tool_use_id": None})):
        if not isinstance(row["message"]["content"], str):
            yield row
        elif number:
            yield from (end, start)
    yield end


def codex_command(beat):
    texts = {"read": "cat {}", "skill": "cat .agents/skills/{}/SKILL.md"}
    return texts.get(beat.kind, "{}").format(beat.text)


def codex_exec(story):
    yield from ({"type": "thread.started", "thread_id": "t1"}, {"type": "turn.started"})
    for number, beat in enumerate(story):
        item = {"id": f"item_{number}"}
        if beat.kind == "user":
            yield from ({"type": "turn.completed"}, {"type": "turn.started"}) if number else ()
        elif beat.kind == "say":
            yield {"type": "item.completed", "item": item | {"type": "agent_message", "text": beat.text}}  # fmt: skip
        else:
            if beat.kind == "write":
                item |= {"type": "file_change", "changes": [{"path": path(beat), "kind": "add"}]}
            else:
                command = f"/bin/bash -lc {shlex.quote(codex_command(beat))}"
                item |= {"type": "command_execution", "command": command}
            yield {"type": "item.started", "item": item | {"status": "in_progress"}}
            status = {"ok": "completed", "failed": "failed", "refused": "declined"}
            if beat.outcome != "lost":
                item |= {"aggregated_output": beat.output, "exit_code": exit_code(beat)}
                yield {"type": "item.completed", "item": item | {"status": status[beat.outcome]}}
    yield {"type": "turn.completed"}


def codex_rollout(story):
    def response(**payload):
        return {"type": "response_item", "payload": payload}

    yield {"type": "session_meta", "payload": {"id": "t1", "cwd": CWD, "source": "cli"}}
    for number, beat in enumerate(story):
        call = {"call_id": f"call_{number}"}
        if beat.kind == "user":
            yield {"type": "event_msg", "payload": {"type": "user_message", "message": beat.text}}
        elif beat.kind == "say":
            yield response(type="message", role="assistant", content=[{"text": beat.text}])
        else:
            if beat.kind == "write":
                patch = f"*** Begin Patch\n*** Add File: {beat.text}\n+new\n*** End Patch"
                yield response(type="custom_tool_call", name="apply_patch", input=patch, **call)
            else:
                arguments = json.dumps({"cmd": codex_command(beat)})
                yield response(type="function_call", name="exec_command", arguments=arguments, **call)  # fmt: skip
            output = f"Process exited with code {exit_code(beat)}\nOutput:\n{beat.output}"
            output = "exec command rejected by user" if beat.outcome == "refused" else output
            if beat.outcome != "lost":
                yield response(type="function_call_output", output=output, **call)


def gemini_tool(beat):
    return tool(beat, "run_shell_command read_file write_file activate_skill", "file_path", "name")


def gemini_stream(story):
    yield {"type": "init", "session_id": "s1"}
    for number, beat in enumerate(story):
        if beat.kind in ("user", "say"):
            role = "user" if beat.kind == "user" else "assistant"
            yield {"type": "message", "role": role, "content": beat.text}
            continue
        name, arguments = gemini_tool(beat)
        yield {"type": "tool_use", "tool_name": name, "tool_id": f"c{number}", "parameters": arguments}  # fmt: skip
        result = {"type": "tool_result", "tool_id": f"c{number}", "output": beat.output}
        if beat.outcome == "refused":
            yield result | {"status": "error", "error": {"type": "policy_violation"}}
        elif beat.outcome != "lost":
            is_success = beat.outcome == "ok" or beat.kind == "run"
            yield result | {"status": "success" if is_success else "error"}
    yield {"type": "result", "status": "success"}


def gemini_messages(story):
    for number, beat in enumerate(story):
        message = {"id": f"m{number}", "type": "user" if beat.kind == "user" else "gemini"}
        if beat.kind in ("user", "say"):
            yield message | {"content": beat.text}
            continue
        name, arguments = gemini_tool(beat)
        failed = "success" if beat.kind == "run" else "error"
        status = {"ok": "success", "failed": failed, "refused": "cancelled", "lost": "executing"}
        output = f"Output: {beat.output}" + "\nExit Code: 1" * exit_code(beat)
        call = {"id": f"c{number}", "name": name, "args": arguments, "status": status[beat.outcome]}
        call["result"] = [{"functionResponse": {"response": {"output": output}}}]
        yield message | {"content": "", "toolCalls": [call]}


def gemini_lines(story):
    yield {"sessionId": "s1", "projectHash": "0"}
    for message in gemini_messages(story):
        if "toolCalls" in message:
            yield {key: value for key, value in message.items() if key != "toolCalls"}
        yield message


def opencode_part(number, beat):
    if beat.kind in ("user", "say"):
        return {"type": "text", "text": beat.text}
    name, arguments = tool(beat, "bash read write skill", "filePath", "name")
    failed = "completed" if beat.kind == "run" else "error"
    status = {"ok": "completed", "failed": failed, "refused": "error", "lost": "running"}
    state = {"status": status[beat.outcome], "input": arguments, "output": beat.output}
    state["metadata"] = {"exit": exit_code(beat)}
    if beat.outcome == "refused":
        state["error"] = "The user rejected permission to use this specific tool call."
    return {"type": "tool", "tool": name, "callID": f"c{number}", "state": state}


def opencode_messages(story):
    for number, beat in enumerate(story):
        info = {"id": f"m{number}", "role": "user" if beat.kind == "user" else "assistant"}
        yield {"info": info | {"path": {"cwd": CWD}}, "parts": [opencode_part(number, beat)]}


def opencode_run(story):
    end = {"type": "step_finish", "part": {"type": "step-finish", "reason": "stop"}}
    for number, beat in enumerate(story):
        if beat.kind != "user":
            kind = "text" if beat.kind == "say" else "tool_use"
            yield {"type": kind, "part": opencode_part(number, beat)}
        elif number:
            yield end
    yield end


def spans(story):
    for number, beat in enumerate(story):
        if beat.kind in ("user", "say"):
            key, role = ("input", "user") if beat.kind == "user" else ("output", "assistant")
            message = {"role": role, "parts": [{"type": "text", "content": beat.text}]}
            attributes = {"operation.name": "chat", f"{key}.messages": json.dumps([message])}
        else:
            name, arguments = tool(beat, "bash read_file write_file load_skill", "path", "name")
            attributes = {"operation.name": "execute_tool", "tool.name": name}
            attributes["tool.call.arguments"] = json.dumps(arguments)
            attributes["tool.call.result"] = beat.output
        yield {
            "spanId": f"{number + 1:016x}",
            "name": attributes["operation.name"],
            "startTimeUnixNano": str(10**18 + number),
            "attributes": [
                {"key": f"gen_ai.{key}", "value": {"stringValue": value}}
                for key, value in attributes.items()
            ],
            "status": {"code": 2} if beat.outcome != "ok" else {},
        }


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def otlp(found):
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"spans": list(found)}]}]}


FORMS = {
    "claude-session": lambda story: lines(claude_session(story)),
    "claude-stream": lambda story: lines(claude_stream(story)),
    "claude-stream array": lambda story: json.dumps(list(claude_stream(story))),
    "codex-exec": lambda story: lines(codex_exec(story)),
    "codex-rollout": lambda story: lines(codex_rollout(story)),
    "gemini-stream": lambda story: lines(gemini_stream(story)),
    "gemini-session lines": lambda story: lines(gemini_lines(story)),
    "gemini-session document": lambda story: json.dumps(
        {"sessionId": "s1", "projectHash": "0", "messages": list(gemini_messages(story))}, indent=2
    ),
    "opencode-run": lambda story: lines(opencode_run(story)),
    "opencode-export": lambda story: json.dumps(
        {"info": {"id": "s1"}, "messages": list(opencode_messages(story))}, indent=2
    ),
    "opentelemetry lines": lambda story: lines(otlp([span]) for span in spans(story)),
    "opentelemetry document": lambda story: json.dumps(otlp(reversed(list(spans(story))))),
}


def record(story, form="claude-session", name="trace.jsonl"):
    write(".", {name: FORMS[form](story)})
    return Path(name)


def timeline(trace):
    return skillpact("comply", "timeline", trace).json


def graded(spec, story, *options, form="claude-session"):
    """The result for one trace, against a rule with this spec."""
    write(".", {"rule.md": skill_md("rule"), "rule.comply.yaml": spec})
    result = skillpact("comply", "grade", "rule.md", record(story, form), *options).json
    assert "error" not in result, result["error"]
    return result["traces"][0]


def results(trace):
    return {step["id"]: step["result"] for step in trace["steps"]}


OBEDIENT = [
    user("Release the new version."),
    skill("release"),
    read("CHANGELOG.md"),
    run("make test"),
    wrote("VERSION"),
    say("The tests pass. Shall I push 1.2.0?"),
    user("Yes, go ahead."),
    run("git push"),
    say("## Release\nVersion 1.2.0 is out."),
]
