"""Checks of the listed hashes against the files, and of the signatures."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from skillpact.skill import contract as contract_model
from skillpact.skill.contract import Contract, Integrity
from skillpact.skill.files import Kind, path_fault
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem, Problem
from skillpact.support.atomic import is_leftover
from skillpact.support.hashing import digest
from skillpact.support.wording import count, show
from skillpact.trust.coverage import MAX_FILES, Coverage, removal_advice
from skillpact.trust.mismatch import explain_mismatch
from skillpact.trust.signatures import Verification

_FILES = ("integrity", "files")
_MAX_REPORTED = 200


def sign_again_command(skill: Skill, contract: Contract, *, must_sign: bool = False) -> str:
    """The shell line that brings the hashes and signatures up to date."""
    is_usual = skill.contract_inside == contract_model.FILE_NAME
    folder = "DIR" if skill.is_archived else shlex.quote(skill.path)
    named = folder if is_usual else f"{folder} --contract {shlex.quote(skill.contract_path)}"
    signatures = contract.integrity.signatures if contract.integrity else ()
    steps = [f"hash {named}"]
    if signatures and signatures[0].type == "sigstore":
        steps.append(f"sign-sigstore {named}")
    elif signatures or must_sign:
        steps.append(f"sign {folder} KEYFILE{named.removeprefix(folder)}")
    if skill.is_archived:
        steps.append(f"release {named} --output NEW")
    return " && ".join(f"skillpact {step}" for step in steps)


def check_files(skill: Skill, contract: Contract, integrity: Integrity) -> Iterator[CodedProblem]:
    if len(integrity.files) > MAX_FILES:
        message = f"{len(integrity.files):,} files are listed; the limit is {MAX_FILES:,}."
        problem = Problem(message, "Move or exclude some.", contract.key_place(*_FILES))
        yield CodedProblem("INTEGRITY_PATH", problem)
        return
    if not skill.folder.is_dir() or (not integrity.files and not contract.is_sound(*_FILES)):
        return
    sign_again = f"run `{sign_again_command(skill, contract)}`."
    if contract.is_at_least("0.8") and "SKILL.md" not in integrity.files:
        message = "The hashes do not cover SKILL.md."
        problem = Problem(message, f"To list every file, {sign_again}", contract.key_place(*_FILES))
        yield CodedProblem("INTEGRITY_EMPTY", problem)
    for path, expected in integrity.files.items():
        if fault := _listed_file_fault(skill, path, expected, f"If that is intended, {sign_again}"):
            code, message, fix = fault
            place = contract.key_place(*_FILES, path)
            yield CodedProblem(code, Problem(f"{show(path)} {message}.", fix, place))
    if contract.is_sound("integrity", "exclude"):
        coverage = Coverage(skill, contract)
        yield from _check_irregular_entries(contract, coverage, integrity.files)
        unlisted = [p for p in skill.files.entries if p not in integrity.files]
        yield from _check_unlisted(contract, coverage, unlisted, sign_again)


def check_signatures(
    skill: Skill, contract: Contract, verifications: Sequence[Verification]
) -> Iterator[CodedProblem]:
    seen = set()
    for signature, signer, is_valid, reason in verifications:
        at = (*signature.at, "key" if signature.type == "ed25519" else "identity")
        if signer in seen:
            message = f"{show(signer)} has signed twice."
            yield CodedProblem("DUP_SIGNATURE", contract.problem(at, message, "Remove one entry."))
        seen.add(signer)
        if is_valid is False:
            message = f"The signature of {show(signer)} does not hold: {reason}."
            fix = (
                f"If the contract is as it should be, run `{sign_again_command(skill, contract)}`."
            )
            yield CodedProblem("SIGNATURE_INVALID", contract.problem(at, message, fix))
        elif is_valid is None:
            message = f"The signature of {show(signer)} was not checked: {reason}."
            fix = "Until it is checked, it counts as neither valid nor trusted."
            yield CodedProblem("SIGSTORE_UNVERIFIED", contract.problem(at, message, fix))
    if verifications and not contract.is_at_least("0.8"):
        message = "Below version 0.8 a signature does not cover its role, so it cannot give L3."
        problem = contract.problem(("contract_version",), message, 'Use "0.8", and sign again.')
        yield CodedProblem("SIGNATURE_ROLE_UNSIGNED", problem)


def _listed_file_fault(
    skill: Skill, path: str, expected: str | None, sign_again: str
) -> tuple[str, str, str] | None:
    entries = skill.files.entries
    if fault := path_fault(path):
        return "INTEGRITY_PATH", fault, "List only plain paths within the skill."
    if entries.get(path) is not Kind.FILE:
        along = (path[:end] for end, mark in enumerate(f"{path}/") if mark == "/")
        if any(entries.get(step) is Kind.LINK for step in along):
            return "INTEGRITY_PATH", "leads through a symbolic link", "Use a regular file."
        return "INTEGRITY_MISSING", "is listed, but the skill has no such file", sign_again
    file = skill.files.locate(path)
    if expected is None or digest(file) == expected:
        return None
    cause, fix = explain_mismatch(file, expected) or ("has changed since it was hashed", sign_again)
    return "INTEGRITY_MISMATCH", cause, fix


def _check_irregular_entries(
    contract: Contract, coverage: Coverage, listed: Mapping[str, object]
) -> Iterator[CodedProblem]:
    entries = [(path, kind) for path, kind in coverage.irregular_entries() if path not in listed]
    kinds = dict(entries)
    for path, others in islice(_grouped(list(kinds)), _MAX_REPORTED):
        message = f"{show(path)} is a {kinds[path].value}, which no hash can vouch for{others}."
        fix = removal_advice(path) or "Replace it with a regular file."
        yield CodedProblem(
            "INTEGRITY_PATH", Problem(message, fix, contract.key_place(*_FILES)), "0.8"
        )


def _check_unlisted(
    contract: Contract, coverage: Coverage, unlisted: list[str], sign_again: str
) -> Iterator[CodedProblem]:
    paths = sorted(filter(coverage.must_list, unlisted))
    for path, others in islice(_grouped(paths), _MAX_REPORTED):
        fix = removal_advice(path) or f"If it belongs to the skill, {sign_again}"
        if not coverage.is_protected(path) and not is_leftover(path):
            pattern = ".github/**" if path.startswith(".github/") else path
            fix += f" Otherwise add {show(pattern)} to integrity.exclude."
        is_in_vain = coverage.is_excluded(path) and not removal_advice(path)
        why = (
            "; no exclude covers code, instructions or what is in an archive" if is_in_vain else ""
        )
        message = f"{show(path)} is not listed{others}{why}."
        yield CodedProblem("INTEGRITY_UNLISTED", Problem(message, fix, contract.key_place(*_FILES)))


def _grouped(paths: list[str]) -> Iterator[tuple[str, str]]:
    """Each path; of those that one installation left behind, the first and a count."""
    groups: dict[str, list[str]] = {}
    for path in paths:
        groups.setdefault(removal_advice(path) or path, []).append(path)
    for first, *others in groups.values():
        yield first, f" (and {count(len(others), 'more file')} like it)" if others else ""
