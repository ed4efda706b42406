"""`skillpact verify`: the command to check a contract's signatures, whoever made them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from skillpact.arguments.common import add_skill, add_staging, named_skill, roots_of
from skillpact.report.console import Console
from skillpact.report.json_forms import FINDING
from skillpact.report.terminal import Terminal
from skillpact.rules.validation import validate
from skillpact.trust.signatures import by_signer

_OUTCOMES = {True: ("valid", "good"), False: ("invalid", "error"), None: ("unchecked", "warning")}


def add_arguments(parser: ArgumentParser) -> None:
    add_skill(parser)
    add_staging(parser)


def run(arguments: Namespace, console: Console) -> int:
    validation = validate(named_skill(arguments), roots_of(arguments))
    signers, errors = by_signer(validation.signatures), validation.errors
    is_ok = bool(signers) and all(signers.values()) and not errors

    def text(terminal: Terminal) -> Iterator[str]:
        for error in errors:
            yield from (*terminal.problem("error", error.code, error.problem), "")
        yield from terminal.table(
            [
                [
                    _OUTCOMES[each.is_valid],
                    (each.signature.role, ""),
                    (each.signer, ""),
                    (each.reason, ""),
                ]
                for each in validation.signatures
            ]
        )
        failure = "the skill does not verify" if signers or errors else "the contract is not signed"
        yield terminal.verdict(
            is_ok, "it is as it was signed; whom to trust is up to you" if is_ok else failure
        )

    findings = [FINDING.write(finding) for finding in validation.findings]
    data = {"ok": is_ok, "signatures": signers, "integrity_ok": not errors, "findings": findings}
    return console.result(data, text)
