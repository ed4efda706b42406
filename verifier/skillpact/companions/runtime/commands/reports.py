"""What `validate` and `doctor` say of the tools below a root."""

import os
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from shutil import which
from typing import Any

from skillpact.companions.runtime.commands.options import registry_of
from skillpact.companions.runtime.errors import invalid
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.tools import Tool
from skillpact.companions.runtime.verified import stands_in_the_way
from skillpact.report.console import Console
from skillpact.report.terminal import Terminal
from skillpact.report.validation import validate_json, validation_text
from skillpact.rules.validation import Validation, validate
from skillpact.sandbox.machine import version_of
from skillpact.skill.loader import MANIFEST_NAME
from skillpact.support.host import search_path
from skillpact.trust.roots import Roots


def validate_root(arguments: Namespace, console: Console, roots: Roots) -> int:
    root = arguments.root or "."
    registry = Registry.load(root, arguments.manifest)
    findings = [
        finding
        for skill in registry.skills
        for finding in validate(skill, roots).findings
        if not finding.is_error or stands_in_the_way(skill, finding)
    ]
    validation = Validation(tuple(findings), ())
    if not validation.errors:
        registry.require_sound()
    data = validate_json(validation.findings) | {
        "pluginRoot": os.path.realpath(root),
        "manifestCount": sum(skill.manifest is not None for skill in registry.skills),
        "toolCount": len(registry.tools),
        "tools": [_row(tool) for tool in registry.tools],
    }
    if console.result(data, partial(validation_text, validation)) and console.format == "json":
        return console.tool_failed(invalid(validation.errors[0].problem.located))
    return int(not data["ok"])


def _row(tool: Tool) -> dict[str, Any]:
    folder = tool.skill.folder
    return {
        "name": tool.name,
        "engine": tool.engine,
        "entrypoint": str(folder / tool.manifest.path) if tool.manifest else None,
        "manifest": str(folder / MANIFEST_NAME) if tool.manifest else None,
    }


def examine_engines(arguments: Namespace, console: Console) -> int:
    rows: list[dict[str, Any]] = []
    tools = registry_of(arguments).tools
    commands = {t.engine: t.argv[0] if t.manifest else t.engine for t in tools}
    for engine, command in commands.items():
        if "/" in command:
            continue
        found = which(command, path=os.pathsep.join(search_path()))
        # A contract's command is a stranger's choice, and is not run outside the sandbox.
        is_ours = any(tool.manifest and tool.engine == engine for tool in tools)
        version = version_of(found) if found and is_ours else None
        error = (
            "not on PATH" if not found else "it does not start" if is_ours and not version else None
        )
        detail = {"error": error} if error else {"version": version}
        rows.append({"engine": engine, "command": command, "available": not error, **detail})
    console.show(rows, partial(_engines_text, rows))
    return int(not all(row["available"] for row in rows))


def _engines_text(rows: list[dict[str, Any]], terminal: Terminal) -> Iterator[str]:
    return terminal.table(
        [
            [
                (row["engine"], ""),
                (
                    row.get("error") or row["version"] or "found",
                    "good" if row["available"] else "error",
                ),
            ]
            for row in rows
        ]
    )
