"""Sigstore signatures. Verification is offline, against a trust root that the caller chose."""

import base64
import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from pydantic import ValidationError
from sigstore._internal.fulcio import ExpiredCertificate
from sigstore.models import Bundle, ClientTrustConfig, TrustedRoot
from sigstore.oidc import ExpiredIdentity, IdentityError, IdentityToken, Issuer, detect_credential
from sigstore.sign import SigningContext
from sigstore.verify import Verifier, policy

from skillpact.skill.source import Problem, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument, render
from skillpact.support.errors import MachineError, Stop, UsageError
from skillpact.support.wording import clip
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import SignatureOutcome

_ISSUER_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
_SOURCE_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.12")
_CONFIG_ADVICE = "Use the file that `sigstore --trust-config` takes."

# The library logs what it then raises, and a report is no place for its tracebacks.
logging.getLogger("sigstore").setLevel(logging.CRITICAL)


class _Root(NamedTuple):
    verifier: Verifier
    logs: frozenset[bytes]
    certificate_logs: frozenset[bytes]
    authorities: Sequence[x509.Certificate]


def check(entry: Mapping[str, Any], payload: bytes, roots: Roots) -> SignatureOutcome:
    """Whether an entry of a contract holds for the payload."""
    identity, issuer = entry["identity"], entry["issuer"]
    is_staging = entry.get("instance") == "staging"
    if not identity or not issuer or "|" in issuer:  # the library skips the check of an empty one
        return SignatureOutcome(False, "its identity or its issuer is empty or malformed")
    if is_staging and not (roots.uses_staging or roots.config_file):
        reason = "it is from Sigstore's staging instance, which the caller did not ask for"
        return SignatureOutcome(None, reason)
    if _is_for_other_content(entry["bundle"], payload):
        return SignatureOutcome(False, "the contract changed after it was signed")
    wanted = policy.Identity(identity=identity, issuer=issuer)
    return _check(
        entry["bundle"],
        _root(roots, is_staging),
        lambda verifier, bundle: verifier.verify_artifact(payload, bundle, wanted),
    )


def check_envelope(content: Any, payload: bytes, roots: Roots) -> tuple[str, str, SignatureOutcome]:
    """The identity and issuer of a bundle that wraps its payload, and whether it holds."""
    subject = ["", ""]

    def verify(verifier: Verifier, bundle: Bundle) -> None:
        identity, issuer = _subject(bundle.signing_certificate)
        wanted = policy.Identity(identity=identity, issuer=issuer)
        if verifier.verify_dsse(bundle, wanted)[1] != payload:
            raise ValueError("it signs another list of files")
        subject[:] = identity, issuer

    outcome = _check(content, _root(roots, False), verify)
    return subject[0], subject[1], outcome


def sign(
    payloads: Sequence[bytes], roots: Roots, raw_token: str | None
) -> tuple[list[dict[str, Any]], str, Roots]:
    """An entry for each payload, the calling repository, and the roots under which they hold.

    They have been verified, since a signing service can half fail.
    """
    # The library's errors have no common base, and some are private.
    try:
        config = _signing_config(roots)
        bundles, token = _bundles(payloads, config, raw_token)
        identity, issuer = _subject(bundles[0].signing_certificate)
        wanted = policy.Identity(identity=identity, issuer=issuer)
        verifier = Verifier(trusted_root=config.trusted_root)
        for payload, bundle in zip(payloads, bundles, strict=True):
            verifier.verify_artifact(payload, bundle, wanted)
    except Stop:
        raise
    except Exception as error:
        raise MachineError(f"Sigstore did not sign: {_first_line(error)}.") from None
    if (workflow := _workflow_of(token)) and not identity.endswith(f"/{workflow}"):
        raise MachineError(f"Sigstore certified {identity}, which is not the workflow {workflow}.")
    subject = {"type": "sigstore", "identity": identity, "issuer": issuer}
    staging = {"instance": "staging"} if roots.uses_staging else {}
    entries = [{**subject, "bundle": json.loads(each.to_json()), **staging} for each in bundles]
    caller = _other_caller(bundles[0].signing_certificate)
    return entries, caller, roots._replace(signing_root=config.trusted_root)


def packaged_root(*, is_staging: bool) -> Path:
    """The library's own offline mode reads a cache that upgrades never renew."""
    ending = "sigstage.dev" if is_staging else "sigstore.dev"
    folder = next(
        each for each in resources.files("sigstore._store").iterdir() if each.name.endswith(ending)
    )
    return Path(str(folder), "trusted_root.json")


def _check(
    content: Any, root: _Root, verify: Callable[[Verifier, Bundle], object]
) -> SignatureOutcome:
    # Whatever a stranger's bundle makes the library raise, the signature does not hold.
    try:
        bundle = Bundle.from_json(json.dumps(content))
        if unknown := _unknown_service(bundle, root):
            return SignatureOutcome(
                None,
                f"it is from an unknown {unknown}, so the trust root is old or another: "
                "upgrade the verifier and `sigstore`, or name its instance with `--trust-config`",
            )
        verify(root.verifier, bundle)
        return SignatureOutcome(True, caller=_other_caller(bundle.signing_certificate))
    except Exception as error:
        return SignatureOutcome(False, _first_line(error))


def _is_for_other_content(bundle: Any, payload: bytes) -> bool:
    """That needs no trust root, so a stale signature is never merely unchecked."""
    with suppress(KeyError, TypeError, ValueError):
        signed = bundle["messageSignature"]["messageDigest"]
        is_sha256 = signed["algorithm"] == "SHA2_256"
        return is_sha256 and base64.b64decode(signed["digest"]) != hashlib.sha256(payload).digest()
    return False


def _unknown_service(bundle: Bundle, root: _Root) -> str | None:
    """After Sigstore has changed a key, the library takes an honest signature for a forgery."""
    [logged] = json.loads(bundle.to_json())["verificationMaterial"]["tlogEntries"]
    if base64.b64decode(logged["logId"]["keyId"]) not in root.logs:
        return "log"
    certificate = bundle.signing_certificate
    if not any(_has_issued(authority, certificate) for authority in root.authorities):
        return "certificate authority"
    stamps = certificate.extensions.get_extension_for_class(
        x509.PrecertificateSignedCertificateTimestamps
    ).value
    is_known = any(stamp.log_id in root.certificate_logs for stamp in stamps)
    return None if is_known else "certificate log"


def _has_issued(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _other_caller(certificate: x509.Certificate) -> str:
    """A reusable workflow signs under its own name, whichever repository has called it."""
    identity = _subject(certificate)[0]
    for extension in certificate.extensions:
        if extension.oid == _SOURCE_EXTENSION and "/.github/workflows/" in identity:
            value = extension.value.public_bytes()
            source = str(value[value.index(b"https://") :].decode())
            return "" if identity.lower().startswith(f"{source.lower()}/") else source
    return ""


def _bundles(
    payloads: Sequence[bytes], config: ClientTrustConfig, raw_token: str | None
) -> tuple[list[Bundle], IdentityToken]:
    """One certificate serves for ten minutes. After that it takes another."""
    bundles: list[Bundle] = []
    while True:
        token = _given_token(raw_token) if raw_token else _own_token(config)
        first = len(bundles)
        try:
            with SigningContext.from_trust_config(config).signer(token) as signer:
                for payload in payloads[first:]:
                    bundles.append(signer.sign_artifact(payload))
            return bundles, token
        except (ExpiredCertificate, ExpiredIdentity):
            if len(bundles) == first:
                raise


def _root(roots: Roots, is_staging: bool) -> _Root:
    config = Path(roots.config_file).read_bytes() if roots.config_file else b""
    return _load_root(roots, is_staging, config)


@cache
def _load_root(roots: Roots, is_staging: bool, _config_as_it_is_now: bytes) -> _Root:
    if roots.signing_root and is_staging == roots.uses_staging:
        trusted = roots.signing_root
    elif roots.config_file:
        trusted = _read_config(roots.config_file).trusted_root
    else:
        trusted = TrustedRoot.from_file(str(packaged_root(is_staging=is_staging)))
    return _Root(
        Verifier(trusted_root=trusted),
        frozenset(log.log_id.key_id for log in trusted._inner.tlogs),
        frozenset(log.log_id.key_id for log in trusted._inner.ctlogs),
        trusted.get_fulcio_certs(),
    )


def _read_config(file: str) -> ClientTrustConfig:
    try:
        document = JsonDocument(Source.read(Path(file), file))
        config = ClientTrustConfig.from_json(document.source.text)
        Verifier(trusted_root=config.trusted_root)
    except Unreadable as error:
        raise UsageError(error.problem.located) from None
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{render(first['loc'])} does not fit a trust configuration: {first['msg']}."
        raise UsageError(
            Problem(message, _CONFIG_ADVICE, document.place(first["loc"])).located
        ) from None
    except Exception as error:
        raise UsageError(
            f"{file} cannot be used ({_first_line(error)}). {_CONFIG_ADVICE}"
        ) from None
    return config


def _signing_config(roots: Roots) -> ClientTrustConfig:
    if roots.config_file:
        return _read_config(roots.config_file)
    return ClientTrustConfig.staging() if roots.uses_staging else ClientTrustConfig.production()


def _given_token(raw_token: str) -> IdentityToken:
    try:
        return IdentityToken(raw_token)
    except IdentityError as error:
        raise UsageError(f"`--identity-token` cannot be used: {_first_line(error)}.") from None


def _own_token(config: ClientTrustConfig) -> IdentityToken:
    if ambient := detect_credential():
        return IdentityToken(ambient)
    if not os.isatty(0):
        raise UsageError(
            "There is no identity to sign as. Give `--identity-token`, or log in from a terminal."
        )
    return Issuer(config.signing_config.get_oidc_url()).identity_token()


def _subject(certificate: x509.Certificate) -> tuple[str, str]:
    """From the certificate: the token's own idea of its identity and issuer can differ."""
    extensions = certificate.extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    identities = names.get_values_for_type(x509.UniformResourceIdentifier)
    identities += names.get_values_for_type(x509.RFC822Name)
    return identities[0], extensions.get_extension_for_oid(
        _ISSUER_EXTENSION
    ).value.public_bytes().decode()


def _workflow_of(token: IdentityToken) -> str | None:
    claims = json.loads(base64.urlsafe_b64decode(str(token).split(".")[1] + "=="))
    return str(claims.get("job_workflow_ref", "")) or None


def _first_line(error: Exception) -> str:
    return clip(str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__, 300)
