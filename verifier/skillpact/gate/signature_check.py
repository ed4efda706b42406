"""Says who signed a skill, whether the caller trusts them, and whether the files are theirs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from skillpact.rules.catalogue import Finding, as_finding
from skillpact.rules.validation import Validation
from skillpact.skill import skill_md
from skillpact.skill.loader import MODEL_SIGNATURE_NAME, Skill
from skillpact.skill.source import CodedProblem, Place, Problem
from skillpact.support.wording import count, listing, show
from skillpact.trust.results import SignatureResult, Signer
from skillpact.trust.roots import Roots

if TYPE_CHECKING:
    from skillpact.trust.model_signature import ModelSignature

_MAX_REPORTED = 10


class SignatureCheck(NamedTuple):
    """The answer, and what it found beyond validation."""

    result: SignatureResult
    findings: tuple[Finding, ...] = ()
    is_tampered: bool = False  # a model signature that the caller trusts does not fit the files


def check_signature(
    skill: Skill, validation: Validation, trusted: frozenset[str], roots: Roots
) -> SignatureCheck:
    """Either kind of signature will do, but none makes up for errors in a contract."""
    own = _of_contract(skill, validation, trusted)
    if not skill.has_model_signature or any(e.code == "X_UNREADABLE" for e in validation.errors):
        return SignatureCheck(own)
    from skillpact.trust.model_signature import verify_model_signature

    model = verify_model_signature(skill, trusted, roots)
    is_intact = bool(model.signer.is_valid) and not _has_changes(model)
    other = _decide((model.signer,), has_signed_files=is_intact)
    if other.is_ok and skill.has_contract_file and validation.errors:
        other = other._replace(is_ok=False, reason=_has_errors(validation))
    is_tampered = model.signer.is_trusted and not is_intact and not own.is_ok
    result = other if is_tampered or not own.signers or other.is_ok > own.is_ok else own
    findings = tuple(map(as_finding, _model_problems(skill, model)))
    return SignatureCheck(
        result._replace(signers=own.signers + other.signers), findings, is_tampered
    )


def _of_contract(skill: Skill, validation: Validation, trusted: frozenset[str]) -> SignatureResult:
    contract = skill.contract
    signers = tuple(
        Signer(each.signer, each.signature.role, each.is_valid, each.signer in trusted, each.reason)
        for each in validation.signatures
    )
    is_intact = (
        bool(contract and contract.integrity and skill_md.FILE_NAME in contract.integrity.files)
        and any(each.is_valid for each in signers)
        and not any(each.code.startswith("INTEGRITY_") for each in validation.findings)
    )
    result = _decide(signers, has_signed_files=is_intact)
    if validation.errors and (is_intact or (skill.has_contract_file and not signers)):
        return result._replace(is_ok=False, reason=_has_errors(validation))
    if result.is_ok and contract and not contract.is_at_least("0.8"):
        reason = "Its contract is below version 0.8, so no signature says who its author is."
        return result._replace(is_ok=False, reason=reason)
    return result


def _decide(signers: tuple[Signer, ...], *, has_signed_files: bool) -> SignatureResult:
    trusted = [each for each in signers if each.is_trusted]
    authors = [each for each in trusted if each.role == "author" and each.is_valid]
    if not signers:
        reason = "It is not signed."
    elif any(each.is_valid is False for each in signers):
        reason = "A signature of it does not hold."
    elif not authors and all(each.is_valid is None for each in trusted or signers):
        reason = f"Its signature was not checked: {(trusted or signers)[0].detail}."
    elif not has_signed_files:
        reason = "Its files are not the signed ones."
    elif not trusted:
        keys = listing((each.key for each in signers), limit=3)
        reason = f"No key that you trust has signed it. It is signed by {keys}."
    elif not authors:
        reason = "A reviewer or a scanner whom you trust has signed it, but no such author."
    else:
        reason = (
            f"The trusted author {authors[0].key} signed it, and its files are the signed ones."
        )
        return SignatureResult(True, reason, has_signed_files, signers)
    return SignatureResult(False, reason, has_signed_files, signers)


def _has_errors(validation: Validation) -> str:
    return f"It has {count(len(validation.errors), 'error')}, so no signature of it counts."


def _has_changes(model: "ModelSignature") -> bool:
    return not all(each.is_harmless for each in model.mismatches.values())


def _model_problems(skill: Skill, model: "ModelSignature") -> Iterator[CodedProblem]:
    from skillpact.trust.installed_copies import INSTALL_AGAIN, is_installed_copy

    place, (_, _, is_valid, _, detail) = Place(skill.shown(MODEL_SIGNATURE_NAME)), model.signer
    usual_fix = "If that is intended, a maintainer has to sign again."
    if (model.mismatches or is_valid is False) and is_installed_copy(skill):
        usual_fix = INSTALL_AGAIN
    if is_valid is None:
        message = f"The model signature was not checked: {detail}."
        fix = "Until it is checked, it counts as neither valid nor trusted."
        yield CodedProblem("X_MODEL_SIGNATURE_UNCHECKED", Problem(message, fix, place))
    elif not is_valid:
        message = f"The model signature does not hold: {detail}."
        yield CodedProblem("X_MODEL_SIGNATURE_BROKEN", Problem(message, usual_fix, place))
    for path, (cause, fix, is_harmless) in list(model.mismatches.items())[:_MAX_REPORTED]:
        if is_harmless:
            yield CodedProblem("X_INSTALLED_COPY", Problem(f"{show(path)} {cause}.", "", place))
        else:
            message = f"By the model signature, {show(path)} {cause}."
            yield CodedProblem(
                "X_MODEL_SIGNATURE_BROKEN", Problem(message, fix or usual_fix, place)
            )
