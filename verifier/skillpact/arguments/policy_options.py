"""What the commands that read a policy share."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from skillpact.arguments.common import add_contract, add_trust_config, roots_of
from skillpact.policy.composition import SetDecision, decide_set
from skillpact.policy.decision import decide_skill
from skillpact.policy.document import InvalidPolicy, load_policy
from skillpact.policy.model import Policy
from skillpact.report.console import Console
from skillpact.report.json_forms import PROBLEM
from skillpact.rules.validation import validate_readable
from skillpact.skill import contract, skill_md
from skillpact.skill.discovery import find_skills
from skillpact.skill.loader import Skill, load_skill
from skillpact.skill.source import Problem
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import count, listing, show

if TYPE_CHECKING:
    from skillpact.report.terminal import Terminal


def add_skills(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", metavar="DIR", help="skills, or folders and globs that hold skills"
    )
    add_contract(parser)
    add_trust_config(parser)


def add_skills_and_policy(parser: ArgumentParser) -> None:
    add_skills(parser)
    parser.add_argument("policy", metavar="POLICY", help="the policy's JSON file")


def is_one_skill(arguments: Namespace) -> bool:
    """The shape of the JSON follows the arguments, not how many skills a folder holds today."""
    return len(arguments.folders) == 1 and _is_skill(arguments.folders[0])


def named_skills(arguments: Namespace) -> dict[str, Skill]:
    """By name, or by path where two have the same name."""
    by_real_path: dict[str, str] = {}
    for path in arguments.folders:
        if not (found := [path] if _is_skill(path) else find_skills([path])):
            raise Refusal(f"No skill was found in {show(path)}. A skill has a SKILL.md.")
        by_real_path |= {os.path.realpath(folder): folder for folder in found}
    if arguments.contract and len(by_real_path) > 1:
        folders = listing(by_real_path.values(), limit=3)
        raise UsageError(f"A contract is for one skill, but there are {folders}. Name one.")
    skills = [load_skill(folder, arguments.contract) for folder in by_real_path.values()]
    uses = Counter(skill.name for skill in skills)
    return {skill.name if uses[skill.name] == 1 else skill.path: skill for skill in skills}


def with_decisions(
    arguments: Namespace, console: Console, work: Callable[[dict[str, Skill], SetDecision], int]
) -> int:
    try:
        policy = load_policy(arguments.policy)
    except InvalidPolicy as invalid:
        return _refuse(invalid, console)
    skills, roots = named_skills(arguments), policy.roots(roots_of(arguments))
    decided = {
        name: decide_skill(skill, validate_readable(skill, roots), policy)
        for name, skill in skills.items()
    }
    return work(skills, decide_set(decided, policy))


def warnings_json(policy: Policy) -> list[dict[str, object]]:
    return [PROBLEM.write(warning) for warning in policy.warnings]


def problems_text(
    severity: str, problems: Sequence[Problem], terminal: "Terminal"
) -> Iterator[str]:
    for problem in problems:
        yield from terminal.problem(severity, "policy", problem)
        yield ""


def _refuse(invalid: InvalidPolicy, console: Console) -> int:
    problems = invalid.problems

    def text(terminal: "Terminal") -> Iterator[str]:
        yield from problems_text("error", problems, terminal)
        yield terminal.verdict(False, f"the policy has {count(len(problems), 'mistake')}")

    findings = [PROBLEM.write(problem) for problem in problems]
    console.result({"ok": False, "error": str(invalid), "findings": findings}, text)
    return invalid.exit_status


def _is_skill(path: str) -> bool:
    return any(
        os.path.lexists(f"{path}/{name}") for name in (skill_md.FILE_NAME, contract.FILE_NAME)
    )
