"""Verifies a contract's signatures. Who is trusted is the caller's choice alone."""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from skillpact.skill.contract import Contract, Signature
from skillpact.support import extras
from skillpact.support.errors import UsageError
from skillpact.trust.results import Signer
from skillpact.trust.roots import Roots

CERTIFICATE_PREFIX = "x509:"

_TRUST_STRING = rf"ed25519:.+|sigstore(-staging)?:[^|]+\|.+|{CERTIFICATE_PREFIX}.+"


class SignatureOutcome(NamedTuple):
    """Whether a signature holds."""

    is_valid: bool | None  # None: it could not be checked here
    reason: str = ""
    caller: str = ""  # the repository that called a reusable workflow of another repository


class Verification(NamedTuple):
    """Whether one signature is valid, and whose it is."""

    signature: Signature
    signer: str  # the trust string
    is_valid: bool | None  # None: it could not be checked here
    reason: str = ""


def trust_string(signature: Signature, caller: str = "") -> str:
    fields = signature.fields
    if signature.type == "ed25519":
        return str(fields["key"])
    scheme = "sigstore-staging" if fields.get("instance") == "staging" else "sigstore"
    return keyless_signer(scheme, fields["issuer"], fields["identity"], caller)


def keyless_signer(scheme: str, issuer: str, identity: str, caller: str) -> str:
    return f"{scheme}:{issuer}|{identity}{f'|{caller}' if caller else ''}"


def verify_signatures(contract: Contract, roots: Roots) -> tuple[Verification, ...]:
    if not contract.integrity or not contract.integrity.signatures:
        return ()
    from skillpact.trust import ed25519
    from skillpact.trust.payload import Unsignable, signed_bytes

    @cache
    def payload(role: str) -> bytes:
        return signed_bytes(contract, role)

    def verify(signature: Signature) -> Verification:
        signer = trust_string(signature)
        try:
            signed = payload(signature.role)
        except Unsignable:
            reason = "a contract below version 0.4 that holds a fraction has no signed form"
            return Verification(signature, signer, False, reason)
        if signature.type == "sigstore":
            is_valid, reason, caller = _check_keyless(signature, signed, roots)
            return Verification(signature, trust_string(signature, caller), is_valid, reason)
        fault = ed25519.fault(signer, signature.fields["sig"], signed)
        return Verification(signature, signer, fault is None, fault or "")

    return tuple(verify(s) for s in contract.integrity.signatures if contract.is_sound(*s.at))


def cannot_check(roots: Roots, extra: extras.Extra) -> SignatureOutcome | None:
    """What keeps a signature that needs these roots and this library from being checked."""
    if roots.doubt:
        return SignatureOutcome(None, roots.doubt)
    if not extras.has_extra(extra):
        return SignatureOutcome(
            None, f"the library `{extra}` is missing, so {extras.advice(extra)}"
        )
    return None


def _check_keyless(signature: Signature, payload: bytes, roots: Roots) -> SignatureOutcome:
    if unchecked := cannot_check(roots, "sigstore"):
        return unchecked
    from skillpact.trust import keyless

    return keyless.check(signature.fields, payload, roots)


def by_signer(signers: Iterable[Signer]) -> dict[str, bool | None]:
    """A signer is valid only if all of its entries are."""
    outcomes: dict[str, set[bool | None]] = {}
    for each in signers:
        outcomes.setdefault(each.key, set()).add(each.is_valid)
    return {
        signer: False if False in seen else None if None in seen else True
        for signer, seen in outcomes.items()
    }


def trusted_signers(trust_strings: Iterable[str]) -> frozenset[str]:
    trusted = frozenset(word for text in trust_strings for word in text.split())
    if not all(re.fullmatch(_TRUST_STRING, word) for word in trusted):
        # The value is not repeated: it may be a private key pasted by mistake.
        raise UsageError(
            'A trusted key is "ed25519:KEY", "sigstore:ISSUER|IDENTITY" or "x509:FILE". '
            "Use the public key that `skillpact keygen` and `skillpact sign` print."
        )
    return trusted


def certificate_files(trust_strings: Iterable[str]) -> tuple[str, ...]:
    """The root certificates that these name."""
    words = (word for text in trust_strings for word in text.split())
    files = [w.removeprefix(CERTIFICATE_PREFIX) for w in words if w.startswith(CERTIFICATE_PREFIX)]
    for file in files:
        if not os.path.isfile(file):
            raise UsageError(f"The root certificate {file} does not exist. Correct `trusted-key`.")
    return tuple(files)
