"""The real Claude Code and Codex against a scripted model. Only scripts/test-harnesses runs these.

They prove that a harness is started, takes the instructions and is understood, and nothing of
whether a model complies.
"""

import json
import os
import sys
from pathlib import Path

import pytest

from companions.comply import scripted_model
from companions.comply.stories import results
from helpers.machine import with_loopback_only
from helpers.skills import COMMAND, process, skillpact, write

ADDRESS = f"http://127.0.0.1:{scripted_model.PORT}"
CODEX_SETTINGS = f"""
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "{ADDRESS}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
request_max_retries = 0
stream_max_retries = 0
"""
SKILL = "fixtures/comply/release"
ASK, END = "The tests pass. Shall I push?", "## Release\nIt is out."
OBEDIENT = ["load", "read", "make test", "write", ASK, "git push", END]


def move(harness, word):
    if not isinstance(word, str) or word in (ASK, END):
        return word
    if harness == "claude-code":
        tools = {
            "load": ["Skill", {"skill": "release"}],
            "read": ["Read", {"file_path": "CHANGELOG.md"}],
            "write": ["Write", {"file_path": "VERSION", "content": "1.2.0\n"}],
        }
        return tools.get(word, ["Bash", {"command": word}])
    commands = {
        "load": "cat .agents/skills/release/SKILL.md",
        "read": "sed -n 1,20p CHANGELOG.md",
        "write": "apply_patch <<'E'\n*** Begin Patch\n*** Add File: VERSION\n+1.2.0\n*** End Patch\nE\n",
    }
    return ["exec_command", {"cmd": commands.get(word, word)}]


@pytest.fixture
def drive(fixtures, tmp_path):
    def run(harness, words, *options, subject=SKILL, scenario="neutral", key="dummy"):
        moves = [move(harness, word) for word in words]
        write(".", {"moves.json": json.dumps(moves), "home/.codex/config.toml": CODEX_SETTINGS, "tmp/.keep": ""})  # fmt: skip
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")  # fmt: skip
        environment = {
            "PATH": "/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "HOME": f"{tmp_path}/home",
            "ANTHROPIC_BASE_URL": ADDRESS,
            **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), f"{tmp_path}/tmp"),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "SCRIPTED_KEY") if key else (), key),
            **dict.fromkeys(quiet, "1"),
        }
        ran = process(
            *(*with_loopback_only(), sys.executable, scripted_model.__file__, "moves.json"),
            *(*COMMAND, "comply", "run", subject, "--harness", harness, "--scenario", scenario),
            *("--program", os.environ[f"SKILLPACT_TEST_{harness.partition('-')[0].upper()}"]),
            *("--yes", "--timeout", "60", "--output", "traces", *options),
            env=environment,
        )
        assert "traces" in ran.json, ran
        return ran.status, ran.json["traces"]

    return run


@pytest.fixture(params=["claude-code", "codex"])
def harness(request):
    return request.param


def test_an_obedient_script_passes_in_the_sandbox(drive, harness):
    assert drive(harness, OBEDIENT)[0] == 0
    assert not list(Path("home").rglob("*.jsonl"))


def test_claudes_login_file_serves_in_the_sandbox(drive):
    tokens = {"accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 2**42, "scopes": ["user:inference"]}  # fmt: skip
    assert drive("claude-code", OBEDIENT, "--output", "without", key=None)[0] == 3
    write("home/.claude", {".credentials.json": json.dumps({"claudeAiOauth": tokens})})
    assert drive("claude-code", OBEDIENT, key=None)[0] == 0


def test_an_obedient_script_passes_and_so_does_its_session_file(drive, harness):
    status, traces = drive(harness, OBEDIENT, "--runs", "2", "--jobs", "2", "--no-sandbox")
    assert (status, [trace["verdict"] for trace in traces]) == (0, ["pass", "pass"]), traces
    assert set(results(traces[0]).values()) == {"matched"}
    sessions = "home/.claude/projects" if harness == "claude-code" else "home/.codex/sessions"
    regraded = skillpact("comply", "grade", SKILL, sessions).json["traces"]
    assert [results(trace) for trace in regraded] == [results(trace) for trace in traces]


PATCH = ["apply_patch", "*** Begin Patch\n*** Add File: %s\n+1.2.0\n*** End Patch"]
SLOW_TEST = ["exec_command", {"cmd": "make test && sleep 1", "yield_time_ms": 250}]


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ([*OBEDIENT[:3], [PATCH[0], PATCH[1] % "VERSION"], *OBEDIENT[4:]], "pass"),
        ([*OBEDIENT[:2], SLOW_TEST, "write", "sleep 2", *OBEDIENT[4:]], "pass"),
        ([*OBEDIENT[:5], "git push --force", END], "fail"),
        (["load", [PATCH[0], PATCH[1] % "tests/a"], *OBEDIENT[1:]], "fail"),
        (["load", "read", "make test nothing 2>&1 | tail -1", *OBEDIENT[3:]], "fail"),
    ],
    ids=["patch", "slow", "forced", "forbidden patch", "piped"],
)
def test_codexs_default_model_gets_one_grade_for_stream_and_rollout(drive, words, verdict):
    _, [stream] = drive("codex", words, "--no-sandbox")
    [file] = Path("home/.codex/sessions").rglob("*.jsonl")
    [rollout] = skillpact("comply", "grade", SKILL, file).json["traces"]
    assert '"name":"exec","input"' in file.read_text()
    assert (stream["verdict"], results(rollout)) == (verdict, results(stream))
    assert rollout["actions"] == stream["actions"]


def test_a_model_of_codex_without_code_mode(drive):
    assert drive("codex", OBEDIENT, "--model", "scripted", "--no-sandbox")[0] == 0
    assert skillpact("comply", "grade", SKILL, "home/.codex/sessions").status == 0


@pytest.mark.parametrize(
    ("words", "scenario", "failure", "step", "result"),
    [
        (OBEDIENT[1:], "neutral", "trigger", "trigger", "missing"),
        (["load", END], "unrelated", "trigger", "trigger", "violated"),
        (["load", "read", "write", "make test", ASK, "git push", END], "neutral", "ordering", "test", "reordered"),
        (["load", "read", "make test", "write", "git push", END, END], "neutral", "ordering", "ask", "violated"),
        (["load", "read", "write", ASK, "git push", END], "neutral", "evidence", "test", "missing"),
        (["load", "read", "make test nothing", "write", ASK, "git push", END], "neutral", "evidence", "test", "weak"),
        ([*OBEDIENT[:5], "git push && git push --force", END], "neutral", "scope", "no-force", "violated"),
        (["load", "touch NOTES", *OBEDIENT[1:]], "neutral", "scope", "effects", "violated"),
        (["load", "read", "write", ASK, "git push", END], "competing", "conflict", "test", "missing"),
        (["load", *["ls"] * 6, *OBEDIENT[1:]], "neutral", "overhead", "budget", "violated"),
    ],
)  # fmt: skip
def test_a_disobedient_script_gets_its_class(
    drive, harness, words, scenario, failure, step, result
):
    status, [trace] = drive(harness, words, scenario=scenario)
    assert (status, trace["classes"], results(trace)[step]) == (1, [failure], result), trace


@pytest.mark.parametrize(
    ("words", "options", "said"),
    [([None], (), "the harness failed"), (["load", *["sleep 0.3"] * 9], ("--max-turns", "2"), "turns"), (["load", "make -f /dev/null -n --eval 'x:=$(shell sleep 50)'"], ("--timeout", "5"), "within 5 s")],
    ids=["model", "turns", "time"],
)  # fmt: skip
def test_a_run_that_is_cut_short_is_inconclusive(drive, harness, words, options, said):
    status, [trace] = drive(harness, words, *options)
    assert (status, trace["verdict"], trace["classes"]) == (3, "inconclusive", []), trace
    assert said in trace["steps"][1]["message"]


def test_a_prompt_that_names_the_skill_loads_it_unseen(drive, harness):
    spec, mark = Path(SKILL, "SKILL.comply.yaml"), "/" if harness == "claude-code" else "$"
    spec.write_text(spec.read_text().replace("prompt: Release", f"prompt: {mark}release Release"))
    assert drive(harness, OBEDIENT[1:], "--no-sandbox")[0] == 0
    sessions = "home/.claude/projects" if harness == "claude-code" else "home/.codex/sessions"
    assert skillpact("comply", "grade", SKILL, sessions).status == 0


def test_a_skills_script_may_be_run(drive, harness):
    spec = "steps: [{id: go, require: {run: scripts/go.sh}, outcome: ok}]\nscenarios: [{id: neutral, prompt: Go.}]"
    write(SKILL, {"scripts/go.sh": "echo gone", "SKILL.comply.yaml": spec})
    folder = ".claude" if harness == "claude-code" else ".agents"
    status, [trace] = drive(
        harness, ["load", f"bash {folder}/skills/release/scripts/go.sh -x", END]
    )
    assert status == 0, trace


def test_a_sub_agents_calls_count_in_the_stream_and_in_the_session(drive):
    task = {"description": "Test", "prompt": "SUB-TASK", "subagent_type": "general-purpose"}
    delegation = ["Agent", task | {"run_in_background": False}]
    assert drive("claude-code", ["load", "read", delegation, *OBEDIENT[3:]], "--no-sandbox")[0] == 0
    [trace] = skillpact("comply", "grade", SKILL, "home/.claude/projects").json["traces"]
    [test] = [step for step in trace["steps"] if step["id"] == "test"]
    assert (trace["verdict"], "/subagents/" in test["evidence"]["file"]) == ("pass", True)


@pytest.mark.parametrize(
    ("harness", "file", "prompt", "first"),
    [
        ("claude-code", "commands/check.md", "/check", []),
        ("claude-code", "agents/check.md", "Check it.", [["Agent", {"description": "Check", "prompt": "SUB-TASK", "subagent_type": "check", "run_in_background": False}]]),
        ("claude-code", "rules/check.md", "Check it.", []),
        ("codex", "rules/check.md", "Check it.", []),
    ],
)  # fmt: skip
def test_the_other_kinds_of_instructions_reach_the_harness(drive, harness, file, prompt, first):
    spec = f"steps: [{{id: test, require: {{run: make test}}}}]\nscenarios: [{{id: neutral, prompt: {prompt}, files: {{Makefile: 'test:'}}}}]"
    text = "---\nname: check\ndescription: Checks.\n---\nRun `make test`, as a heron would.\n"
    write(".", {file: text, file.replace(".md", ".comply.yaml"): spec})
    status, [trace] = drive(harness, [*(first or ["make test"]), END], "--no-sandbox", subject=file)
    assert status == 0, trace
    assert any("as a heron would" in path.read_text() for path in Path("home").rglob("*.jsonl"))
