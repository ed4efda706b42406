"""Input at a stated limit is read, and input past it gets a refusal that names the limit."""

from pathlib import Path

import pytest

from helpers.skills import findings, make_skill, skill_md, skillpact, text_at, write

MIB = 2**20


def errors():
    return [each["message"] for each in findings() if each["level"] == "error"]


def nested(levels, core=""):
    return "[" * levels + core + "]" * levels


def aliased(value, times):
    return f"a: &a {value}\nb: [{'*a,' * times}]\n"


@pytest.mark.parametrize(
    ("more", "most", "refusal"),
    [
        (lambda n: f"k: {'a' * n}\n", 262_144 - 45, "over 262,144 characters"),
        (lambda n: f"k: {nested(n)}\n", 63, "deeper than 64 levels."),
        (lambda n: f"a: &a {nested(40)}\nb: {nested(n, '*a')}\n", 23, "64 levels with its aliases"),
        (lambda n: aliased(f"[{'1,' * 999}]", n), 98, "over 100,000 values"),
        (lambda n: aliased("x" * 100_000, n), 82, "8 MiB with its aliases"),
        (lambda n: f"k: 0x{'f' * n}\n", 998, "Put it in quotes"),
    ],
    ids=["characters", "depth", "aliased-depth", "aliased-values", "aliased-text", "integer"],
)
def test_frontmatter(more, most, refusal):
    make_skill(files={"SKILL.md": skill_md(more=more(most))})
    assert errors() == []
    write("demo", {"SKILL.md": skill_md(more=more(most + 1))})
    assert refusal in errors()[0]


@pytest.mark.parametrize(
    ("more", "refusal"),
    [
        ("metadata: &a {<<: *a}\n", "with its aliases written out"),
        ("k: &a [*a]\n", "with its aliases written out"),
        ("k: *a\n", "undefined alias"),
        (f"k: 1{':1' * 300}.5\n", "Put it in quotes"),
    ],
    ids=["merges-itself", "holds-itself", "no-anchor", "float"],
)
def test_values_that_cannot_be_built(more, refusal):
    make_skill(files={"SKILL.md": skill_md(more=more)})
    assert refusal in errors()[0]


@pytest.mark.parametrize("name", ["SKILL.md", "skill.contract.json"])
def test_file_size(name):
    text = (make_skill() / name).read_text()
    write("demo", {name: text.ljust(8 * MIB)})
    assert errors() == []
    write("demo", {name: text.ljust(8 * MIB + 1)})
    assert "over the limit of 8 MiB" in errors()[0]


def test_links_are_checked_in_the_start_of_a_huge_file():
    body = "[a](first.md)\n\n" + ("word " * 200 + "\n") * 300 + "\n[b](last.md)\n"
    make_skill(files={"SKILL.md": skill_md(body=body)})
    broken = [each for each in findings() if each["code"] == "X_LINK_BROKEN"]
    assert list(map(text_at, broken)) == ["first.md)"]


def test_scope_entries():
    def with_entries(number):
        make_skill(declare={"exec": [f"p{n}" for n in range(number - 1)] + ["python3"]})
        return errors()

    assert with_entries(50_000) == []
    assert "over 50,000 entries" in with_entries(50_001)[0]


def test_hashed_files():
    make_skill(files={f"data/{number}": "" for number in range(9_998)})
    assert skillpact("hash", "demo").json["files"] == 10_000
    Path("demo/one-more").touch()
    assert "at most 10,000 files" in skillpact("hash", "demo").json["error"]
