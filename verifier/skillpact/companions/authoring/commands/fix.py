"""`skillpact check --fix`: the command to repair a skill, and then check it."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from difflib import unified_diff
from functools import partial
from itertools import islice
from pathlib import Path

from skillpact.companions.authoring.observe.steady import steady_cases
from skillpact.companions.authoring.repairs import Repair, may_change, repair
from skillpact.companions.authoring.widening import (
    credentials_among,
    credentials_warning,
    declare_found,
    declare_violations,
)
from skillpact.diff.compare import compare
from skillpact.gate.check import check
from skillpact.gate.request import Request
from skillpact.gate.results import Report, SkillResult
from skillpact.gate.sources import open_sources
from skillpact.report.console import Console
from skillpact.report.delivery import deliver
from skillpact.report.terminal import Terminal
from skillpact.report.text import changes_text
from skillpact.skill.contract_writer import as_contract, contract_bytes
from skillpact.skill.loader import Skill
from skillpact.support import atomic
from skillpact.support.errors import Refusal
from skillpact.testing.results import CaseResult

_MAX_ROUNDS = 5  # a permission can let a test get further, and show the next
_MAX_DIFF_LINES = 40
_STYLES = {"-": "error", "+": "good"}


def fix_and_check(request: Request, console: Console, *, may_widen: bool) -> int:
    return deliver(fix_skills(request, console, may_widen=may_widen), console)


def fix_skills(request: Request, console: Console, *, may_widen: bool) -> Report:
    """Returns the report on the skills as it leaves them."""
    with open_sources(request) as sources:
        selected = check(request._replace(tests=None)).skills
        folders = [each.path for each in selected if each.path not in sources.archives]
        for folder in folders:
            try:
                for done in repair(partial(sources.load, folder), request.threshold.roots):
                    console.tell(_repair_text(done, console.terminal))
            except Refusal as refusal:
                console.tell([console.terminal.paint(f"Not mended: {refusal}", "warning")])
        open_ = set(folders)
        for rounds_left in reversed(range(_MAX_ROUNDS + 1)):
            with console.progress() as progress:
                report = check(request, progress)
            has_widened = False
            for result in report.skills if rounds_left else ():
                if result.path in open_:
                    skill = sources.load(result.path)
                    cases = steady_cases(_cases(result), partial(_run_again, request, skill))
                    if _widen(skill, result, cases, console, may_widen=may_widen):
                        has_widened = True
                    else:
                        open_.remove(result.path)
            if not has_widened:
                break
    return report


def _cases(result: SkillResult) -> Sequence[CaseResult]:
    return result.tests.cases if result.tests else ()


def _run_again(request: Request, skill: Skill) -> Sequence[CaseResult]:
    contract = skill.contract_path if skill.is_contract_named else None
    results = check(Request((skill.path,), (), contract, request.threshold, request.tests)).skills
    return next(_cases(each) for each in results if each.path == skill.path)


def _widen(
    skill: Skill,
    result: SkillResult,
    cases: Sequence[CaseResult],
    console: Console,
    *,
    may_widen: bool,
) -> bool:
    old, terminal = skill.contract, console.terminal
    if not old or old.schema_problems or not may_change(skill):
        return False
    data = deepcopy(old.document.data)
    has_declared = declare_violations(data, cases)
    is_beyond = any(each.code == "X_FOUND_UNDECLARED" for each in result.findings)
    found = declare_found(data, skill) if is_beyond else []
    if not has_declared and not found:
        return False
    changes = compare(old, as_contract(data, skill.contract_path), result.place)
    console.tell([terminal.paint(f"{skill.name} needs more than it declares:")])
    console.tell(changes_text(changes, terminal))
    if credentials := credentials_among(cases) + [
        e.target for e in found if e.is_secret and e.kind == "read" and e.target
    ]:
        console.tell([terminal.paint(credentials_warning(credentials), "error")])
    if not may_widen and not console.confirm(f"Permit that in {skill.contract_path}?"):
        console.tell(
            [terminal.paint("No permission was widened: that takes a yes, or `--widen`."), ""]
        )
        return False
    atomic.replace(Path(skill.contract_path), contract_bytes(data))
    console.tell([terminal.paint(f"{skill.contract_path}: widened", "strong"), ""])
    return True


def _repair_text(done: Repair, terminal: Terminal) -> Iterator[str]:
    yield terminal.paint(f"{done.file}: {done.reason}", "strong")
    before, after = (raw.decode().splitlines() for raw in (done.before, done.after))
    changed = [line for line in islice(unified_diff(before, after, n=0), 2, None) if line[0] != "@"]
    for line in changed[:_MAX_DIFF_LINES]:
        yield f"  {terminal.paint(line, _STYLES[line[0]])}"
    if changed[_MAX_DIFF_LINES:]:
        yield f"  and {len(changed) - _MAX_DIFF_LINES:,} more lines"
    yield ""
