"""Which Sigstore instance the caller relies on."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sigstore.models import TrustedRoot


class Roots(NamedTuple):
    """The caller's choice of Sigstore's trust roots."""

    config_file: str | None = None  # a client trust configuration, in place of the public one
    uses_staging: bool = False
    doubt: str = ""  # why the configuration is not to be relied on
    signing_root: "TrustedRoot | None" = None  # as this run fetched it: newer than the packaged one
