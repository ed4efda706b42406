"""Ed25519 keys and signatures, in the spelling that contracts use."""

import base64
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from skillpact.support import atomic
from skillpact.support.errors import Refusal

PREFIX = "ed25519:"
_LARGEST_KEY_FILE = 2**16


def create_key(path: Path) -> str:
    """Writes a new private key that only its owner can read, and returns the public one."""
    from cryptography.hazmat.primitives import serialization

    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    try:
        atomic.create(path, pem, mode=0o600)
    except FileExistsError:
        raise Refusal(f"{path} exists, and a key is never overwritten. Name a new file.") from None
    except (FileNotFoundError, NotADirectoryError):
        raise Refusal(f"The folder {path.parent} does not exist. Create it first.") from None
    return public_key(key)


def load_key(path: Path) -> Ed25519PrivateKey:
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        with path.open("rb") as file:
            key = load_pem_private_key(file.read(_LARGEST_KEY_FILE), password=None)
    except OSError as error:
        raise Refusal(f"Cannot read the key {path}: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise Refusal(
            f"{path} is not an unencrypted ed25519 private key in PKCS#8 PEM form. "
            "`skillpact keygen FILE` makes one."
        )
    return key


def public_key(key: Ed25519PrivateKey) -> str:
    return PREFIX + base64.b64encode(key.public_key().public_bytes_raw()).decode()


def sign(key: Ed25519PrivateKey, payload: bytes) -> str:
    return base64.b64encode(key.sign(payload)).decode()


def fault(key: str, signature: str, payload: bytes) -> str | None:
    """Why the signature does not hold, or None when it does."""
    raw_key = _decode(key.removeprefix(PREFIX), 32) if key.startswith(PREFIX) else None
    if raw_key is None:
        return f'its key is not "{PREFIX}" and 32 bytes in padded base64'
    if (raw_signature := _decode(signature, 64)) is None:
        return "it is not 64 bytes in padded base64"
    try:
        Ed25519PublicKey.from_public_bytes(raw_key).verify(raw_signature, payload)
    except (InvalidSignature, ValueError):
        return "the contract changed after it was signed"
    return None


def _decode(text: str, size: int) -> bytes | None:
    """Accepts one spelling only, so that a key cannot pass for two signers."""
    try:
        raw = base64.b64decode(text, validate=True)
    except ValueError:
        return None
    return raw if len(raw) == size and base64.b64encode(raw).decode() == text else None
