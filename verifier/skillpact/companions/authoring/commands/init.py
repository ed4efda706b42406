"""`skillpact init`: draft a contract from a skill's code, or from watching it run."""

import os
import shlex
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from skillpact.arguments.common import add_format, add_list
from skillpact.arguments.running import add_environment_options, add_install_option, sandbox_options
from skillpact.companions.authoring.draft import ContractDraft
from skillpact.report.console import Console
from skillpact.rules.documents import check_skill_md_is_readable
from skillpact.skill.contract_writer import contract_bytes
from skillpact.skill.loader import Skill, load_skill
from skillpact.support import atomic
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import count

TAKES_THE_REST = True  # after --from-native


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="the skill's folder")
    add("-o", "--output", metavar="FILE", help="default: the skill's skill.contract.json")
    add("--force", action="store_true", help="replace a contract that is there")
    add("--from-native", nargs=REMAINDER, help="the rest: a command that prints the skill's tools")
    add_format(parser)
    group = parser.add_argument_group("from example commands, run in the sandbox")
    repeatable: dict[str, Any] = {"action": "append", "default": [], "metavar": "COMMAND"}
    group.add_argument("--observe", **repeatable, help="as typed in the skill's folder; repeatable")
    group.add_argument("--setup", **repeatable, help="prepares the work folder; repeatable")
    add_list(group, "--input", "PATH", "files and folders that the commands name")
    group.add_argument(
        "--allow-exit", action="append", type=int, default=[], metavar="N", help="beside 0"
    )
    group.add_argument("--yes", "-y", action="store_true", help="write it without asking")
    add_environment_options(group)
    add_install_option(group)


def run(arguments: Namespace, console: Console) -> int:
    skill = load_skill(arguments.folder, arguments.output)
    if skill.skill_md is None and skill.manifest is None:
        raise Refusal(next(check_skill_md_is_readable(skill)).problem.text)
    target = Path(skill.contract_path)
    if not target.parent.is_dir() or target.is_dir() or arguments.output == "-":
        raise UsageError(f"`--output` is {target}. Name a file in an existing folder.")
    if os.path.islink(skill.contract_path):
        raise Refusal(f"{skill.contract_path} is a link. Remove it, or name the file with `-o`.")
    if arguments.observe and arguments.from_native is None:
        from skillpact.companions.authoring.commands.init_observe import observe

        return observe(skill, arguments, console)
    if arguments.observe or arguments.from_native == []:
        raise UsageError("`--from-native` takes a command after it, and excludes `--observe`.")
    if arguments.setup or arguments.input or arguments.allow_exit:
        raise UsageError(
            "`--setup`, `--input` and `--allow-exit` serve `--observe`. Give that too."
        )
    if arguments.install and not arguments.from_native:
        raise UsageError("`--install` serves `--observe` and `--from-native`. Give one of them.")
    return _draft(skill, arguments, console)


def _draft(skill: Skill, arguments: Namespace, console: Console) -> int:
    path = skill.contract_path
    if os.path.lexists(path) and not arguments.force:
        raise Refusal(f"{path} exists. Add to it with `--observe`, or replace it with `--force`.")
    if arguments.from_native:
        from skillpact.companions.authoring.native import draft_from_native

        data = draft_from_native(skill, arguments.from_native, sandbox_options(arguments))
    else:
        data = ContractDraft(skill).from_code()
    (atomic.replace if arguments.force else atomic.create)(Path(path), contract_bytes(data))
    capabilities, uncertain = len(data["capabilities"]), data["x"]["init"]["uncertain"]
    sentences = [
        f"Drafted {path}, with {count(capabilities, 'capability', 'capabilities')}.",
        f"It is not valid until you confirm its guesses: {', '.join(uncertain)}.",
        'Replace each "TODO(init)", and remove "x.init".',
    ]
    if data["kind"] == "tool":
        command = f"skillpact init {shlex.quote(skill.path)} --observe 'COMMAND'"
        sentences.append(f"Or let a run of the skill write it for you: {command}")
    result = {"ok": True, "path": path, "capabilities": capabilities, "uncertain": uncertain}
    return console.say(result, *sentences)
