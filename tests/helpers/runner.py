"""Reads a step's output the way GitHub's runner does."""

import re
from pathlib import Path
from urllib.parse import unquote


def set_up_step(monkeypatch, folder):
    Path(folder, "temp").mkdir(parents=True)
    for name, value in (
        ("RUNNER_TEMP", "temp"),
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ):
        monkeypatch.setenv(name, str(Path(folder, value)))
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))


def outputs(folder):
    return dict(line.split("=", 1) for line in Path(folder, "output").read_text().splitlines())


def commands(log):
    """Each command's name, properties and message. The runner is lenient about where they stand."""
    found = []
    for line in re.split("[\r\n]", log):
        if command := re.match(r"\s*::([\w-]+) ?(.*?)::(.*)", line):
            pairs = (pair.split("=", 1) for pair in command[2].split(",") if pair)
            found.append(
                (command[1], {key: unquote(value) for key, value in pairs}, unquote(command[3]))
            )
        elif "##[" in line:
            found.append(("legacy", {}, line))
    return found


def folder_of(outputs):
    return Path(outputs["report"]).parents[1]
