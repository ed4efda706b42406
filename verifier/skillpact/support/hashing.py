"""The SHA-256 of a file of any size."""

import hashlib
import os

_CHUNK = 2**18


def digest(path: str) -> str:
    state = hashlib.sha256()
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        while chunk := os.read(descriptor, _CHUNK):
            state.update(chunk)
    finally:
        os.close(descriptor)
    return state.hexdigest()
