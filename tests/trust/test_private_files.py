"""The caller's secrets in a skill's folder reach no test and no release."""

import json
import shutil
import tarfile
from hashlib import sha256
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from helpers.skills import (
    check,
    commit,
    edit_contract,
    git,
    hash_and_sign,
    make_skill,
    skillpact,
    write,
)
from skillpact.skill.git import Repository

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


def private_key(encoding="PEM", form="PKCS8", password=None):
    protection = password and serialization.BestAvailableEncryption(password)
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        getattr(serialization.Encoding, encoding),
        getattr(serialization.PrivateFormat, form),
        protection or serialization.NoEncryption(),
    )


def files_seen():
    script = "import pathlib; top = pathlib.Path(__file__).parent\n"
    script += "print(*(p.relative_to(top) for p in top.rglob('*') if p.is_file())); exit(1)"
    write("demo", {"tool.py": script})
    [case] = check("demo")["skills"][0]["tests"]["cases"]
    return set(case["stdout_tail"].split()) - {"SKILL.md", "skill.contract.json", "tool.py"}


def test_a_private_key_is_known_by_its_content():
    keys = {
        "notes.txt": b"\xef\xbb\xbfMy key:\r\n" + private_key().replace(b"\n", b"\r\n"),
        "deploy": private_key(form="OpenSSH"),
        "old.pem": private_key(form="TraditionalOpenSSL", password=b"word"),
        "raw.bin": private_key("DER"),
        "account.json": json.dumps({"private_key": private_key().decode()}),
        "dist/bundle.js": private_key(),
    }
    mention = {"guide.md": "-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----"}
    make_skill(files=keys | mention)
    skillpact("keygen", "demo/author.pem")
    write("demo", {"tests/ours.pem": Path("demo/author.pem").read_bytes()})
    assert files_seen() == {"guide.md"}
    commit()
    assert files_seen() == {*keys, *mention, "author.pem", "tests/ours.pem"}


def test_a_script_with_a_key_in_it_is_still_read():
    script = f"import requests\nrequests.get('https://a.test')\nKEY = {private_key()!r}"
    make_skill(files={"other.py": script})
    assert "a.test" in [each["target"] for each in check("--no-tests")["skills"][0]["found"]]


def test_a_script_that_is_missing_because_git_ignores_it_is_explained():
    make_skill(files={"../.gitignore": "tool.py\n__pycache__\n", "__pycache__/a.pyc": ""})
    commit()
    [remark] = [f for f in check()["skills"][0]["findings"] if f["code"] == "X_WITHHELD"]
    assert remark["message"].startswith('The tests were not shown "tool.py", which git ignores')


@pytest.mark.parametrize("is_committed", [True, False])
def test_of_what_git_ignores_tests_see_only_packages_and_builds(is_committed):
    make_skill(files={"../.gitignore": "*.local.*\ncache/\ndist/\nnode_modules/\n"})
    commit() if is_committed else git("init")
    hidden = ("a.local.json", "new/b.local.py", "cache/deep/c", "dist/.env")
    shown = ("new/draft.py", "dist/cli.js", "node_modules/a/index.js")
    write("demo", dict.fromkeys((*hidden, *shown), ""))
    assert files_seen() == set(shown)
    git("add", "--force", "demo/cache")
    assert files_seen() == {*shown, "cache/deep/c"}


def test_a_skill_that_git_ignores_as_a_whole_is_tested_as_a_download():
    make_skill(files={"../.gitignore": "demo/\n", "data.txt": "", ".env": ""})
    commit()
    assert files_seen() == {"data.txt"}


def test_git_is_asked_once_for_all_the_skills(monkeypatch):
    for name in "abcd":
        make_skill(name, files={".gitignore": "local\n", "local": ""})
    commit()
    calls, exchange = [], Repository.exchange
    monkeypatch.setattr(Repository, "exchange", lambda *a: calls.append(a) or exchange(*a))
    counts = []
    for paths in ("a", "."):
        calls.clear()
        assert check(paths)["level"] == "L2-tested"
        counts.append(len(calls))
    assert counts[0] == counts[1]


def test_where_git_cannot_answer_nothing_is_shown_or_hashed():
    make_skill()
    commit()
    write(".git", {"index": "damaged"})
    [skill] = check("demo")["skills"]
    assert (skill["tests"], "Git cannot say" in skill["findings"][0]["message"]) == (None, True)
    assert "Git cannot say" in skillpact("hash", "demo").json["error"]


def test_what_git_ignores_is_left_out_by_name_until_it_is_added():
    make_skill(files={"../.gitignore": "*.local.*\n.venv\n"})
    commit()
    write("demo", {"config.local.json": CANARY, ".claude/settings.local.json": CANARY})
    Path("demo/.venv").symlink_to("/usr")
    hashed = skillpact("hash", "demo")
    assert (hashed.json["files"], "config.local.json" in hashed.stderr) == (2, True)
    key = hash_and_sign()
    assert len(released("first", saying="config.local.json")) == 3
    assert check("first/demo.tar.gz", "--trusted-key", key)["level"] == "L3-signed"
    git("add", "--force", "demo/config.local.json")
    assert "demo/config.local.json" in released("second", saying="Dropped 1 signature")


def test_an_untracked_file_is_named_before_it_is_hashed_and_is_not_released():
    make_skill()
    commit()
    write("demo", {"api_key.txt": CANARY})
    first, *_, last = skillpact("hash", "demo", "--format", "text").stdout.splitlines()
    assert ('not track "api_key.txt"' in first, "now lists 3" in last) == (True, True)
    assert "demo/api_key.txt" not in released("out", saying="api_key.txt")
    hash_and_sign()
    refused = skillpact("release", "demo", "--output", "signed")
    assert (refused.status, 'is signed with "api_key.txt"' in refused.stderr) == (1, True)
    write("demo", {"notes.txt": ""})
    edit_contract(lambda data: data["integrity"].update(signatures=[]))
    assert 'and "notes.txt"' in skillpact("check", "--fix", "--no-tests").stdout
