"""The answer to who signed a skill."""

from typing import NamedTuple


class Signer(NamedTuple):
    """One signature of a skill, in its contract or beside it."""

    key: str  # the trust string
    role: str
    is_valid: bool | None  # None: it could not be checked
    is_trusted: bool
    detail: str = ""  # why it is not valid, or whom its certificate names


class SignatureResult(NamedTuple):
    """Whether an author whom the caller trusts has signed these very files."""

    is_ok: bool
    reason: str
    has_signed_files: bool
    signers: tuple[Signer, ...] = ()
