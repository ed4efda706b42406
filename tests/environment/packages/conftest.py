import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from helpers.loopback_index import LoopbackIndex

REAL_CACHE = Path.home() / ".cache"


@pytest.fixture(autouse=True)
def _no_index_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("UV_", "PIP_", "NPM_CONFIG_", "XDG_C", "NETRC", "NODE_PATH")):
            monkeypatch.delenv(name)


@pytest.fixture
def index(sandbox, monkeypatch):
    """The only index and registry that the caller has set up, and an empty cache.

    That is not in the tests' home: in /tmp, the audit would let any write to it pass.
    """
    server = LoopbackIndex()
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("npm_config_registry", server.url)
    REAL_CACHE.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="skillpact-test-", dir=REAL_CACHE) as cache:
        monkeypatch.setenv("XDG_CACHE_HOME", cache)
        yield server
    server.stop()
