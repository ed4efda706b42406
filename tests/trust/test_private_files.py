"""The caller's secrets in a skill's folder reach no test and no release."""

import shutil
import tarfile
from hashlib import sha256

import pytest

from helpers.skills import check, commit, edit_contract, git, make_skill, skillpact, write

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
        (".Env-prod", True),
        (".aws/credentials", True),
        ("tests/.env", True),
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
    write("demo", {name: f"{CANARY}, filled in"})
    assert is_seen() != is_private


@pytest.mark.parametrize(("name", "is_private"), [("scripts/.env", True), ("tests/.env", False)])
@pytest.mark.parametrize("is_in_a_checkout", [True, False])
def test_in_a_download_only_test_data_is_not_private(name, is_private, is_in_a_checkout):
    if is_in_a_checkout:
        commit()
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
    git("add", "--intent-to-add", "demo/.env")
    assert "demo/.env" not in released("first", saying=".env")
    commit()
    assert "demo/.env" in released("second")
    assert skillpact("hash", "demo").json["files"] == 3


def released(output, saying=""):
    ran = skillpact("release", "demo", "--output", output)
    assert (ran.status, saying in ran.stdout) == (0, True), ran
    with tarfile.open(f"{output}/demo.tar.gz") as archive:
        return archive.getnames()


def test_a_clone_inside_the_skill_speaks_for_its_own_files():
    make_skill(files={"lib/token.json": "{}", "lib/.gitignore": "local.txt\n"})
    commit("demo/lib")
    git("clone", "--quiet", "--separate-git-dir=store", "demo/lib", "lib")
    shutil.rmtree("demo/lib")
    shutil.move("lib", "demo")
    commit()
    write("demo/lib", {"local.txt": CANARY})
    names = released("out")
    assert ("demo/lib/token.json" in names, "demo/lib/local.txt" in names) == (True, False)


def test_a_hooks_variables_do_not_hide_what_git_ignores(monkeypatch, tmp_path):
    make_skill(files={"../.gitignore": "local.txt\n", "local.txt": CANARY})
    commit()
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    assert "demo/local.txt" not in released("out")
