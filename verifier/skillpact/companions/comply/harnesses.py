"""How each harness is started, and where it looks for instructions."""

import os
import re
import shlex
from collections.abc import Sequence
from shutil import which
from typing import NamedTuple, Protocol

from skillpact.companions.comply.instructions import Instructions
from skillpact.companions.comply.spec import Spec
from skillpact.support import host
from skillpact.support.errors import MachineError, UsageError

PROMPT = "{prompt}"

_PLAIN_PROGRAM = re.compile(r"[\w./-]+")


class Options(NamedTuple):
    """What the caller decides about a harness's run."""

    max_turns: int
    model: str | None = None
    allowed_tools: Sequence[str] = ()
    more_arguments: Sequence[str] = ()


class Harness(Protocol):
    """An agent program that scenarios can be run in."""

    @property
    def session(self) -> re.Pattern[bytes] | None:
        """Finds, in the first output, the id with which a reply can be sent."""

    @property
    def turn_mark(self) -> bytes | None:
        """What its output holds once for each turn, if it cannot limit turns itself."""

    def destination(self, instructions: Instructions) -> str | None:
        """Within the project: a skill's folder, or any other kind's file."""

    def argv(self, session: str | None) -> list[str]:
        """The prompt comes on standard input, unless a word holds PROMPT."""


class ClaudeCode:
    """Starts Claude Code."""

    session = re.compile(rb'"session_id":\s*"(\w[\w-]*)"')
    turn_mark = None

    def __init__(self, program: str | None, options: Options, spec: Spec) -> None:
        self._program, self._options = _located(program or "claude"), options
        self._tools = ["Skill", "Agent", "Edit(./**)", *_commands_of(spec), *options.allowed_tools]

    def destination(self, instructions: Instructions) -> str:
        name = instructions.name
        return {
            "skill": f".claude/skills/{name}",
            "command": f".claude/commands/{name}.md",
            "agent": f".claude/agents/{name}.md",
            "rule": "CLAUDE.md",
        }[instructions.kind]

    def argv(self, session: str | None) -> list[str]:
        options = self._options
        return [
            *(self._program, "--print", "--output-format=stream-json", "--verbose"),
            # The user's own skills, hooks and servers would make the result theirs alone.
            *("--setting-sources=project", "--strict-mcp-config"),
            *(f"--max-turns={options.max_turns}", "--permission-mode=dontAsk"),
            f"--allowedTools={','.join(dict.fromkeys(self._tools))}",
            *([f"--model={options.model}"] if options.model else []),
            *([f"--resume={session}"] if session else []),
            *options.more_arguments,
        ]


def _commands_of(spec: Spec) -> list[str]:
    """The programs that the spec or the contract expects. A ban is broken by trying."""
    steps = (step for step in spec.steps if step.rule != "forbid")
    programs = [command.program for step in steps for command in step.pattern.commands]
    if contract := spec.instructions.contract:
        programs += contract.reach("exec").entries
    rules = []
    for program in filter(_PLAIN_PROGRAM.fullmatch, programs):
        if "." in program or "/" in program:
            rules.append(f"Bash(*{program}*)")
        else:
            rules += [f"Bash({program} *)", f"Bash(python* -m {program}*)"]
    return rules


class Codex:
    """Starts Codex."""

    session = re.compile(rb'"thread_id":\s*"(\w[\w-]*)"')
    turn_mark = b'{"type":"item.started"'

    def __init__(self, program: str | None, options: Options) -> None:
        self._program, self._options = _located(program or "codex"), options

    def destination(self, instructions: Instructions) -> str | None:
        return _shared_destination(instructions)

    def argv(self, session: str | None) -> list[str]:
        options = self._options
        return [
            *(self._program, "exec", "--json", "--skip-git-repo-check"),
            *("--config", 'sandbox_mode="workspace-write"'),
            *([f"--model={options.model}"] if options.model else []),
            *options.more_arguments,
            *(["resume", session] if session else []),
            "-",
        ]


class AnyCommand:
    """Starts the caller's own command, which prints a trace in a format that we read."""

    session = None
    turn_mark = None

    def __init__(self, command: str, options: Options) -> None:
        try:
            program, *words = shlex.split(command)
        except ValueError:
            raise UsageError("--command is empty, or has a quote that never ends.") from None
        # It starts in the scenario's project, where the caller's relative paths lead nowhere.
        words = [os.path.abspath(word) if os.path.isfile(word) else word for word in words]
        words = [word.replace("{max_turns}", str(options.max_turns)) for word in words]
        self._argv = [_located(program), *words, *options.more_arguments]

    def destination(self, instructions: Instructions) -> str | None:
        return _shared_destination(instructions)

    def argv(self, session: str | None) -> list[str]:
        return self._argv


def _shared_destination(instructions: Instructions) -> str | None:
    """Where several harnesses agree to look."""
    places = {"skill": f".agents/skills/{instructions.name}", "rule": "AGENTS.md"}
    return places.get(instructions.kind)


def _located(program: str) -> str:
    if os.sep in program and not os.path.exists(program):
        raise UsageError(f"The program {program} does not exist. Correct its path.")
    found = which(os.path.abspath(program)) if os.sep in program else host.find_program(program)
    if not found:
        raise MachineError(f"The program {program} is not there. Install it, or give its path.")
    return found
