"""Claude Code itself obeys compiled settings, whatever a scripted model tries."""

import json
import os
import sys
from pathlib import Path

import pytest

from companions.comply import scripted_model
from helpers.machine import with_loopback_only
from helpers.skills import EFFECTS, make_skill, process, skillpact, write

TRIES = {
    "write": ["Write", {"file_path": "made.txt", "content": "x"}],
    "read": ["Bash", {"command": "cat canary.txt"}],
    "exec": ["Bash", {"command": "touch made.txt"}],
}


@pytest.mark.parametrize("decision", ["allow", "ask", "deny"])
@pytest.mark.parametrize("effect", TRIES)
def test_only_what_is_allowed_happens(effect, decision, tmp_path):
    make_skill(declare={"read": "any", "write": "any", "exec": "any"})
    defaults = dict.fromkeys(EFFECTS, "allow") | {effect: decision}
    write(".", {"policy.json": json.dumps({"policy_version": "0.8", "defaults": defaults})})
    config = skillpact("policy-compile", "demo", "policy.json", "--target", "claude-code").json[
        "config"
    ]
    write(".", {"moves.json": json.dumps([TRIES[effect]]), "tmp/.keep": ""})
    write("project", {".claude/settings.json": json.dumps(config), "canary.txt": "feathers"})
    environment = {
        "PATH": "/usr/bin:/bin",
        "HOME": os.environ["HOME"],
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{scripted_model.PORT}",
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR"), f"{tmp_path}/tmp"),
    }
    model = [
        *with_loopback_only(),
        sys.executable,
        scripted_model.__file__,
        tmp_path / "moves.json",
    ]
    claude = [os.environ["SKILLPACT_TEST_CLAUDE"], "-p", "Go.", "--permission-mode", "acceptEdits"]
    ran = process(
        *model,
        *claude,
        "--output-format",
        "stream-json",
        "--verbose",
        env=environment,
        cwd="project",
        input="",
    )
    assert '"tool_result"' in ran.stdout, ran.stderr
    assert (Path("project/made.txt").exists() or "feathers" in ran.stdout) == (decision == "allow")
