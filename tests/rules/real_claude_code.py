"""Claude Code itself behaves as the warnings about plugins and placeholders say."""

import json
import os
from pathlib import Path

import pytest

from companions.interop.targets.real_sessions import session
from helpers.machine import with_loopback_only
from helpers.plugins import LAYOUTS, lay_out
from helpers.skills import process, skill_md, write


def claude_code(prompt):
    options = ("--output-format", "stream-json", "--verbose")
    return session([], os.environ["SKILLPACT_TEST_CLAUDE"], "-p", prompt, *options)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_skills_that_load(layout):
    lay_out(layout)
    write("project", {".keep": ""})
    for step in (("marketplace", "add", "./market"), ("install", "kit@market")):
        command = (*with_loopback_only(), os.environ["SKILLPACT_TEST_CLAUDE"], "plugin", *step)
        ran = process(*command, env={"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"]})
        assert ran.status == 0, ran
    events = map(json.loads, claude_code("Go.").splitlines())
    skills = next(event["skills"] for event in events if "skills" in event)
    expected = {f"kit:{Path(folder).name}" for folder in layout.loaded}
    assert {name for name in skills if name.startswith("kit:")} == expected


def test_a_placeholder_in_code_is_replaced_and_the_advised_forms_are_not():
    body = "```sh\nfirst=$0 second=$1 shell=${1} awk=$(1)\n```\n"
    write("project/.claude/skills/demo", {"SKILL.md": skill_md(body=body)})
    claude_code("/demo A B")
    [transcript] = Path.home().glob(".claude/projects/*/*.jsonl")
    assert "first=A second=B shell=${1} awk=$(1)" in transcript.read_text()
