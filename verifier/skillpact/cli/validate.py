"""`skillpact validate`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from skillpact.cli.arguments import add_root, add_skill, named_skill, roots_of
from skillpact.cli.console import Console
from skillpact.errors import UsageError
from skillpact.report.json_report import validate_json
from skillpact.rules.validation import Validation, validate
from skillpact.wording import count

if TYPE_CHECKING:
    from skillpact.report.terminal import Terminal


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser, is_optional=True)
    add_root(parser)


def run(arguments: Namespace, console: Console) -> int:
    if (arguments.root or arguments.manifest) and (arguments.folder or arguments.contract):
        raise UsageError("Name one skill's folder, or a `--root` of tools, but not both.")
    if not arguments.folder:
        from skillpact.cli.runtime_reports import validate_root

        return validate_root(arguments, console, roots_of(arguments))
    validation = validate(named_skill(arguments), roots_of(arguments))
    return console.result(validate_json(validation.findings), partial(validation_text, validation))


def validation_text(validation: Validation, terminal: "Terminal") -> Iterator[str]:
    for finding in sorted(validation.findings, key=lambda finding: not finding.is_error):
        yield from terminal.problem(
            "error" if finding.is_error else "warning", finding.code, finding.problem
        )
        yield ""
    errors = len(validation.errors)
    warnings = len(validation.findings) - errors
    yield terminal.verdict(not errors, f"{count(errors, 'error')}, {count(warnings, 'warning')}")
