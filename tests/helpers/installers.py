"""Installs skills from a local folder with the real installers, which get no network."""

import os
from pathlib import Path

from helpers.machine import installed, plain_path, with_loopback_only
from helpers.skills import process


def _run(folder, *command):
    Path(folder).mkdir(parents=True, exist_ok=True)
    variables = {"PATH": plain_path(), "HOME": os.path.abspath(folder), "DO_NOT_TRACK": "1"}
    ran = process(*with_loopback_only(), *command, cwd=folder, env=variables, input="")
    assert ran.status == 0, ran


def gh_skill_install(source, project):
    """Returns the folder that holds the installed skills."""
    command = ("skill", "install", os.path.abspath(source), "--all", "--from-local")
    _run(project, installed("gh"), *command, "--dir", "skills")
    return Path(project, "skills")


def npx_skills_add(source, project):
    """Returns the folder that holds the installed skills."""
    command = ("add", os.path.abspath(source), "--skill", "*", "--yes")
    _run(project, installed("skills"), *command, "--agent", "claude-code", "codex")
    return Path(project, ".claude/skills")
