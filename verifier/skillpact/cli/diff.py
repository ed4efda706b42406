"""`skillpact diff`: shows what a skill may do now that it could not before."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from skillpact.analysis.found import Analysis
from skillpact.analysis.reading import analyse
from skillpact.arguments.common import add_format
from skillpact.diff.change import Comparison
from skillpact.diff.compare import Earlier, compare_skill
from skillpact.gate.base import open_base
from skillpact.gate.files_check import check_files
from skillpact.gate.history import History
from skillpact.gate.request import BaseRevision
from skillpact.report.console import Console
from skillpact.report.json_report import CHANGE
from skillpact.report.terminal import Terminal
from skillpact.report.text import changes_text
from skillpact.skill.archive import unpacked
from skillpact.skill.discovery import is_archive
from skillpact.skill.git import GitError
from skillpact.skill.loader import Skill, load_skill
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
    with ExitStack() as cleanup:
        skill = _load(arguments.new, cleanup)
        _require_comparable(skill)
        has_files = not _is_a_contract(arguments.new) and not _is_a_contract(arguments.old)
        if os.path.exists(arguments.old):
            old = _load(arguments.old, cleanup)
            earlier = Earlier(
                old.contract or old.unreadable_contract, analyse(old) if has_files else None
            )
            analysis = check_files(skill, None, "off").analysis if has_files else Analysis()
            comparison = compare_skill(earlier, skill, analysis)
        else:
            comparison = _since(arguments.old, skill)
    problem = comparison.version_problem
    data = {
        "ok": not (comparison.widens and arguments.fail_on_widen),
        "widened": comparison.widens,
        "changes": [CHANGE.write(change) for change in comparison.changes],
        "warnings": [problem.text] if problem else [],
    }
    return console.result(data, partial(_text, comparison))


def _is_a_contract(path: str) -> bool:
    return os.path.isfile(path) and not is_archive(path)


def _load(path: str, cleanup: ExitStack) -> Skill:
    if not os.path.exists(path):
        raise UsageError(f"{show(path)} does not exist. Name a skill's folder, or a contract.")
    if is_archive(path):
        return load_skill(str(cleanup.enter_context(unpacked(path))), in_archive=path)
    return (
        load_skill(os.path.dirname(path) or ".", path) if _is_a_contract(path) else load_skill(path)
    )


def _require_comparable(skill: Skill) -> None:
    if not skill.skill_md and not skill.has_contract_file:
        raise Refusal(f"{show(skill.path)} has no SKILL.md. Name the folder of one skill.")
    faults = [
        skill.unreadable_contract,
        *(skill.contract.schema_problems if skill.contract else ()),
    ]
    for fault in filter(None, faults):
        raise Refusal(f"The new contract cannot be compared. {fault.problem.located}")


def _since(revision: str, skill: Skill) -> Comparison:
    try:
        with open_base(skill.path, BaseRevision(revision)) as base:
            analysis = check_files(skill, None, "off").analysis
            return History(base, [skill.path]).compare(skill, analysis)
    except GitError as error:
        raise UsageError(f"{show(revision)} is neither a path nor a revision ({error}).") from None


def _text(comparison: Comparison, terminal: Terminal) -> Iterator[str]:
    changes, problem, *_ = comparison
    yield from changes_text(changes, terminal)
    if problem:
        yield from terminal.problem("warning", "X_VERSION_NOT_RAISED", problem)
    widenings = count(sum(change.widens for change in changes), "widening")
    yield terminal.paint(f"{widenings} in {count(len(changes), 'change')}", "strong")
