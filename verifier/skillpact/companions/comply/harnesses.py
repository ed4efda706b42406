"""How each harness is started, where it looks for instructions, and what it needs of the user's."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from shutil import which
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import tomlkit

from skillpact.companions.comply.spec import Spec
from skillpact.sandbox.command import Egress
from skillpact.support import host
from skillpact.support.errors import MachineError, Refusal, UsageError

PROMPT = "{prompt}"
SETTINGS = "/skillpact/harness"  # in the sandbox, in place of its folder in the user's home

_PLAIN_COMMAND = re.compile(r"[\w./:=@ -]+")
# A renewal in the sandbox would end the user's own login, so the means for it stay outside.
_REFRESH_TOKEN = re.compile(r'(?i)("refresh_?token":\s*")[^"]*')


class Harness(NamedTuple):
    """How to drive one agent program. It gets the prompt on stdin, unless a word holds PROMPT."""

    argv: Sequence[str]
    places: Mapping[str, str] = {"skill": ".agents/skills/{}", "rule": "AGENTS.md"}  # by kind
    session: re.Pattern[bytes] | None = None  # finds in its output the id for sending a reply
    resume: Sequence[str] = ()  # the further words for that, with {} for the id
    turn_mark: bytes | None = None  # it prints this for each turn, and cannot limit them itself
    # In the sandbox it has only these:
    addresses: Sequence[str] = ()
    variables: Mapping[str, str] = {}
    settings: Mapping[str, str] = {}  # the files of SETTINGS

    def egress(self) -> Egress:
        """The caller has named its addresses, so one may be local. Its other ports stay closed."""
        try:
            urls = [urlsplit(url if "://" in url else f"https://{url}") for url in self.addresses]
            ports = frozenset(url.port or (80 if url.scheme == "http" else 443) for url in urls)
        except ValueError as error:
            raise UsageError(f"The model's address is not valid: {error}. Correct it.") from None
        return Egress({url.hostname for url in urls}.__contains__, None, ports)


def claude_code(program: str | None, max_turns: int, spec: Spec, rules: Sequence[str]) -> Harness:
    tools = ["Skill", "Agent", "Edit(./**)", *_command_rules(spec), *rules]
    argv = [
        *(_located(program or "claude"), "--print", "--output-format=stream-json"),
        # The user's own skills, hooks and servers would make the result theirs alone.
        *("--verbose", "--setting-sources=project", "--strict-mcp-config"),
        *(f"--max-turns={max_turns}", "--permission-mode=dontAsk"),
        f"--allowedTools={','.join(dict.fromkeys(tools))}",
    ]
    places = {kind: f".claude/{kind}s/{{}}.md" for kind in ("command", "agent")}
    own = {"CLAUDE_CONFIG_DIR": SETTINGS, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return Harness(
        argv,
        places | {"skill": ".claude/skills/{}", "rule": "CLAUDE.md"},
        re.compile(rb'"session_id":\s*"(\w[\w-]*)"'),
        ["--resume={}"],
        addresses=[os.environ.get("ANTHROPIC_BASE_URL") or "https://api.anthropic.com"],
        variables=_variables(r"ANTHROPIC_\w+|CLAUDE_CODE_OAUTH_TOKEN") | own,
        settings=_login(_folder("CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json"),
    )


def _command_rules(spec: Spec) -> Iterator[str]:
    """Approves the commands as the steps spell them, and the programs of the contract."""
    steps = (step for step in spec.steps if step.rule != "forbid")  # a ban is broken by trying
    commands = [command.text for step in steps for command in step.pattern.commands]
    contract = spec.instructions.contract
    commands += contract.reach("exec").entries if contract else ()
    for command in filter(_PLAIN_COMMAND.fullmatch, commands):
        if re.match(r"\S*[./]", command):  # a script, in whichever folder
            yield f"Bash(*{command}*)"
        else:
            yield from (f"Bash({command} *)", f"Bash(python* -m {command}*)")


def codex(program: str | None, *, is_confined: bool) -> Harness:
    folder = _folder("CODEX_HOME", ".codex")
    model = _codex_model(folder / "config.toml") if is_confined else {}
    provider: dict[str, str] = next(iter(model.get("model_providers", {}).values()), {})
    address = provider.get("base_url") or model.get("openai_base_url")
    login = re.escape(provider.get("env_key", "")) or "(CODEX|OPENAI)_API_KEY"
    # Its own sandbox cannot start inside ours.
    mode = "danger-full-access" if is_confined else "workspace-write"
    argv = [_located(program or "codex"), "exec", "--json", "--skip-git-repo-check"]
    argv += ["--config", f'sandbox_mode="{mode}"', "--config", 'approval_policy="never"']
    return Harness(
        argv,
        session=re.compile(rb'"thread_id":\s*"(\w[\w-]*)"'),
        resume=["resume", "{}", "-"],
        turn_mark=b'{"type":"item.started"',
        addresses=[address] if address else ["https://api.openai.com", "https://chatgpt.com"],
        variables=_variables(login) | {"CODEX_HOME": SETTINGS},
        settings=_login(folder / "auth.json") | {"config.toml": tomlkit.dumps(model)},
    )


def _codex_model(path: Path) -> dict[str, Any]:
    """Of the user's settings, only those that choose the model and say where it is."""
    try:
        given = tomlkit.parse(path.read_text("utf-8-sig")).unwrap() if path.is_file() else {}
    except ValueError as error:
        raise Refusal(f"{path} is not valid TOML: {error}. Correct it.") from None
    kept = {k: v for k, v in given.items() if k in ("model", "model_provider", "openai_base_url")}
    name, providers = given.get("model_provider"), given.get("model_providers", {})
    return kept | ({"model_providers": {name: providers[name]}} if name in providers else {})


def any_command(command: str, max_turns: int) -> Harness:
    """One that prints a trace in a format that we read."""
    try:
        program, *words = shlex.split(command)
    except ValueError:
        raise UsageError("--command is empty, or has a quote that never ends.") from None
    # It starts in the scenario's project, where the caller's relative paths lead nowhere.
    words = [os.path.abspath(word) if os.path.isfile(word) else word for word in words]
    words = [word.replace("{max_turns}", str(max_turns)) for word in words]
    return Harness([_located(program), *words])


def _folder(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or host.home() / name)


def _variables(names: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch(names, name)}


def _login(path: Path) -> dict[str, str]:
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    return {path.name: _REFRESH_TOKEN.sub(r"\1", text)} if text else {}


def _located(program: str) -> str:
    if os.sep in program and not os.path.exists(program):
        raise UsageError(f"The program {program} does not exist. Correct its path.")
    found = which(os.path.abspath(program)) if os.sep in program else host.find_program(program)
    if not found:
        raise MachineError(f"The program {program} is not there. Install it, or give its path.")
    return found
