"""`skillpact validate`: check SKILL.md, the contract, hashes and signatures; run nothing."""

from argparse import ArgumentParser, Namespace
from functools import partial

from skillpact.arguments.common import add_root, add_skill, named_skill, roots_of
from skillpact.report.console import Console
from skillpact.report.validation import validate_json, validation_text
from skillpact.rules.validation import validate
from skillpact.support.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser, is_optional=True)
    add_root(parser)


def run(arguments: Namespace, console: Console) -> int:
    if (arguments.root or arguments.manifest) and (arguments.folder or arguments.contract):
        raise UsageError("Name one skill's folder, or a `--root` of tools, but not both.")
    if not arguments.folder:
        from skillpact.companions.runtime.commands.reports import validate_root

        return validate_root(arguments, console, roots_of(arguments))
    validation = validate(named_skill(arguments), roots_of(arguments))
    return console.result(validate_json(validation.findings), partial(validation_text, validation))
