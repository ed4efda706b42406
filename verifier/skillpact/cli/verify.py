"""`skillpact verify`: the command to say who signed each skill, and whether you trust them."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillpact.arguments.common import add_format, add_staging, roots_of
from skillpact.arguments.many_skills import add_skills, named_skills
from skillpact.gate.signature_check import check_signature
from skillpact.gate.sources import open_sources
from skillpact.report.console import Console
from skillpact.report.json_forms import FINDING
from skillpact.report.json_signature import SIGNATURE
from skillpact.report.terminal import Cell, Terminal, verdict_cell
from skillpact.rules.catalogue import Finding
from skillpact.rules.validation import validate_readable
from skillpact.skill.loader import Skill
from skillpact.support.errors import UsageError
from skillpact.support.wording import count
from skillpact.trust.results import SignatureResult, Signer
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import by_signer, trusted_signers

_OUTCOMES = {True: ("valid", "good"), False: ("invalid", "error"), None: ("unchecked", "warning")}
_ABOUT_SIGNING = ("INTEGRITY_", "X_INSTALLED_COPY", "X_MODEL_SIGNATURE_BROKEN")
_NO_KEY_GIVEN = "Its files are the signed ones. Name whom you trust with `--trusted-key`."


class _Verified(NamedTuple):
    path: str
    signature: SignatureResult
    findings: tuple[Finding, ...]


def add_arguments(parser: ArgumentParser) -> None:
    add_skills(parser, "skills, folders that hold them, or archives")
    parser.add_argument(
        "--trusted-key",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY",
        help="authors whom you trust; without one, any signature that holds will do",
    )
    add_staging(parser)
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    trusted, roots = trusted_signers(arguments.trusted_key), roots_of(arguments)
    if arguments.trusted_key and not trusted:
        raise UsageError("`--trusted-key` is empty. Give the key that the author has published.")
    with open_sources(named_skills(arguments), is_installed=True) as sources:
        skills = sources.outermost()
        errors = [*sources.errors, *map(_nothing_found, sources.empty_paths())]
        if not skills and not errors:
            errors.append(_nothing_found(arguments.paths[0]))
        results = [_verify(skill, trusted, roots) for skill in skills]
    findings = [finding for each in results for finding in each.findings]
    signers = [signer for each in results for signer in each.signature.signers]
    data = {
        "ok": not errors and all(each.signature.is_ok for each in results),
        "signatures": by_signer(signers),
        "integrity_ok": not errors and not any(finding.is_error for finding in findings),
        "findings": [FINDING.write(finding) for finding in findings],
        "errors": errors,
        "skills": [{"path": each.path, **SIGNATURE.write(each.signature)} for each in results],
    }
    return console.result(data, lambda terminal: _text(data, results, bool(trusted), terminal))


def _nothing_found(path: str) -> str:
    return f"No skill was found in {path}. Name a skill, a folder that holds skills, or an archive."


def _verify(skill: Skill, trusted: frozenset[str], roots: Roots) -> _Verified:
    validation = validate_readable(skill, roots)
    result, more, _ = check_signature(skill, validation, trusted, roots)
    holds = all(each.is_valid for each in validation.signatures) and not validation.errors
    if not trusted and holds and result.has_signed_files:
        result = result._replace(is_ok=True, reason=_NO_KEY_GIVEN)
    if not result.is_ok:  # here a model signature that does not fit is what fails
        more = tuple(f._replace(severity="error") if "BROKEN" in f.code else f for f in more)
    own = validation.findings if skill.has_contract_file else ()
    return _Verified(skill.path, result, (*own, *more))


def _text(
    data: dict[str, Any], results: list[_Verified], has_keys: bool, terminal: Terminal
) -> Iterator[str]:
    for path, signature, findings in sorted(results, key=lambda each: not each.signature.is_ok):
        for finding in findings:
            if finding.is_error or finding.code.startswith(_ABOUT_SIGNING):
                severity = "error" if finding.is_error else "warning"
                yield from terminal.problem(severity, finding.code, finding.problem)
                yield ""
        style = verdict_cell(signature.is_ok)[1]
        yield f"{terminal.paint(path, style)}: {terminal.paint(signature.reason)}"
        yield from terminal.table(list(map(_row, signature.signers)), "  ")
        yield ""
    yield from (f"{terminal.paint('error', 'error')}: {terminal.paint(e)}" for e in data["errors"])
    passed = sum(each.signature.is_ok for each in results)
    shown = "verified" if has_keys else "signed and unchanged; who signed was not checked"
    yield terminal.verdict(data["ok"], f"{passed:,} of {count(len(results), 'skill')} {shown}")


def _row(signer: Signer) -> list[Cell]:
    trust = ("trusted", "good") if signer.is_trusted else ("not trusted", "warning")
    texts = (signer.role, signer.key, signer.detail)
    return [_OUTCOMES[signer.is_valid], trust, *((text, "") for text in texts)]
