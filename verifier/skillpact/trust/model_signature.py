"""Verifies an OpenSSF model signature: a signed list of a skill's files, in skill.oms.sig."""

import base64
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from skillpact.skill.files import Kind, path_fault
from skillpact.skill.loader import MODEL_SIGNATURE_NAME, Skill
from skillpact.skill.source import Source, Unreadable
from skillpact.skill.strict_json import JsonDocument
from skillpact.support.errors import UsageError
from skillpact.support.wording import show
from skillpact.trust.coverage import MAX_FILES, is_code_or_instructions, removal_advice
from skillpact.trust.mismatch import Mismatch, find_mismatch
from skillpact.trust.results import Signer
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import (
    CERTIFICATE_PREFIX,
    SignatureOutcome,
    cannot_check,
    keyless_signer,
)

_PREDICATE = "https://model_signing/signature/v1.0"
_NAME_ITS_SIGNER = "no root certificate or Sigstore identity was named with `trusted-key`"


class ModelSignature(NamedTuple):
    """Who made a model signature, and the files that are not as it lists them."""

    signer: Signer
    mismatches: Mapping[str, Mismatch] = {}


class _Bundle(NamedTuple):
    data: Any
    payload: bytes
    digests: dict[str, str]
    ignored: tuple[str, ...]  # paths that the signer left out


def verify_model_signature(skill: Skill, trusted: frozenset[str], roots: Roots) -> ModelSignature:
    """The files are compared even where the signature is not checked, as that takes no library."""
    try:
        bundle = _read(skill)
    except (Unreadable, OSError, LookupError, TypeError, ValueError, AttributeError):
        detail = "it is no model signature of version 1.0 with the SHA-256 of each file"
        return ModelSignature(Signer(MODEL_SIGNATURE_NAME, "author", None, False, detail))
    key, (is_valid, detail, _) = _check(bundle, trusted, roots)
    signer = Signer(key or MODEL_SIGNATURE_NAME, "author", is_valid, key in trusted, detail)
    return ModelSignature(signer, dict(_mismatches(skill, bundle)))


def _read(skill: Skill) -> _Bundle:
    data = JsonDocument(Source.read(skill.folder / MODEL_SIGNATURE_NAME, MODEL_SIGNATURE_NAME)).data
    payload = base64.b64decode(data["dsseEnvelope"]["payload"], validate=True)
    statement = JsonDocument(Source(MODEL_SIGNATURE_NAME, payload)).data
    resources, method = (statement["predicate"][key] for key in ("resources", "serialization"))
    form = (statement["predicateType"], method["method"], method["hash_type"])
    digests = {each["name"]: each["digest"].lower() for each in resources}
    is_plain = len(digests) <= MAX_FILES and not any(map(path_fault, digests))
    if form != (_PREDICATE, "files", "sha256") or not is_plain:
        raise ValueError
    return _Bundle(data, payload, digests, tuple(map(str, method.get("ignore_paths", ()))))


def _check(bundle: _Bundle, trusted: frozenset[str], roots: Roots) -> tuple[str, SignatureOutcome]:
    """The signer's trust string, if that is known, and whether the signature holds."""
    material = bundle.data.get("verificationMaterial")
    is_logged = isinstance(material, dict) and bool(material.get("tlogEntries"))
    if is_logged and any(key.startswith("sigstore:") for key in trusted):
        if unchecked := cannot_check(roots, "sigstore"):
            return "", unchecked
        from skillpact.trust.keyless import check_envelope

        identity, issuer, outcome = check_envelope(bundle.data, bundle.payload, roots)
        key = keyless_signer("sigstore", issuer, identity, outcome.caller)
        return key if outcome.is_valid else "", outcome
    if not roots.certificates:
        return "", SignatureOutcome(None, _NAME_ITS_SIGNER)
    if unchecked := cannot_check(roots, "model-signing"):
        return "", unchecked
    for file in roots.certificates:
        if found := _check_under_root(bundle, file):
            return f"{CERTIFICATE_PREFIX}{file}", found
    return "", SignatureOutcome(None, "it has no certificate from a root that you named")


def _check_under_root(bundle: _Bundle, file: str) -> SignatureOutcome | None:
    """None if the signer's certificate is not from this root.

    The library's public call also hashes the folder, and raises the same error for every failure.
    """
    from cryptography import x509
    from model_signing._signing import sign_certificate, sign_sigstore_pb
    from OpenSSL.crypto import X509StoreContextError
    from sigstore_models.bundle.v1 import Bundle

    logging.getLogger("model_signing").setLevel(logging.CRITICAL)
    try:
        verifier = sign_certificate.Verifier([Path(file)])
    except ValueError:
        raise UsageError(f"{file} is no certificate in PEM form. Name the signer's root.") from None
    # Whatever a stranger's bundle makes the library raise, the signature does not hold.
    try:
        material = {"tlogEntries": [], **bundle.data["verificationMaterial"]}
        if "x509CertificateChain" not in material:
            return None
        parsed = Bundle.from_dict({**bundle.data, "verificationMaterial": material})
        manifest = verifier.verify(sign_sigstore_pb.Signature(parsed))
        signed = {
            each.identifier: each.digest.digest_hex for each in manifest.resource_descriptors()
        }
        chain = parsed.verification_material.x509_certificate_chain
        if not chain or signed != bundle.digests:
            raise ValueError
        subject = x509.load_der_x509_certificate(chain.certificates[0].raw_bytes).subject
    except X509StoreContextError:
        return None
    except Exception:
        return SignatureOutcome(
            False, "it is damaged, or its list of files changed after it was signed"
        )
    return SignatureOutcome(True, f"its certificate names {show(subject.rfc4514_string(), 200)}")


def _mismatches(skill: Skill, bundle: _Bundle) -> Iterator[tuple[str, Mismatch]]:
    for path, expected in bundle.digests.items():
        if mismatch := find_mismatch(skill, path, expected):
            yield path, mismatch
    ignored = tuple(f"{path}/" for path in bundle.ignored)
    for path, kind in sorted(skill.files.entries.items()):
        if kind is Kind.FOLDER or path in bundle.digests or path == MODEL_SIGNATURE_NAME:
            continue
        is_left_out = f"{path}/".startswith(ignored) or f"/{path}".endswith("/.DS_Store")
        if not is_left_out or kind is not Kind.FILE or is_code_or_instructions(path):
            yield path, Mismatch("is not listed", removal_advice(path) or "")
