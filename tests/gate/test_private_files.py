"""The caller's secrets in a skill's folder reach no test and no release."""

import tarfile
from hashlib import sha256

import pytest

from support.skills import check, commit, edit_contract, git, make_skill, skillpact, write

pytestmark = pytest.mark.usefixtures("sandbox")

CANARY = "feathers"


def reader_of(name):
    script = f"import os; print(open(os.path.dirname(__file__) + '/{name}').read()); exit(1)"
    make_skill(script=script)


def is_seen():
    [skill] = check("demo")["skills"]
    seen = CANARY in skill["tests"]["cases"][0]["stdout_tail"]
    assert seen != ("X_WITHHELD" in [finding["code"] for finding in skill["findings"]])
    return seen


@pytest.mark.parametrize(
    ("name", "is_private"),
    [
        (".env", True),
        ("scripts/.env.local", True),
        ("prod.env", True),
        ("config/credentials.json", True),
        (".env.example", False),
        ("node_modules/a/.npmrc", False),
        ("environment.txt", False),
    ],
)
def test_a_test_sees_a_file_of_secrets_only_once_it_is_committed(name, is_private):
    reader_of(name)
    commit()
    write("demo", {name: CANARY})
    assert is_seen() != is_private
    commit()
    assert is_seen()


@pytest.mark.parametrize(("name", "is_private"), [(".env", True), ("tests/.env", False)])
def test_outside_a_checkout_only_the_top_is_private(name, is_private):
    reader_of(name)
    write("demo", {name: CANARY})
    assert is_seen() != is_private


@pytest.mark.parametrize("guess", ["wrong", CANARY])
def test_listing_a_file_shows_it_only_to_whoever_knows_it(guess):
    reader_of(".env")
    commit()
    skillpact("hash", "demo")
    listed = {".env": sha256(guess.encode()).hexdigest()}
    edit_contract(lambda data: data["integrity"]["files"].update(listed))
    write("demo", {".env": CANARY})
    assert is_seen() == (guess == CANARY)


def test_a_required_skill_keeps_its_secrets_too():
    script = "import os; print(os.listdir('/skillpact/skills/other')); exit(1)"
    make_skill(script=script, requirements={"skills": [{"name": "other"}]})
    make_skill("other", files={".env": CANARY})
    [case] = check()["skills"][0]["tests"]["cases"]
    assert "tool.py" in case["stdout_tail"]
    assert ".env" not in case["stdout_tail"]


def test_a_file_of_secrets_is_not_published():
    make_skill()
    commit()
    write("demo", {".env": CANARY})
    assert "integrity.exclude" in skillpact("hash", "demo").json["error"]
    assert skillpact("release", "demo", "--output", "out").status == 0
    with tarfile.open("out/demo.tar.gz") as archive:
        assert "demo/.env" not in archive.getnames()
    git("add", "demo/.env")
    assert skillpact("hash", "demo").json["files"] == 3
