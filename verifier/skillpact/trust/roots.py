"""Which Sigstore instance, and which certificates, the caller relies on."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sigstore.models import TrustedRoot


class Roots(NamedTuple):
    """The caller's choice of trust roots."""

    config_file: str | None = None  # a client trust configuration, in place of the public one
    uses_staging: bool = False
    doubt: str = ""  # why the configuration is not to be relied on
    certificates: tuple[str, ...] = ()  # files with the roots of model signatures
    signing_root: "TrustedRoot | None" = None  # as this run fetched it: newer than the packaged one

    @property
    def files(self) -> tuple[str, ...]:
        """Whoever can write one of these can sign as a trusted author."""
        return (*filter(None, [self.config_file]), *self.certificates)
