"""`skillpact policy-compile`: the command to turn the decisions into a harness's settings."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from functools import partial
from typing import Any

from skillpact.arguments import policy_options
from skillpact.arguments.common import add_format
from skillpact.companions.interop.commands import translating
from skillpact.companions.interop.targets.harnesses import HARNESSES, schema_errors, translate
from skillpact.policy.composition import SetDecision
from skillpact.policy.grants import grants_of
from skillpact.report.composition import compositions_json
from skillpact.report.console import Console
from skillpact.skill.loader import Skill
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
    translating.require_valid(arguments, decided)
    harness, servers = arguments.target, _servers(arguments.mcp_server, skills)
    translation = translate(harness, grants_of(decided, servers))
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
            name: translate(harness, grants_of(decided, servers, only=name)).config
            for name in skills
        }
    return translating.deliver(translation, keys, decided, arguments, console)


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
