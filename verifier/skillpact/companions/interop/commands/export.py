"""`skillpact export`: the command to turn the decisions into HushSpec, Rego, APS or ACS."""

import os
import re
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from skillpact.arguments import policy_options
from skillpact.arguments.common import add_repeatable
from skillpact.companions.interop.commands import translating
from skillpact.companions.interop.installations import installation_of
from skillpact.companions.interop.targets import hushspec, rego
from skillpact.policy.composition import SetDecision
from skillpact.policy.joining import grants_of
from skillpact.report.console import Console
from skillpact.skill.loader import Skill
from skillpact.skill.scopes import PATH_VARIABLES
from skillpact.support import host
from skillpact.support.errors import UsageError
from skillpact.support.wording import choices, show

_REGO_FORMATS = {"rego": rego.plain, "aps": rego.aps, "acs": rego.acs}
_BINDABLE = {name.removeprefix("$"): name for name in PATH_VARIABLES} | {"HOME": "~"}


def add_arguments(parser: ArgumentParser) -> None:
    policy_options.add_skills_and_policy(parser)
    parser.add_argument(
        "--format", dest="target", required=True, choices=("hushspec", *_REGO_FORMATS)
    )
    add_repeatable(
        parser,
        "--bind",
        "NAME=PATH",
        "for hushspec: the value of a path variable (default: WORKDIR is the current folder)",
    )
    translating.add_delivery(parser)
    parser.set_defaults(format=None)


def run(arguments: Namespace, console: Console) -> int:
    return policy_options.with_decisions(arguments, console, partial(_export, arguments, console))


def _export(
    arguments: Namespace, console: Console, skills: dict[str, Skill], decided: SetDecision
) -> int:
    decided = translating.translatable(arguments, skills, decided)
    installed = {n: installation_of(each, decided.skills[n], Path()) for n, each in skills.items()}
    grants, name = grants_of(decided, installed), "skills"
    folders = {"$WORKDIR": os.getcwd(), "~": str(host.home())}
    if policy_options.is_one_skill(arguments):
        [(name, skill)] = skills.items()
        folders["$SKILL_DIR"] = str(skill.folder)
    if arguments.target == "hushspec":
        translation = hushspec.translate(grants, name, _bound(folders, arguments.bind))
    elif arguments.bind:
        raise UsageError("`--bind` is for hushspec, the only format that holds paths.")
    else:
        translation = _REGO_FORMATS[arguments.target](grants, name)
    keys = {"format": arguments.target, "document": next(iter(translation.files.values()))}
    return translating.deliver(translation, keys, skills, decided, arguments, console)


def _bound(defaults: dict[str, str], bindings: list[str]) -> dict[str, str]:
    folders = dict(defaults)
    for binding in bindings:
        name, _, path = binding.removeprefix("$").partition("=")
        if name not in _BINDABLE or not path:
            raise UsageError(
                f"`--bind` is {show(binding)}. Use NAME=PATH, for {choices(_BINDABLE)}."
            )
        folders[_BINDABLE[name]] = Path(os.path.abspath(path)).as_posix()
    for path in folders.values():
        if re.search(r"[*?\\]", path):
            raise UsageError(
                f"HushSpec would read {show(path)} as a pattern. `--bind` another folder."
            )
    return folders
