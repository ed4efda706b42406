"""`skillpact diff`: shows what a skill may do now that it could not before."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from skillpact.analysis.found import Analysis
from skillpact.analysis.reading import analyse, analyse_plugin
from skillpact.arguments.common import add_format
from skillpact.diff.change import Comparison
from skillpact.diff.compare import Earlier, compare_skill
from skillpact.diff.found import compare_found
from skillpact.gate.base import open_base
from skillpact.gate.files_check import check_files
from skillpact.gate.history import History
from skillpact.gate.request import BaseRevision
from skillpact.report.console import Console
from skillpact.report.json_report import CHANGE
from skillpact.report.terminal import Terminal
from skillpact.report.text import changes_text
from skillpact.skill import skill_md
from skillpact.skill.archive import unpacked
from skillpact.skill.discovery import is_archive
from skillpact.skill.git import GitError
from skillpact.skill.loader import Skill, load_skill
from skillpact.skill.plugins import is_plugin
from skillpact.support.errors import Refusal, UsageError
from skillpact.support.wording import count, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "old", metavar="OLD", help="a skill's folder, contract or archive; or a git revision"
    )
    parser.add_argument(
        "new", metavar="NEW", help="a skill's folder, contract or archive; or a plugin"
    )
    parser.add_argument("--fail-on-widen", action="store_true", help="exit 1 if it may do more")
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    is_skill = os.path.exists(os.path.join(arguments.new, skill_md.FILE_NAME))
    compare = _compare_plugins if is_plugin(arguments.new) and not is_skill else _compare_skills
    comparison = compare(arguments.old, arguments.new)
    problem = comparison.version_problem
    data = {
        "ok": not (comparison.widens and arguments.fail_on_widen),
        "widened": comparison.widens,
        "changes": [CHANGE.write(change) for change in comparison.changes],
        "warnings": [problem.text] if problem else [],
    }
    return console.result(data, partial(_text, comparison))


def _compare_skills(old: str, new: str) -> Comparison:
    with ExitStack() as cleanup:
        skill = _load(new, cleanup)
        _require_comparable(skill)
        if not os.path.exists(old):
            with _history(old, skill.path) as history:
                return history.compare(skill, check_files(skill, None, "off").analysis)
        before = _load(old, cleanup)
        contract = before.contract or before.unreadable_contract
        if _is_a_contract(new) or _is_a_contract(old):
            return compare_skill(Earlier(contract, None), skill, Analysis())
        analysis = check_files(skill, None, "off").analysis
        return compare_skill(Earlier(contract, analyse(before)), skill, analysis)


def _compare_plugins(old: str, new: str) -> Comparison:
    """Their hooks, servers, commands and agents. Each of their skills is compared by itself."""
    analysis = analyse_plugin(new)
    if not os.path.exists(old):
        with _history(old, new) as history:
            return history.compare_plugin(new, analysis)
    return Comparison(tuple(compare_found(analyse_plugin(old), analysis, None)))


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


@contextmanager
def _history(revision: str, folder: str) -> Iterator[History]:
    try:
        with open_base(folder, BaseRevision(revision)) as base:
            yield History(base, [folder])
    except GitError as error:
        raise UsageError(f"{show(revision)} is neither a path nor a revision ({error}).") from None


def _text(comparison: Comparison, terminal: Terminal) -> Iterator[str]:
    changes, problem, *_ = comparison
    yield from changes_text(changes, terminal)
    if problem:
        yield from terminal.problem("warning", "X_VERSION_NOT_RAISED", problem)
    widenings = count(sum(change.widens for change in changes), "widening")
    yield terminal.paint(f"{widenings} in {count(len(changes), 'change')}", "strong")
