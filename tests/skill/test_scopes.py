import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillpact.skill.globs import Glob
from skillpact.skill.scopes import (
    Reach,
    contains,
    has_traversal,
    is_local,
    matches,
    overlaps,
    uncovered,
)


@pytest.mark.parametrize(
    ("effect", "entry", "matched", "unmatched"),
    [
        ("read", "a/*", "a/b a/.hidden", "a a/b/c A/b"),
        ("read", "a/**", "a a/b a/b/c", "ab b/a"),
        ("read", "**/x", "x a/x a/b/x", "/a/x ax"),
        ("read", "**", "a /a/b", ""),
        ("read", "a/**/**", "a a/b", "b"),
        ("read", "a**b", "ab axb", "a/b"),
        ("read", "?.[ch]", "a.[ch]", "a.c ab.[ch]"),
        ("exec", "{a,b}*", "{a,b}c", "a"),
        ("network", "*.example.com", "a.example.com a.b.EXAMPLE.com.", "example.com aexample.com"),
        ("network", "**.example.com", "example.com a.b.example.com", "example.com.evil.test"),
        (
            "network",
            "api-*.example.com",
            "api-1.example.com",
            "api-1.x.example.com x/api-1.example.com",
        ),
        ("network", "*", "a a.b ::1", ""),
        (
            "network",
            "@local",
            "localhost 10.0.0.1 [::1] fe80::1",
            "a.local 010.0.0.1 ::ffff:10.0.0.1",
        ),
    ],
)
def test_matching(effect, entry, matched, unmatched):
    names = (matched + " " + unmatched).split()
    assert [name for name in names if matches(effect, entry, name)] == matched.split()


@pytest.mark.parametrize(
    ("effect", "outer", "inner", "expected"),
    [
        ("read", "a/**", "a/*", True),
        ("read", "a/*.txt", "a/x*.txt", True),
        ("read", "a/?*", "a/*?", True),
        ("read", "**/*", "a/**", True),
        ("read", "a/*", "a/**", False),
        ("read", "a/*/*", "a/**", False),
        ("read", "a/???", "a/*", False),
        ("read", "a/**", "a/../b", False),
        ("read", "/**", "**", False),
        ("network", "*.h", "**.h", False),
        ("network", "?.h", "*.h", False),
        ("network", "**.h", "*.a.h", True),
        ("network", "@local", "127.0.0.1", True),
        ("network", "@local", "10.*.*.*", False),
        ("network", "*", "@local", True),
        ("network", "@*", "@local", False),
    ],
)
def test_containment(effect, outer, inner, expected):
    assert contains(effect, outer, inner) is expected


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("@local", "10.*.*.*", True),
        ("@local", "local*", True),
        ("@local", "*.example.com", False),
        ("@local", "8.8.8.8", False),
        ("a.*.com", "*.b.com", True),
        ("*.a.com", "*.b.com", False),
    ],
)
def test_overlap_of_hosts(one, other, expected):
    assert overlaps("network", one, other) is overlaps("network", other, one) is expected


def test_traversal():
    assert all(map(has_traversal, ["a/", "a//b", "./a", "/", "", "a/../b", "a\\b"]))
    assert not any(map(has_traversal, ["/a", "a/..b", "$OUTPUT/**"]))


def plainly_matches(pattern, name):
    """The definition, with no thought for speed."""
    if not pattern:
        return not name
    head, rest = pattern[0], pattern[1:]
    if head in ("*", "**") and isinstance(pattern, str) == (head == "*"):
        return any(plainly_matches(rest, name[n:]) for n in range(len(name) + 1))
    fits = name and (
        head in ("?", name[0]) if isinstance(pattern, str) else plainly_matches(head, name[0])
    )
    return bool(fits) and plainly_matches(rest, name[1:])


segments = st.one_of(st.just("**"), st.text("ab*?", min_size=1, max_size=2))
patterns = st.lists(segments, min_size=1, max_size=3).map("/".join)
WORDS = ["".join(word) for n in (1, 2) for word in itertools.product("abc", repeat=n)] + ["ccc"]
NAMES = ["/".join(words) for n in (1, 2, 3) for words in itertools.product(WORDS, repeat=n)]


@given(patterns, st.lists(st.text("abc", min_size=1, max_size=4), min_size=1, max_size=5))
@settings(max_examples=500)
def test_matching_follows_the_definition(pattern, name):
    assert Glob(pattern).matches("/".join(name)) == plainly_matches(pattern.split("/"), name)


def instances(pattern):
    """Names that the pattern matches, with each wildcard both as narrow and as wide as it gets."""
    options = {"*": ["", "c", "ccc"], "?": ["c"]}
    parts = [
        ["", "c/", "ccc/c/", "c/c/c/c/"]
        if segment == "**"
        else [
            "".join(w) + "/"
            for w in itertools.product(*(options.get(c, c) for c in segment))
            if any(w)
        ]
        for segment in pattern.split("/")
    ]
    return [name[:-1] for name in map("".join, itertools.product(*parts)) if name]


@given(patterns, patterns)
@settings(max_examples=300)
def test_containment_and_overlap_agree_with_matching(first, second):
    outer, inner = Glob(first), Glob(second)
    names = [*NAMES, *instances(second), "/a"]
    within = [outer.matches(name) for name in names if inner.matches(name)]
    assert outer.contains(inner) == all(within)
    assert outer.overlaps(inner) == inner.overlaps(outer) >= any(within)


@given(patterns, patterns)
@settings(max_examples=300)
def test_globs_that_overlap_have_a_name_in_common(first, second):
    words = ["".join(word) for n in (1, 2) for word in itertools.product("ab", repeat=n)]

    def names():
        for depth in range(1, 6):
            yield from map("/".join, itertools.product(words, repeat=depth))

    one, other = Glob(first), Glob(second)
    assert not one.overlaps(other) or any(one.matches(n) and other.matches(n) for n in names())


def test_a_pattern_made_to_backtrack_is_answered():
    assert not Glob("*a" * 40 + "*b").matches("a" * 5000 + "bc")
    assert not Glob("**/a/" * 40 + "b").matches("a/" * 2000 + "b/c")
    assert not Glob("*a" + "?" * 30).contains(Glob("*b" + "?" * 30))


def test_the_public_vectors_of_local_hosts(public_data):
    cases = json.loads((public_data / "suite/vectors/local-hosts.json").read_text())["cases"]
    assert [[host, int(is_local(host))] for host, _ in cases] == cases


@given(st.lists(patterns, min_size=9, max_size=12), patterns, st.sampled_from(["read", "network"]))
@settings(max_examples=300)
def test_the_index_misses_no_entry_that_contains_another(scope, entry, effect):
    if effect == "network":
        scope, entry = [each.replace("/", ".").upper() for each in scope], entry.replace("/", ".")
    is_covered = entry in scope or any(contains(effect, outer, entry) for outer in scope)
    assert uncovered(effect, scope, [entry]) == ([] if is_covered else [entry])
    name = entry.replace("*", "b").replace("?", "a")
    assert Reach(effect, tuple(scope)).allows(name) == any(matches(effect, e, name) for e in scope)


def test_the_index_knows_local_hosts():
    others = [f"h{number}.test" for number in range(10)]
    assert uncovered("network", [*others, "@local"], ["10.0.0.1", "a.test"]) == ["a.test"]
    assert uncovered("network", [*others, "*"], ["@local"]) == []


@pytest.mark.parametrize("shape", ["$WORKDIR/d{}/*.txt", "**/*-{}-*/**/*.txt", "h{}.*.test"])
def test_an_entry_of_a_long_scope_is_compared_with_few_others(shape, monkeypatch):
    compared = []

    def counted(*pair):
        compared.append(pair)
        return contains(*pair)

    monkeypatch.setattr("skillpact.skill.scopes.contains", counted)
    effect = "network" if shape.endswith("test") else "read"
    scope = [shape.format(number) for number in range(1000)]
    entries = [shape.format(number).replace("*.", "a.") for number in range(500, 1500)]
    assert uncovered(effect, scope, entries) == entries[500:]
    assert len(compared) < 5 * len(entries)
