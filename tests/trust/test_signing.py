import json
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from helpers.skills import (
    codes,
    edit_contract,
    hash_and_sign,
    make_skill,
    process,
    skillpact,
    uncontracted,
    write,
)
from skillpact.skill.contract_reader import read_contract
from skillpact.skill.source import Source
from skillpact.skill.strict_json import JsonDocument
from skillpact.trust import ed25519
from skillpact.trust.payload import signed_bytes

CONTRACT = Path("demo/skill.contract.json")


def signatures():
    return json.loads(CONTRACT.read_text())["integrity"]["signatures"]


def test_keygen_makes_a_private_file_and_never_overwrites():
    assert skillpact("keygen", "key.pem").json["public_key"].startswith("ed25519:")
    key = Path("key.pem").read_bytes()
    assert stat.S_IMODE(Path("key.pem").stat().st_mode) == 0o600
    assert skillpact("keygen", "key.pem").status == 1
    assert Path("key.pem").read_bytes() == key
    assert [path.name for path in Path().iterdir()] == ["key.pem"]


def test_signing_twice_replaces_and_a_second_signer_adds():
    author = hash_and_sign(make_skill(), "--role", "scanner")
    hash_and_sign("demo", "--signer", "CI")
    reviewer = hash_and_sign("demo", "--role", "reviewer", key="reviewer.pem")
    assert [(s["key"], s["role"]) for s in signatures()] == [
        (author, "author"),
        (reviewer, "reviewer"),
    ]
    verified = skillpact("verify", "demo")
    assert (verified.status, verified.json["signatures"]) == (0, {author: True, reviewer: True})


def test_signers_at_work_together_all_keep_their_signatures():
    """Each write is slow, so that without a lock every one would start from the same contract."""
    skillpact("hash", make_skill())
    keys = {skillpact("keygen", f"{n}.pem").json["public_key"] for n in range(3)}
    slowly = "import os, sys, time; os.fsync = lambda _: time.sleep(0.3)"
    script = f"{slowly}; from skillpact.cli import main; sys.exit(main())"
    with ThreadPoolExecutor(3) as pool:
        sign = (sys.executable, "-c", script, "sign", "demo")
        runs = list(pool.map(lambda n: process(*sign, f"{n}.pem"), range(3)))
    assert [ran.status for ran in runs] == [0, 0, 0], runs
    assert {signature["key"] for signature in signatures()} == keys


def test_an_edit_during_signing_is_neither_lost_nor_signed(monkeypatch):
    hash_and_sign(make_skill())
    sign = ed25519.sign

    def edit_and_sign(*arguments):
        edit_contract(lambda data: data["skill"].update(version="2.0.0"))
        return sign(*arguments)

    monkeypatch.setattr(ed25519, "sign", edit_and_sign)
    assert "was changed while" in skillpact("sign", "demo", "author.pem").json["error"]
    assert "2.0.0" in CONTRACT.read_text()


def test_a_repository_is_hashed_and_signed_at_once_or_not_at_all():
    make_skill("skills/a", files={"examples/inner/SKILL.md": "an example"})
    make_skill("skills/b")
    uncontracted("skills/c")
    skillpact("keygen", "key.pem")
    first = Path("skills/a/skill.contract.json")
    assert "skills/c/skill.contract.json" in skillpact("hash", ".").json["error"]
    assert "integrity" not in first.read_text()
    hashed = skillpact("hash", ".", "--exclude", "skills/c").json
    assert (hashed["files"], [each["files"] for each in hashed["skills"]]) == (5, [3, 2])
    write("skills/b", {"tool.py": "changed"})
    assert skillpact("sign", "skills/a", "skills/b", "key.pem").status == 1
    assert '"sig"' not in first.read_text()
    skillpact("hash", "skills/b")
    signed = skillpact("sign", "skills/*", "key.pem", "--exclude", "skills/c").json
    assert signed["skills"] == ["skills/a", "skills/b"]
    assert [skillpact("verify", skill).status for skill in signed["skills"]] == [0, 0]


def test_hash_keeps_signatures_for_as_long_as_they_hold():
    hash_and_sign(make_skill())
    before = CONTRACT.read_bytes()
    assert skillpact("hash", "demo").json["signatures_kept"] == 1
    assert CONTRACT.read_bytes() == before
    edit_contract(lambda data: data["skill"].update(version="2.0.0"))
    assert skillpact("hash", "demo").json["signatures_dropped"] == 1
    hash_and_sign()
    write("demo", {"tool.py": "changed"})
    assert skillpact("hash", "demo").json["signatures_dropped"] == 1
    assert codes() == []


def test_a_rewrite_keeps_the_order_the_characters_and_the_mode():
    make_skill(x={"z": "é", "a": 1.5}, integrity={"exclude": ["*.log"]})
    CONTRACT.chmod(0o640)
    before = json.loads(CONTRACT.read_text())
    skillpact("hash", "demo")
    after = json.loads(CONTRACT.read_text())
    assert list(after) == list(before)
    assert after["integrity"]["exclude"] == ["*.log"]
    assert '"z": "é",\n    "a": 1.5' in CONTRACT.read_text()
    assert stat.S_IMODE(CONTRACT.stat().st_mode) == 0o640


@pytest.mark.parametrize("exclude", [[], ["*.txt"]])
def test_hash_refuses_a_private_key_inside_the_skill(exclude):
    make_skill(integrity={"exclude": exclude})
    skillpact("keygen", "demo/notes.txt")
    before = CONTRACT.read_bytes()
    ran = skillpact("hash", "demo")
    assert (ran.status, CONTRACT.read_bytes()) == (1, before)
    assert "private key" in ran.json["error"]


def test_a_contract_under_another_name_does_not_list_itself():
    make_skill()
    CONTRACT.rename("demo/other.json")
    skillpact("hash", "demo", "--contract", "demo/other.json")
    assert codes("demo", "--contract", "demo/other.json") == []


def test_sign_refuses_what_it_could_not_vouch_for():
    make_skill(contract_version="0.3", cases=[{"timeout_s": 1.5}])
    skillpact("keygen", "key.pem")
    assert "skillpact hash" in skillpact("sign", "demo", "key.pem").json["error"]
    skillpact("hash", "demo")
    assert "1.5" in skillpact("sign", "demo", "key.pem").json["error"]
    assert "keygen" in skillpact("sign", "demo", "demo/tool.py").json["error"]
    write("demo", {"tool.py": "changed"})
    assert "INTEGRITY_MISMATCH" in skillpact("sign", "demo", "key.pem").json["error"]
    assert signatures() == []


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data["permissions"]["exec"]["scope"].append("curl"),
        lambda data: data.update(x={"note": 1}),
        lambda data: data["integrity"].update(exclude=["*.md"]),
        lambda data: data["integrity"]["signatures"][0].update(role="author"),
        lambda data: (entry := data["integrity"]["signatures"][0]).update(
            key="other" + entry["key"][7:]
        ),
        lambda data: (entry := data["integrity"]["signatures"][0]).update(key=entry["key"] + "\n"),
        lambda data: data["integrity"]["signatures"][0].update(sig="AAAA"),
    ],
)
def test_any_change_breaks_the_signature(change):
    hash_and_sign(make_skill(), "--role", "reviewer")
    edit_contract(change)
    assert codes() == ["SIGNATURE_INVALID"]
    assert list(skillpact("verify", "demo").json["signatures"].values()) == [False]


def test_a_signer_appears_once():
    hash_and_sign(make_skill())
    edit_contract(
        lambda data: data["integrity"]["signatures"].extend(data["integrity"]["signatures"])
    )
    assert codes() == ["DUP_SIGNATURE"]


def test_below_0_8_the_role_is_not_signed():
    hash_and_sign(make_skill(contract_version="0.7"))
    assert "role" not in signatures()[0]
    assert codes() == ["SIGNATURE_ROLE_UNSIGNED"]


def test_an_unsigned_contract_does_not_verify():
    ran = skillpact("verify", make_skill())
    assert (ran.status, ran.json["signatures"], ran.json["integrity_ok"]) == (1, {}, True)


@pytest.mark.parametrize(
    ("version", "role"), [("0.2", "author"), ("0.5", "scanner"), ("0.8", "reviewer")]
)
def test_signatures_verify_in_the_reference_and_the_other_way_round(reference, version, role):
    make_skill(contract_version=version, x={"t": {"é": 2.0, "\uff5e": [], "😀": "\n"}})
    theirs = process(reference, "keygen", "theirs.pem").json["public_key"]
    ours = skillpact("keygen", "ours.pem").json["public_key"]
    skillpact("hash", "demo")
    skillpact("sign", "demo", "theirs.pem", "--role", role)
    process(reference, "sign", "demo", "ours.pem", "--role", role)
    for verified in (skillpact("verify", "demo"), process(reference, "verify", "demo")):
        assert (verified.status, verified.json["signatures"]) == (0, {theirs: True, ours: True})


def test_the_public_vectors(public_data):
    vectors = json.loads((public_data / "suite/vectors/jcs-ed25519.json").read_text())
    for vector in vectors["vectors"]:
        document = JsonDocument(Source("c.json", json.dumps(vector["contract"]).encode()))
        payload = signed_bytes(read_contract(document), "author")
        assert payload.decode() == vector["canonical_utf8"]
        assert ed25519.fault(vectors["test_public_key"], vector["ed25519_sig"], payload) is None
