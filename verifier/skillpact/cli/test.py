"""`skillpact test`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from skillpact.cli.arguments import add_list, add_skill, named_skill, roots_of
from skillpact.cli.console import Console
from skillpact.cli.run_options import add_run_options, run_options
from skillpact.cli.validate import validation_text
from skillpact.errors import Refusal
from skillpact.gate.examination import validate_and_test
from skillpact.gate.request import Bar
from skillpact.gate.results import SkillResult
from skillpact.gate.verdict import decide
from skillpact.report import outline, text
from skillpact.report.json_report import finding_json, tests_json
from skillpact.report.terminal import Terminal
from skillpact.skill.contract import Contract
from skillpact.wording import choices, show, suggest


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    add_list(parser, "--only", "ID", "run just these cases")
    add_run_options(parser)


def run(arguments: Namespace, console: Console) -> int:
    skill = named_skill(arguments)
    options = run_options(arguments)._replace(only=tuple(arguments.only))
    if isinstance(skill.contract, Contract):
        ids = dict.fromkeys(case.id for case in skill.contract.cases)
        for wanted in options.only:
            if wanted not in ids:
                fix = suggest(wanted, ids, f"Use {choices(ids)}." if ids else "Add one.")
                raise Refusal(f"No case has the id {show(wanted)}. {fix}")
    with console.progress() as progress:
        [evidence] = validate_and_test([skill], options, roots_of(arguments), progress)
    result = decide(*evidence, Bar())
    findings = {"findings": [finding_json(finding) for finding in result.findings]}
    if result.tests is None:
        error = f"The skill is not valid, so no test ran. {result.errors[0].problem.located}"
        data = {"ok": False, "error": error, "requirements": [], "cases": [], **findings}
        return console.result(data, partial(validation_text, evidence.validation))
    status = console.result(tests_json(result.tests) | findings, partial(_text, result))
    return 3 if status and result.tests.obstacle and not result.tests.is_confined else status


def _text(result: SkillResult, terminal: Terminal) -> Iterator[str]:
    yield from text.diagnostics_text(result, terminal)
    yield from text.effects_text(result, terminal)
    yield from map(terminal.paint, outline.remarks(result))
    is_ok = result.tests is not None and result.tests.is_ok
    yield terminal.verdict(is_ok, f"cases: {outline.test_counts(result.tests)}")
