import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from helpers.machine import ROOT, plain_path, require

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
sys.dont_write_bytecode = True
pytest.register_assert_rewrite("audit.scripted_rows")


@pytest.fixture(autouse=True)
def _plain_surroundings(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees the developer's home, git settings, or the variables of the job that runs it."""
    for name in list(os.environ):
        is_ours = name.startswith("SKILLPACT_") and not name.startswith("SKILLPACT_TEST_")
        is_inherited = name.startswith(("XDG_STATE_", "GITHUB_", "RUNNER_", "GIT_", "ACTIONS_"))
        if is_ours or is_inherited or name.endswith("_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", plain_path())
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("SKILLPACT_DEBUG", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def sandbox():
    from skillpact.sandbox.machine_problems import platform_problem

    require(not platform_problem(), "Linux")
    from skillpact.sandbox.machine import examine_machine

    obstacle = examine_machine().obstacle
    require(not obstacle, f"a sandbox: {obstacle}")


@pytest.fixture
def fixtures(tmp_path):
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")
    return Path("fixtures")


@pytest.fixture(scope="session")
def public_data():
    """The folder with the format's public suite, which is not ours to ship."""
    if not (folder := os.environ.get("SKILLPACT_TEST_DATA")):
        pytest.skip("SKILLPACT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def reference():
    command = os.environ.get("SKILLPACT_TEST_REFERENCE")
    require(command, "the reference implementation, in SKILLPACT_TEST_REFERENCE")
    return command
