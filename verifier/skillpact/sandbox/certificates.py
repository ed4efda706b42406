"""The certificate authorities that the caller has chosen to trust, such as a company's own."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "DENO_CERT", "AWS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO"),
)
_CERTIFICATE = re.compile(
    rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[A-Za-z0-9+/=\s]*+-----END \1-----"
)
_MAX_BYTES = 2**23
_MAX_FILES = 2000


def trusted_paths() -> dict[str, list[str]]:
    """The files and folders that each variable names, of those that exist."""
    named = {name: os.environ.get(name, "").split(os.pathsep) for name in _VARIABLES}
    found = {
        n: [_without_links(p) for p in paths if os.path.exists(p)] for n, paths in named.items()
    }
    return {name: paths for name, paths in found.items() if paths}


def copy_certificates(source: str, copy: Path) -> None:
    """Copies a file, or the files of a folder, without the keys that a bundle may also hold."""
    if os.path.isdir(source):
        copy.mkdir(parents=True, exist_ok=True)
    for file, target in _files(source, copy):
        found = []
        with suppress(OSError), open(file, "rb") as stream:
            found = [each[0] + b"\n" for each in _CERTIFICATE.finditer(stream.read(_MAX_BYTES))]
        if found or target == copy:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(b"".join(found))


def _without_links(path: str) -> str:
    """The system's links are in the sandbox too. Others may be made there for a program."""
    return os.path.normpath(path) if path.startswith("/etc/") else os.path.realpath(path)


def _files(source: str, copy: Path) -> Iterator[tuple[str, Path]]:
    if os.path.isfile(source):
        yield source, copy
    with suppress(OSError):
        for name in sorted(os.listdir(source))[:_MAX_FILES]:
            if os.path.isfile(file := os.path.join(source, name)):
                yield file, copy / name
