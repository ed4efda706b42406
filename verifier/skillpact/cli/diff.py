"""`skillpact diff`: the command to show what a skill may do now that it could not before."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from skillpact.arguments.common import add_format
from skillpact.diff.change import Change
from skillpact.diff.compare import Version, compare, version_problem
from skillpact.gate.base import open_base
from skillpact.gate.history import read_history
from skillpact.gate.request import BaseRevision
from skillpact.report.console import Console
from skillpact.report.json_report import CHANGE
from skillpact.report.terminal import Terminal
from skillpact.report.text import changes_text
from skillpact.skill.archive import unpacked
from skillpact.skill.discovery import is_archive
from skillpact.skill.git import GitError
from skillpact.skill.loader import Skill, load_skill, parse_contract
from skillpact.skill.source import Place, Problem, Unreadable
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import count, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "old", metavar="OLD", help="a skill's folder, contract or archive; or a git revision"
    )
    parser.add_argument("new", metavar="NEW", help="a skill's folder, contract or archive")
    parser.add_argument("--fail-on-widen", action="store_true", help="exit 1 if it may do more")
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    skill = _load(arguments.new)
    is_a_path = os.path.exists(arguments.old)
    old = _version(_load(arguments.old)) if is_a_path else _at(arguments.old, skill)
    if old is None and not skill.has_contract_file:
        raise Refusal("Neither side has a contract, so there is nothing to compare.")
    if problem := _problem_of(_version(skill)):
        raise Refusal(f"The new contract cannot be compared. {problem.located}")
    changes = compare(old, skill.contract, Place(skill.contract_path))
    problem = version_problem(old, skill.contract, changes)
    is_widened = any(change.widens for change in changes)
    data = {
        "ok": not (is_widened and arguments.fail_on_widen),
        "widened": is_widened,
        "changes": [CHANGE.write(change) for change in changes],
        "warnings": [problem.text] if problem else [],
    }
    return console.result(data, partial(_text, changes, problem))


def _version(skill: Skill) -> Version:
    return skill.contract or skill.unreadable_contract


def _load(path: str) -> Skill:
    if not os.path.exists(path):
        raise UsageError(f"{show(path)} does not exist. Name a skill's folder, or a contract.")
    if is_archive(path):
        with unpacked(path) as folder:
            return load_skill(str(folder), in_archive=path)
    return (
        load_skill(path) if os.path.isdir(path) else load_skill(os.path.dirname(path) or ".", path)
    )


def _at(revision: str, skill: Skill) -> Version:
    try:
        with open_base(skill.path, BaseRevision(revision)) as base:
            archives = {skill.path: os.path.dirname(skill.path)} if skill.is_archived else {}
            raw = read_history(base, {skill.path: skill.contract_path}, archives)[
                skill.path
            ].contract
    except GitError as error:
        raise UsageError(f"{show(revision)} is neither a path nor a revision ({error}).") from None
    return None if raw is None else parse_contract(raw, revision)


def _problem_of(contract: Version) -> Problem | None:
    if isinstance(contract, Unreadable):
        return contract.problem
    return contract.schema_problems[0].problem if contract and contract.schema_problems else None


def _text(changes: list[Change], problem: Problem | None, terminal: Terminal) -> Iterator[str]:
    yield from changes_text(changes, terminal)
    if problem:
        yield from terminal.problem("warning", "X_VERSION_NOT_RAISED", problem)
    widenings = sum(change.widens for change in changes)
    yield terminal.paint(
        f"{count(widenings, 'widening')} in {count(len(changes), 'change')}", "strong"
    )
