"""`check --fix` and `migrate` change what is safe to change, and nothing else."""

import json
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.skills import check, codes, edit_contract, hash_and_sign, make_skill, skillpact, write
from skillpact.skill.contract_writer import as_contract, blank_contract, declare

CONTRACT = Path("demo/skill.contract.json")


def fix(*arguments):
    return skillpact("check", "demo", "--fix", *arguments)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("broken", "mended"),
    [
        ('name: demo\ndescription: Use when: it "rains"', 'name: demo\ndescription: "Use when: it \\"rains\\""'),
        ("name: demo\ndescription: Fixes bug #1", 'name: demo\ndescription: "Fixes bug #1"'),
        ("name: demo\ndescription: 2026\nargument-hint: [file] [n]", 'name: demo\ndescription: "2026"\nargument-hint: "[file] [n]"'),
        ("name: My Demo\ndescription: Fine.", "name: demo\ndescription: Fine."),
    ],
)  # fmt: skip
def test_frontmatter_is_mended_line_by_line(broken, mended, newline):
    def page(block):
        return f"---\n{block}\n---\nBody: # kept\n".replace("\n", newline).encode()

    make_skill(files={"SKILL.md": b"\xef\xbb\xbf" + page(broken)})
    ran = fix("--no-tests")
    assert (ran.status, Path("demo/SKILL.md").read_bytes(), codes()) == (0, page(mended), [])
    assert "+" + next(line for line in mended.split("\n") if line not in broken) in ran.stdout


def test_what_quotes_cannot_mend_is_left():
    text = "---\nname: demo\ndescription: a: b\n  and: more\n---\n"
    make_skill(files={"SKILL.md": text})
    assert (fix("--no-tests").status, Path("demo/SKILL.md").read_text()) == (1, text)


def test_the_contract_keeps_its_layout():
    make_skill()
    right = json.dumps(json.loads(CONTRACT.read_text()))
    CONTRACT.write_text(right.replace('"0.8"', "0.8").replace('"demo"', '"old"'))
    ran = fix("--no-tests", "--format", "json")
    assert (ran.json["ok"], CONTRACT.read_text()) == (True, right)
    assert "named the skill as SKILL.md does" in ran.stderr


def test_hashes_are_renewed_unless_someone_signed_them():
    make_skill()
    skillpact("hash", "demo")
    write("demo", {"tool.py": "print(2)", "new.txt": ""})
    assert (fix("--no-tests").status, codes()) == (0, [])
    hash_and_sign()
    write("demo", {"SKILL.md": "---\nname: other\ndescription: Changed.\n---\n"})
    before = CONTRACT.read_bytes()
    assert (fix("--widen").status, CONTRACT.read_bytes()) == (1, before)
    assert "name: other" in Path("demo/SKILL.md").read_text()


def test_a_permission_widens_only_on_confirmation(sandbox):
    make_skill(script="open('a.log', 'w'); open(__file__ + '.cache', 'w'); open('b.log', 'w')")
    before = CONTRACT.read_bytes()
    ran = fix()
    assert (ran.status, CONTRACT.read_bytes()) == (1, before)
    assert "No permission was widened" in ran.stdout
    assert fix("--widen").status == 0
    scope = json.loads(CONTRACT.read_text())["permissions"]["write"]["scope"]
    assert scope == ["$WORKDIR/a.log", "$SKILL_DIR/tool.py.cache", "$WORKDIR/b.log"]
    assert check("demo")["level"] == "L2-tested"
    assert skillpact("check", "demo", "--widen").status == 2


ENTRIES = st.none() | st.lists(st.sampled_from(["a", "a/b", "a/*", "a/**", "c"]), max_size=2)


@given(st.lists(st.tuples(st.integers(0, 2), ENTRIES), max_size=8))
def test_declaring_gives_one_capability_what_it_asks_and_the_others_nothing(steps):
    def allowed(data):
        contract = as_contract(data, "contract")
        assert not contract.schema_problems
        reaches = [contract.reach("read", capability) for capability in contract.capabilities]
        return [
            {name for name in ("a", "a/b", "a/x", "a/b/c", "c", "z") if r.allows(name)}
            for r in reaches
        ]

    data = blank_contract("demo", "1.0.0")
    data["capabilities"] = [{"id": name, "summary": "", "effects": []} for name in "xyz"]
    for index, entries in steps:
        alone = deepcopy(data) | {"permissions": blank_contract("", "")["permissions"]}
        alone["capabilities"] = [{"id": "x", "summary": "", "effects": []}]
        declare(alone, alone["capabilities"][0], "read", entries)
        expected = allowed(data)
        expected[index] |= allowed(alone)[0]
        declare(data, data["capabilities"][index], "read", entries)
        assert allowed(data) == expected


def test_migrate_shows_then_writes_and_drops_what_no_longer_holds():
    make_skill(
        contract_version="0.3",
        cases=[{"expect": {"stdout_json_mode": "last"}}],
        **{"$schema": "s/v0.3.json"},
    )
    hash_and_sign()
    before = CONTRACT.read_bytes()
    shown = skillpact("migrate", "demo").json
    assert (
        shown["written"],
        shown["needs_resign"],
        len(shown["changes"]),
        CONTRACT.read_bytes(),
    ) == (False, True, 6, before)
    assert skillpact("migrate", "demo", "--write").json == shown | {"written": True}
    data = json.loads(CONTRACT.read_text())
    assert (data["contract_version"], data["$schema"], codes()) == ("0.8", "s/v0.8.json", [])
    assert (data["integrity"]["signatures"], data["integrity"]["canonicalization"]) == ([], "jcs")
    hash_and_sign()
    before = CONTRACT.read_bytes()
    assert (
        skillpact("migrate", "demo", "--write").json["needs_resign"],
        CONTRACT.read_bytes(),
    ) == (False, before)
    assert "only moves forward" in skillpact("migrate", "demo", "--to", "0.4").json["error"]
    assert skillpact("migrate", "demo", "--to", "9").status == 1


def test_migrate_marks_an_empty_scope():
    make_skill(contract_version="0.1")
    edit_contract(lambda data: data["permissions"]["exec"].update(scope=[]))
    skillpact("migrate", "demo", "--write")
    assert codes() == ["UNCONFIRMED_DRAFT"]
