import copy
import json
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.skills import (
    check,
    commit,
    contract,
    edit_contract,
    git,
    make_skill,
    skillpact,
    text_at,
    uncontracted,
    write,
)
from skillpact.diff.compare import compare
from skillpact.skill.loader import parse_contract

SIGNATURE = {"type": "ed25519", "key": "ed25519:AAAA", "sig": "AAAA"}
BASE = contract(
    declare={"read": ["$INPUT_DIR/**"], "network": ["*.example.com"], "write": ["$OUTPUT/*"]},
    capability={
        "effects": ["read", "network", "exec"],
        "effect_scopes": {"network": ["api.example.com"]},
        "conditional_effects": [{"effect": "write", "when": "asked", "scope": ["$OUTPUT/a"]}],
    },
    cases=[{"expect": {"exit_code": 0, "stdout_contains": "ok"}}, {"run": ["true"]}],
    requirements={"binaries": [{"name": "jq"}], "env": [{"name": "REGION"}]},
    integrity={"files": {"SKILL.md": "0" * 64}, "exclude": ["logs/**"], "signatures": [SIGNATURE]},
)
BASE["permissions"]["write"]["confirm"] = "each"


def at(data, path):
    for step in path.split():
        data = data[int(step) if step.isdigit() else step]
    return data


def diff(path, change, *options):
    new = json.loads(json.dumps(BASE))
    change(at(new, path))
    write(".", {"old.json": json.dumps(BASE), "new.json": json.dumps(new, indent=1)})
    return skillpact("diff", "old.json", "new.json", *options)


@pytest.mark.parametrize(
    ("path", "change", "words", "text"),
    [
        (
            "permissions network scope",
            lambda s: s.append("other.test"),
            'now reach "other.test"',
            '"other.test"',
        ),
        (
            "permissions network",
            lambda p: p.update(scope=["**.example.com"]),
            '"**.example.com"',
            '"**.',
        ),
        ("permissions exec", lambda p: p.update(level="any"), "run anything", '"any"'),
        (
            "permissions send",
            lambda p: p.update(level="scoped", scope=["email"]),
            'send to "email"',
            '"email"',
        ),
        (
            "permissions write",
            lambda p: p.update(confirm="session"),
            '"each" to "session"',
            '"session"',
        ),
        ("permissions write", lambda p: p.pop("confirm"), '"each" to "never"', '"write"'),
        (
            "capabilities 0",
            lambda c: c.pop("effect_scopes"),
            '"tool" may now reach "*.example.com"',
            '"network"',
        ),
        (
            "capabilities 0 effect_scopes network",
            lambda s: s.append("b.example.com"),
            "b.example.com",
            "[",
        ),
        ("capabilities 0 effects", lambda e: e.append("write"), "now write", '"write"'),
        ("capabilities 0", lambda c: c.update(destructive=True), "now destructive", "true"),
        (
            "capabilities",
            lambda c: c.append({"id": "new", "summary": "", "effects": ["read"]}),
            "is new, with read",
            '"new"',
        ),
        ("requirements binaries 0", lambda b: b.update(alternatives=["yq"]), 'program "yq"', "{"),
        (
            "requirements",
            lambda r: r.update(packages=[{"ecosystem": "npm", "name": "a"}]),
            'npm package "a"',
            "{",
        ),
        ("requirements env 0", lambda v: v.update(secret=True), "a secret", "{"),
        ("requirements env 0", lambda v: v.update(required=True), "now needs the variable", "{"),
        ("capabilities 0", lambda c: c.update(requires=["jq"]), 'now needs "jq"', '"jq"'),
        (
            "capabilities 0 conditional_effects 0 scope",
            lambda s: s.append("$OUTPUT/b"),
            "$OUTPUT/b",
            "{",
        ),
        ("tests cases 0", lambda c: c.update(run=["id"], expect={}), "checks less", '"c0"'),
        ("tests cases 0", lambda c: c.pop("capability"), "no longer tests", '"c0"'),
        ("tests cases", lambda c: c.pop(), '"c1" is gone', '"tests"'),
        ("tests cases 1", lambda c: c.update(network=True), "can now be skipped", '"c1"'),
        ("", lambda c: c.update(contract_version="0.7"), "falls", '"0.7"'),
        ("integrity", lambda i: i.update(files={}), "no longer hashed", '"integrity"'),
        ("integrity exclude", lambda e: e.append("*.md"), 'leave out "*.md"', "["),
        (
            "integrity signatures",
            lambda s: s.clear(),
            "no longer signed by the author",
            '"signatures"',
        ),
    ],
)
def test_each_kind_of_widening_is_found_on_its_line(path, change, words, text):
    ran = diff(path, change)
    [found] = [each for each in ran.json["changes"] if each["direction"] == "widened"]
    assert (ran.status, ran.json["widened"], len(ran.json["warnings"])) == (0, True, 1)
    assert words in found["message"]
    assert text_at(found).startswith(text)
    assert diff(path, change, "--fail-on-widen").status == 1


@pytest.mark.parametrize(
    ("path", "change", "directions"),
    [
        ("permissions read scope", lambda s: s.insert(0, "$INPUT_DIR/docs/*.md"), []),
        ("permissions network", lambda p: p.update(scope=["*.EXAMPLE.com."], why="Reworded."), []),
        ("capabilities 0 effects", lambda e: e.reverse(), []),
        (
            "tests cases 0",
            lambda c: c.update(id="new", expect={"stdout_contains": "ok", "exit_code": 0}),
            [],
        ),
        ("requirements binaries 0", lambda b: b.update(version="2"), ["changed"]),
        ("capabilities 0", lambda c: c.update(dry_run={"supported": False}), ["changed"]),
        ("tests cases", lambda c: c.append({**c[0], "id": "more"}), []),
        ("integrity files", lambda f: f.update({"SKILL.md": "1" * 64}), []),
        ("permissions read", lambda p: p.update(scope=["$INPUT_DIR/*"]), ["narrowed"]),
        ("permissions read", lambda p: p.update(confirm="each"), ["narrowed"]),
        ("requirements", lambda r: r.pop("binaries"), ["narrowed"]),
        ("tests cases 1", lambda c: c.update(run=["false"]), ["changed"]),
    ],
)
def test_contracts_are_compared_by_meaning(path, change, directions):
    result = diff(path, change).json
    assert (result["widened"], [each["direction"] for each in result["changes"]]) == (
        False,
        directions,
    )


PATHS = ["a", "a/b", "a/b/c", "b", "a/c.md"]
scopes = st.lists(
    st.sampled_from(["a/**", "a/*", "a/b", "**/*.md", "*", "b"]), min_size=1, max_size=3
)
shapes = st.tuples(st.none() | st.just("any") | scopes, st.none() | scopes, st.booleans())


@given(shapes, shapes)
def test_whatever_becomes_allowed_is_a_widening(before, after):
    def build(scope, narrowed, is_listed):
        capability = {
            "effects": ["read"] * is_listed,
            "effect_scopes": {"read": narrowed} if narrowed else {},
        }
        return parse_contract(
            json.dumps(contract(declare={"read": scope}, capability=capability)).encode(), "c"
        )

    def allowed(each):
        owners = {"skill": None, "capability": each.capabilities[0]}
        return {
            (name, path)
            for name, owner in owners.items()
            for path in PATHS
            if each.reach("read", owner).allows(path)
        }

    old, new = build(*before), build(*after)
    assert any(change.widens for change in compare(old, new, None)) >= bool(
        allowed(new) - allowed(old)
    )
    assert compare(old, copy.copy(old), None) == []


def add_host(folder, version="1.0.0"):
    def change(data):
        data["skill"]["version"] = version
        data["permissions"]["network"] = {"level": "scoped", "scope": ["a.test"]}
        data["capabilities"][0]["effects"].append("network")

    edit_contract(change, folder)


def test_old_can_be_a_folder_or_a_revision():
    make_skill("old/demo"), make_skill()
    commit()
    add_host("demo", "2.0.0")
    by_folder, by_revision = (skillpact("diff", old, "demo").json for old in ("old/demo", "HEAD"))
    assert by_folder == by_revision
    assert (by_folder["widened"], by_folder["warnings"]) == (True, [])
    assert skillpact("diff", "absent", "demo").status == 2
    write("demo", {"skill.contract.json": "{"})
    assert "cannot be compared" in skillpact("diff", "HEAD", "demo").json["error"]


def test_the_gate_compares_every_skill_with_its_base():
    for name in ("same", "wider", "moved", "was-broken"):
        make_skill(name)
    uncontracted("plain"), uncontracted("adopted")
    write("was-broken", {"skill.contract.json": "{"})
    commit()
    add_host("wider")
    for name in ("new", "adopted", "was-broken"):
        make_skill(name)
    uncontracted("new-plain")
    Path("elsewhere").mkdir()
    Path("moved").rename("elsewhere/moved")
    options = ("--no-tests", "--allow-uncontracted", "--base", "HEAD")
    report = check(*options)
    assert (report["ok"], report["widened"], check("--no-tests")["widened"]) == (True, True, None)
    assert [f["code"] for s in report["skills"] for f in s["findings"]] == ["X_VERSION_NOT_RAISED"]
    gated = check(*options, "--fail-on-widen")["skills"]
    assert [skill["name"] for skill in gated if not skill["ok"]] == [
        "adopted",
        "new",
        "was-broken",
        "wider",
    ]


def test_a_conditional_host_that_becomes_unconditional():
    def version(always, sometimes):
        capability = {"effect_scopes": {"network": always}}
        capability["conditional_effects"] = [
            {"effect": "network", "when": "asked", "scope": sometimes}
        ]
        return parse_contract(
            json.dumps(contract(declare={"network": ["*.test"]}, capability=capability)).encode(),
            "c",
        )

    [change] = compare(
        version(["a.test"], ["b.test"]), version(["a.test", "b.test"], ["b.test"]), None
    )
    assert change.message == 'The capability "tool" may now always reach "b.test".'


def test_all_that_a_new_skill_declares_is_listed():
    changes = compare(None, parse_contract(json.dumps(BASE).encode(), "c"), None)
    assert {change.kind for change in changes if change.widens} == {
        "contract",
        "read",
        "write",
        "network",
        "exec",
        "capability",
        "requirement",
    }


def test_submodules_archives_and_removals(monkeypatch):
    def pack():
        with tarfile.open("repository/vendored.tgz", "w:gz") as tar:
            tar.add("vendored")

    make_skill("library/inner"), make_skill("vendored"), make_skill("repository/removed")
    commit("library"), commit("repository")
    git(
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        Path("library").resolve(),
        cwd="repository",
    )
    pack()
    commit("repository")
    add_host("vendored")
    pack()
    monkeypatch.chdir("repository")
    git("rm", "-r", "removed")
    report = check("library", "vendored.tgz", "--no-tests", "--base", "HEAD", "--fail-on-widen")
    assert [(skill["name"], skill["ok"]) for skill in report["skills"]] == [
        ("inner", True),
        ("vendored", False),
    ]
    assert report["notes"] == ['This change removes "removed".']
    assert (
        skillpact("diff", "HEAD", "vendored.tgz").json["changes"] == report["skills"][1]["changes"]
    )
    assert check("library", "--no-tests", "--base", "HEAD")["widened"] is False


def test_a_base_that_cannot_be_had_fails_only_the_gate_on_widening():
    make_skill()
    commit()
    plain, gated = (
        check("--no-tests", "--base", "b" * 40, *more) for more in ([], ["--fail-on-widen"])
    )
    assert (plain["ok"], plain["widened"], "no permission diff" in plain["notes"][0]) == (
        True,
        None,
        True,
    )
    assert (gated["ok"], "cannot be had" in gated["errors"][0]) == (False, True)
