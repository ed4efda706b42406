"""Who signed a skill, as the JSON of `check` and `verify` has it."""

from skillpact.report.json_forms import FLAG, TEXT, array, key, nullable, record
from skillpact.trust.results import SignatureResult, Signer

_SIGNER = record(
    Signer,
    key("key", TEXT),
    key("role", TEXT),
    key("valid", nullable(FLAG), "is_valid"),
    key("trusted", FLAG, "is_trusted"),
    key("detail", TEXT),
)
SIGNATURE = record(
    SignatureResult,
    key("ok", FLAG, "is_ok"),
    key("reason", TEXT),
    key("signed_files", FLAG, "has_signed_files"),
    key("signers", array(_SIGNER)),
)
