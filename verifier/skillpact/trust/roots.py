"""Which Sigstore instance the caller relies on."""

from typing import NamedTuple


class Roots(NamedTuple):
    """The caller's choice of Sigstore's trust roots."""

    config_file: str | None = None  # a client trust configuration, in place of the public one
    uses_staging: bool = False
    doubt: str = ""  # why the configuration is not to be relied on
