"""`skillpact policy-compile`: the command to turn the decisions into a harness's settings."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from skillpact.arguments import policy_options
from skillpact.arguments.common import add_format
from skillpact.companions.interop.commands import translating
from skillpact.companions.interop.installations import installation_of
from skillpact.companions.interop.targets.harnesses import HARNESSES, schema_errors, translate
from skillpact.policy.composition import SetDecision
from skillpact.policy.joining import grants_of
from skillpact.report.composition import compositions_json
from skillpact.report.console import Console
from skillpact.skill.loader import Skill
from skillpact.support import host
from skillpact.support.errors import UsageError
from skillpact.support.wording import show, suggest


def add_arguments(parser: ArgumentParser) -> None:
    policy_options.add_skills_and_policy(parser)
    parser.add_argument("--target", required=True, choices=HARNESSES)
    parser.add_argument(
        "--mcp-server",
        metavar="NAME",
        help="what the harness calls the server of the skills' tools; or SKILL=NAME,SKILL=NAME",
    )
    translating.add_delivery(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    return policy_options.with_decisions(arguments, console, partial(_compile, arguments, console))


def _compile(
    arguments: Namespace, console: Console, skills: dict[str, Skill], decided: SetDecision
) -> int:
    decided = translating.translatable(arguments, skills, decided)
    harness, servers = arguments.target, _servers(arguments.mcp_server, skills)
    project = _project(arguments)
    installed = {
        name: installation_of(skill, decided.skills[name], project, servers.get(name))
        for name, skill in skills.items()
    }
    translation = translate(harness, grants_of(decided, installed))
    keys: dict[str, Any] = {
        "target": harness,
        "file": next(iter(translation.files)),
        "config": translation.config,
        "schema_errors": schema_errors(harness, translation),
        "compositions": compositions_json(decided),
    }
    is_json = console.format == "json" and not arguments.render
    if is_json and not policy_options.is_one_skill(arguments):
        keys["configs"] = {
            name: translate(harness, grants_of(decided, {name: each})).config
            for name, each in installed.items()
        }
    return translating.deliver(translation, keys, skills, decided, arguments, console)


def _project(arguments: Namespace) -> Path | None:
    """The folder that the settings are for. The user's own hold in every project."""
    folder: Path = arguments.output or Path()
    is_the_users = arguments.target == "gemini-cli" or folder.resolve() == host.home().resolve()
    return None if is_the_users else folder


def _servers(text: str | None, skills: Collection[str]) -> dict[str, str]:
    if text is None:
        return {}
    servers = dict.fromkeys(skills, text)
    if "=" in text:
        pairs = (pair.rpartition("=") for pair in text.split(","))
        servers = {skill.strip(): server.strip() for skill, _, server in pairs}
    for skill, server in servers.items():
        if skill not in skills:
            fix = suggest(skill, skills, "Write SKILL=SERVER for each.")
            raise UsageError(f"`--mcp-server` names {show(skill)}, which is no skill here. {fix}")
        if not re.fullmatch(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*", server):
            raise UsageError(
                f"{show(server)} is no name of a server. Use letters, digits, - and single _."
            )
    return servers
