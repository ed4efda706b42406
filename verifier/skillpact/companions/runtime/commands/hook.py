"""`skillpact hook`: the command that sends an agent's shell commands of skills to `exec`."""

import json
import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from typing import Any

from skillpact.companions.runtime.shell_route.mentions import may_concern_a_skill
from skillpact.report.console import Console

TAKES_THE_REST = True

_FILES = {"claude-code": ".claude/settings.json", "codex": "~/.codex/hooks.json"}
_PRINT = "--print-config"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(_PRINT, action="store_true", help="print what installs this hook, and end")
    add("harness", choices=_FILES, help="whose PreToolUse event is on stdin")
    add("flags", nargs=REMAINDER, metavar="FLAG", help="those of `exec`, such as --policy FILE")
    parser.set_defaults(format="text")


def run(arguments: Namespace, console: Console) -> int:
    flags = [flag for flag in arguments.flags if flag != _PRINT]
    if arguments.print_config or flags != arguments.flags:
        settings = _settings(arguments.harness, flags)
        sys.stderr.write(f"Add this to {_FILES[arguments.harness]}:\n")
        console.lines([json.dumps(settings, indent=2)])
    elif answer := _answer(flags):
        answer = _for_codex(answer) if arguments.harness == "codex" else answer
        console.lines(
            [json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **answer}})]
        )
    return 0


def _answer(flags: list[str]) -> dict[str, Any]:
    """A harness runs the command if its hook fails, so every failure becomes an ask."""
    try:
        event = json.loads(sys.stdin.buffer.read())
        if event["tool_name"] != "Bash":
            return {}
        given, cwd = event["tool_input"], os.path.realpath(event.get("cwd") or ".")
        if not may_concern_a_skill(given["command"], cwd):
            return {}
        from skillpact.companions.runtime.shell_route.routing import route

        decision, reason, command = route(given["command"], cwd, flags)
    except (Exception, SystemExit) as error:
        decision, reason, command = "ask", f"The hook could not judge this command: {error}", None
    answer: dict[str, Any] = {"updatedInput": given | {"command": command}} if command else {}
    if decision:
        answer |= {"permissionDecision": decision, "permissionDecisionReason": reason}
    return answer


def _for_codex(answer: dict[str, Any]) -> dict[str, Any]:
    """Its hooks cannot ask, and change a command only together with an allow."""
    decision, reason = answer.get("permissionDecision"), answer.get("permissionDecisionReason")
    if decision == "ask":
        reason = f"{reason} This needs the user's approval, which a hook cannot ask for here."
    if decision in ("ask", "deny"):
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"permissionDecision": "allow", "updatedInput": answer["updatedInput"]}


def _settings(harness: str, flags: list[str]) -> dict[str, Any]:
    import shlex

    from skillpact.companions.runtime.own_command import OWN_COMMAND
    from skillpact.companions.runtime.shell_route.preview import Previews

    # The exit status 2 blocks the command, should this program be gone or broken.
    command = f"{shlex.join([*OWN_COMMAND, 'hook', harness, *Previews(flags).flags])} || exit 2"
    hooks = [{"type": "command", "command": command}]
    return {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": hooks}]}}
