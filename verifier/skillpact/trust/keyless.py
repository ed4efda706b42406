"""Sigstore signatures. Verification is offline, against a trust root that the caller chose."""

import base64
import json
import logging
import os
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from cryptography import x509
from pydantic import ValidationError
from sigstore.models import Bundle, ClientTrustConfig, TrustedRoot
from sigstore.oidc import IdentityError, IdentityToken, Issuer, detect_credential
from sigstore.sign import SigningContext
from sigstore.verify import Verifier, policy

from skillpact.skill.source import Problem, Source, Unreadable
from skillpact.skill.strict_json import JsonDocument, render
from skillpact.support.errors import MachineError, Stop, UsageError
from skillpact.support.wording import clip
from skillpact.trust.roots import Roots

_ISSUER_EXTENSION = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
_CONFIG_ADVICE = "Use the file that `sigstore --trust-config` takes."

# The library logs what it then raises, and a report is no place for its tracebacks.
logging.getLogger("sigstore").setLevel(logging.CRITICAL)


class _Root(NamedTuple):
    verifier: Verifier
    logs: frozenset[str]


def check(entry: Mapping[str, Any], payload: bytes, roots: Roots) -> tuple[bool | None, str]:
    """Whether the entry holds, or None when that cannot be told here; and the reason."""
    identity, issuer = entry["identity"], entry["issuer"]
    is_staging = entry.get("instance") == "staging"
    if not identity or not issuer or "|" in issuer:  # the library skips the check of an empty one
        return False, "its identity or its issuer is empty or malformed"
    if is_staging and not (roots.uses_staging or roots.config_file):
        return None, "it is from Sigstore's staging instance, which the caller did not ask for"
    root = _root(roots.config_file, is_staging)
    # Whatever a stranger's bundle makes the library raise, the signature does not hold.
    try:
        bundle = Bundle.from_json(json.dumps(entry["bundle"]))
        [logged] = json.loads(bundle.to_json())["verificationMaterial"]["tlogEntries"]
        if logged["logId"]["keyId"] not in root.logs:
            fix = "upgrade `sigstore`, or name its instance with `--trust-config`"
            return None, f"it is from an unknown log, so the trust root is old or another: {fix}"
        root.verifier.verify_artifact(
            payload, bundle, policy.Identity(identity=identity, issuer=issuer)
        )
    except Exception as error:
        return False, _first_line(error)
    return True, ""


def sign(payload: bytes, roots: Roots, raw_token: str | None) -> dict[str, Any]:
    """An entry for the contract. It has been verified, since a signing service can half fail."""
    # The library's errors have no common base, and some are private.
    try:
        config = _signing_config(roots)
        token = _given_token(raw_token) if raw_token else _own_token(config)
        with SigningContext.from_trust_config(config).signer(token) as signer:
            bundle = signer.sign_artifact(payload)
        identity, issuer = _subject(bundle.signing_certificate)
        wanted = policy.Identity(identity=identity, issuer=issuer)
        Verifier(trusted_root=config.trusted_root).verify_artifact(payload, bundle, wanted)
    except Stop:
        raise
    except Exception as error:
        raise MachineError(f"Sigstore did not sign: {_first_line(error)}.") from None
    if (workflow := _workflow_of(token)) and not identity.endswith(f"/{workflow}"):
        raise MachineError(f"Sigstore certified {identity}, which is not the workflow {workflow}.")
    staging = {"instance": "staging"} if roots.uses_staging else {}
    content = json.loads(bundle.to_json())
    return {
        "type": "sigstore",
        "identity": identity,
        "issuer": issuer,
        "bundle": content,
        **staging,
    }


def packaged_root(*, is_staging: bool) -> Path:
    """The library's own offline mode reads a cache that upgrades never renew."""
    ending = "sigstage.dev" if is_staging else "sigstore.dev"
    folder = next(
        each for each in resources.files("sigstore._store").iterdir() if each.name.endswith(ending)
    )
    return Path(str(folder), "trusted_root.json")


@cache
def _root(config_file: str | None, is_staging: bool) -> _Root:
    if config_file:
        config, data = _read_config(config_file)
        trusted, description = config.trusted_root, data["trustedRoot"]
    else:
        path = packaged_root(is_staging=is_staging)
        trusted, description = TrustedRoot.from_file(str(path)), json.loads(path.read_bytes())
    logs = frozenset(log["logId"]["keyId"] for log in description["tlogs"])
    return _Root(Verifier(trusted_root=trusted), logs)


def _read_config(file: str) -> tuple[ClientTrustConfig, Any]:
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
    return config, document.data


def _signing_config(roots: Roots) -> ClientTrustConfig:
    if roots.config_file:
        return _read_config(roots.config_file)[0]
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
