import pytest

from skillpact.audit.entries import lasting_entry
from skillpact.environment.secret_mask import SecretMask
from skillpact.sandbox.view import View


@pytest.mark.parametrize(
    ("path", "entry"),
    [
        ("/home/me/tool/state.db", "/**/tool/state.db"),
        ("/home/me/notes.txt", "/**/notes.txt"),
        ("/home/me/tool/90209a0341a6c112/state.db", "/**/tool/*/state.db"),
        ("/home/me/tool/2027-01-04/90209a0341a6c112/**", "/**/tool/*/*/**"),
    ],
)
def test_a_path_of_this_machine_keeps_a_name_that_tells_it_apart(monkeypatch, path, entry):
    monkeypatch.setenv("HOME", "/home/me")
    assert lasting_entry("write", path, View([]), SecretMask([])) == entry
