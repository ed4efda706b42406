import os

import pytest

from helpers.loopback_index import LoopbackIndex


@pytest.fixture(autouse=True)
def _no_index_of_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("UV_", "PIP_", "NPM_CONFIG_", "XDG_C", "NETRC", "NODE_PATH")):
            monkeypatch.delenv(name)


@pytest.fixture
def index(sandbox, monkeypatch):
    """The only index and registry that the caller has set up."""
    server = LoopbackIndex()
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("npm_config_registry", server.url)
    yield server
    server.stop()
