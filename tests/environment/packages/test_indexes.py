from pathlib import Path

import pytest

from helpers.skills import write
from skillpact.environment.options import EnvironmentOptions
from skillpact.environment.packages.indexes import callers_indexes
from skillpact.environment.session import open_session
from skillpact.support.errors import MachineError

OWN = "https://index.invalid/simple"


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({}, {"PIP_INDEX_URL": OWN}),
        ({}, {"UV_INDEX_URL": OWN, "PIP_INDEX_URL": "https://pip.invalid"}),
        ({".config/pip/pip.conf": f"\ufeff[global]\r\nindex_url = {OWN}\r\n"}, {}),
        ({".config/uv/uv.toml": f'\ufeff[[index]]\r\nurl = "{OWN}"\r\ndefault = true'}, {}),
    ],
)
def test_the_callers_python_index_replaces_pypi(files, variables, monkeypatch):
    logins = "machine index.invalid login me password a\nmachine other.invalid login me password b"
    write(Path.home(), {**files, ".netrc": logins})
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    indexes = callers_indexes("pypi")
    assert indexes.variables["UV_DEFAULT_INDEX"] == OWN
    assert ("index.invalid", 443) in indexes.servers and ("pypi.org", 443) not in indexes.servers
    assert indexes.files == {".netrc": "machine index.invalid login me password a\n"}


def test_a_folder_of_wheels_is_an_index_if_it_is_there(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path} absent")
    indexes = callers_indexes("pypi")
    assert (indexes.places, indexes.options) == ((str(tmp_path),), ("--no-index",))


def test_only_registries_and_logins_are_taken_from_npms_settings(monkeypatch):
    lines = f"@own:registry = {OWN}\r\n//index.invalid/:_authToken=${{TOKEN}}\r\nscript-shell=x\r\n"
    write(".", {"named": "\ufeff" + lines, ".npmrc": "registry=https://checkout.invalid"})
    monkeypatch.setenv("NPM_CONFIG_USERCONFIG", "named")
    monkeypatch.setenv("TOKEN", "hunter2")
    assert callers_indexes("npm").files[".npmrc"].splitlines() == [
        "registry=https://registry.npmjs.org/",
        f"@own:registry={OWN}",
        "//index.invalid/:_authToken=hunter2",
    ]


def test_broken_settings_are_not_quoted():
    write(Path.home(), {".config/pip/pip.conf": "index-url = https://me:hunter2@index.invalid"})
    with pytest.raises(MachineError, match="settings for uv or pip") as error:
        callers_indexes("pypi")
    assert "hunter2" not in str(error.value)


def test_a_stranger_gets_the_public_indexes_and_no_login(sandbox, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", OWN)
    write(Path.home(), {".npmrc": "//registry.npmjs.org/:_authToken=hunter2"})
    with open_session(EnvironmentOptions(public_indexes_only=True), []) as session:
        for installer in (session.python_installer, session.npm_installer):
            assert not installer.indexes.variables and not installer.indexes.files
            assert not installer.egress.allows("index.invalid")
        assert session.python_installer.egress.allows("files.pythonhosted.org")


def test_npm_cannot_fetch_a_git_dependency_as_an_archive(sandbox):
    with open_session(EnvironmentOptions(), []) as session:
        allows = session.npm_installer.egress.allows
        assert (allows("codeload.github.com"), allows("files.invalid")) == (False, True)
