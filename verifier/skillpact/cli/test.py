"""`skillpact test`: the command to run the contract's cases in the sandbox, under the audit."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from skillpact.arguments.common import add_list, add_skill, named_skill, roots_of
from skillpact.arguments.running import add_run_options, run_options
from skillpact.gate.evaluation import evaluate
from skillpact.gate.request import Threshold
from skillpact.gate.results import SkillResult
from skillpact.gate.settings import GateSettings
from skillpact.report import outline, text
from skillpact.report.console import Console
from skillpact.report.json_forms import FINDING
from skillpact.report.json_tests import TESTS
from skillpact.report.terminal import Terminal
from skillpact.report.validation import validation_text
from skillpact.support.errors import Refusal
from skillpact.support.wording import choices, show, suggest


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    add_list(parser, "--only", "ID", "run just these cases")
    add_run_options(parser)


def run(arguments: Namespace, console: Console) -> int:
    skill = named_skill(arguments)
    options = run_options(arguments)._replace(only=tuple(arguments.only), runs_without_cases=True)
    if skill.contract:
        ids = dict.fromkeys(case.id for case in skill.contract.cases)
        for wanted in options.only:
            if wanted not in ids:
                fix = suggest(wanted, ids, f"Use {choices(ids)}." if ids else "Add one.")
                raise Refusal(f"No case has the id {show(wanted)}. {fix}")
    settings = GateSettings(Threshold(roots=roots_of(arguments)), options, reads_files=False)
    with console.progress() as progress:
        [(evidence, result)] = evaluate([skill], settings, progress)
    findings = {"findings": [FINDING.write(finding) for finding in result.findings]}
    if result.tests is None:
        error = f"The skill is not valid, so no test ran. {result.errors[0].problem.located}"
        data = {"ok": False, "error": error, "requirements": [], "cases": [], **findings}
        return console.result(data, partial(validation_text, evidence.validation))
    status = console.result(TESTS.write(result.tests) | findings, partial(_text, result))
    return 3 if status and result.tests.obstacle and not result.tests.is_confined else status


def _text(result: SkillResult, terminal: Terminal) -> Iterator[str]:
    yield from text.diagnostics_text(result, terminal)
    yield from text.effects_text(result, terminal)
    yield from map(terminal.paint, outline.remarks(result))
    is_ok = result.tests is not None and result.tests.is_ok
    yield terminal.verdict(is_ok, f"cases: {outline.test_counts(result.tests)}")
