"""Checks of the listed hashes against the files, and of the signatures."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice

from skillpact.skill import contract as contract_model
from skillpact.skill.contract import Contract, Integrity
from skillpact.skill.files import Kind, path_fault
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem, Place, Problem
from skillpact.support.atomic import is_leftover
from skillpact.support.errors import Refusal
from skillpact.support.hashing import digest
from skillpact.support.wording import count, listing, show
from skillpact.trust.coverage import MAX_FILES, Coverage, removal_advice
from skillpact.trust.signatures import Verification

_FILES = ("integrity", "files")
_MAX_REPORTED = 200
_IS_IGNORED = (
    "Git ignores it, so `hash` leaves it out. "
    "Move it away, or run `git add --force` on it and hash again."
)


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


def advice_on_a_change(skill: Skill, contract: Contract) -> str:
    """What to do about stale hashes or signatures, for a consumer or for a contributor."""
    from skillpact.trust.installed_copies import INSTALL_AGAIN, is_installed_copy

    if is_installed_copy(skill):
        return INSTALL_AGAIN
    is_signed = contract.integrity and contract.integrity.signatures
    action = "a maintainer has to sign again, with" if is_signed else "run"
    return f"If the change is intended, {action} `{sign_again_command(skill, contract)}`."


def check_files(skill: Skill, contract: Contract, integrity: Integrity) -> Iterator[CodedProblem]:
    if len(integrity.files) > MAX_FILES:
        message = f"{len(integrity.files):,} files are listed; the limit is {MAX_FILES:,}."
        problem = Problem(message, "Move or exclude some.", contract.key_place(*_FILES))
        yield CodedProblem("INTEGRITY_PATH", problem)
        return
    if not skill.folder.is_dir() or (not integrity.files and not contract.is_sound(*_FILES)):
        return
    advice = cache(partial(advice_on_a_change, skill, contract))  # it may have to ask git
    if contract.is_at_least("0.8") and "SKILL.md" not in integrity.files:
        problem = Problem(
            "The hashes do not cover SKILL.md.", advice(), contract.key_place(*_FILES)
        )
        yield CodedProblem("INTEGRITY_EMPTY", problem)
    for path, expected in integrity.files.items():
        if fault := _listed_file_fault(skill, path, expected, advice):
            code, message, fix = fault
            place = contract.key_place(*_FILES, path)
            yield CodedProblem(code, Problem(f"{show(path)} {message}.", fix, place))
            yield from _check_execute_bits(skill, integrity) if path == "SKILL.md" else ()
    if contract.is_sound("integrity", "exclude"):
        coverage = Coverage(skill, contract)
        yield from _check_irregular_entries(contract, coverage, integrity.files)
        unlisted = (p for p in skill.files.entries if p not in integrity.files)
        if paths := sorted(filter(coverage.must_list, unlisted)):
            yield from _check_unlisted(skill, contract, coverage, paths, advice())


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
            fix = advice_on_a_change(skill, contract)
            yield CodedProblem("SIGNATURE_INVALID", contract.problem(at, message, fix))
        elif is_valid is None:
            message = f"The signature of {show(signer)} was not checked: {reason}."
            fix = "Until it is checked, it counts as neither valid nor trusted."
            yield CodedProblem("SIGSTORE_UNVERIFIED", contract.problem(at, message, fix))
    if verifications and not contract.is_at_least("0.8"):
        message = "Below version 0.8 a signature does not cover its role, so it cannot give L3."
        fix = 'Its author can use "0.8", and sign again.'
        problem = contract.problem(("contract_version",), message, fix)
        yield CodedProblem("SIGNATURE_ROLE_UNSIGNED", problem)


def _listed_file_fault(
    skill: Skill, path: str, expected: str | None, advice: Callable[[], str]
) -> tuple[str, str, str] | None:
    entries = skill.files.entries
    if fault := path_fault(path):
        return "INTEGRITY_PATH", fault, "List only plain paths within the skill."
    if entries.get(path) is not Kind.FILE:
        along = (path[:end] for end, mark in enumerate(f"{path}/") if mark == "/")
        if any(entries.get(step) is Kind.LINK for step in along):
            return "INTEGRITY_PATH", "leads through a symbolic link", "Use a regular file."
    elif expected is None or digest(skill.files.locate(path)) == expected:
        return None
    from skillpact.trust.mismatch import find_mismatch

    if not (mismatch := find_mismatch(skill, path, expected)):
        return None
    if mismatch.is_harmless:
        return "X_INSTALLED_COPY", mismatch.cause, ""
    code = "INTEGRITY_MISMATCH" if entries.get(path) is Kind.FILE else "INTEGRITY_MISSING"
    return code, mismatch.cause, mismatch.fix or advice()


def _check_execute_bits(skill: Skill, integrity: Integrity) -> Iterator[CodedProblem]:
    from skillpact.trust.installed_copies import lost_execute_bits

    if scripts := lost_execute_bits(skill, integrity.files):
        message = f"`gh skill install` drops the execute bit of {listing(map(show, scripts))}."
        fix = "Run `chmod +x` on each script that the skill starts by its name."
        place = Place(skill.shown(scripts[0]))
        yield CodedProblem("X_INSTALLED_COPY", Problem(message, fix, place))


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
    skill: Skill, contract: Contract, coverage: Coverage, paths: list[str], advice: str
) -> Iterator[CodedProblem]:
    from skillpact.trust.installed_copies import is_installed_copy
    from skillpact.trust.private_files import ignored_files

    is_consumer, ignored = is_installed_copy(skill), set()
    with suppress(Refusal):
        ignored = set() if is_consumer else ignored_files(skill)
    for path, others in islice(_grouped(paths), _MAX_REPORTED):
        fix = removal_advice(path) or (_IS_IGNORED if path in ignored else advice)
        if not coverage.is_protected(path) and not is_leftover(path) and not is_consumer:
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
