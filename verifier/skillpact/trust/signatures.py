"""Verifies a contract's signatures. Who is trusted is the caller's choice alone."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from skillpact.skill.contract import Contract, Signature
from skillpact.support import extras
from skillpact.support.errors import UsageError
from skillpact.trust.roots import Roots

_TRUST_STRING = r"ed25519:.+|sigstore(-staging)?:[^|]+\|.+"


class Verification(NamedTuple):
    """Whether one signature is valid, and whose it is."""

    signature: Signature
    signer: str  # the trust string
    is_valid: bool | None  # None: it could not be checked here
    reason: str = ""


def trust_string(signature: Signature) -> str:
    fields = signature.fields
    if signature.type == "ed25519":
        return str(fields["key"])
    scheme = "sigstore-staging" if fields.get("instance") == "staging" else "sigstore"
    return f"{scheme}:{fields['issuer']}|{fields['identity']}"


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
            return Verification(signature, signer, *_check_keyless(signature, signed, roots))
        fault = ed25519.fault(signer, signature.fields["sig"], signed)
        return Verification(signature, signer, fault is None, fault or "")

    return tuple(verify(s) for s in contract.integrity.signatures if contract.is_sound(*s.at))


def _check_keyless(signature: Signature, payload: bytes, roots: Roots) -> tuple[bool | None, str]:
    if roots.doubt:
        return None, roots.doubt
    if not extras.has_extra("sigstore"):
        return None, f"the Sigstore library is missing, so {extras.advice('sigstore')}"
    from skillpact.trust import keyless

    return keyless.check(signature.fields, payload, roots)


def by_signer(verifications: Iterable[Verification]) -> dict[str, bool | None]:
    """A signer is valid only if all of its entries are."""
    outcomes: dict[str, set[bool | None]] = {}
    for verification in verifications:
        outcomes.setdefault(verification.signer, set()).add(verification.is_valid)
    return {
        signer: False if False in seen else None if None in seen else True
        for signer, seen in outcomes.items()
    }


def trusted_signers(trust_strings: Iterable[str]) -> frozenset[str]:
    trusted = frozenset(word for text in trust_strings for word in text.split())
    if not all(re.fullmatch(_TRUST_STRING, word) for word in trusted):
        # The value is not repeated: it may be a private key pasted by mistake.
        raise UsageError(
            'A trusted key is "ed25519:KEY" or "sigstore:ISSUER|IDENTITY". '
            "Use the public key that `skillpact keygen` and `skillpact sign` print."
        )
    return trusted
