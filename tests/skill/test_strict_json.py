import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillpact.skill.source import Source, Unreadable
from skillpact.skill.strict_json import MAX_INTEGER, JsonDocument


def parse(text):
    return JsonDocument(Source("f.json", text if isinstance(text, bytes) else text.encode()))


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ('{"a": 1,\n "\\u0061": 2}', 2, 2, "appears twice"),
        ("[9007199254740992]", 1, 2, "beyond"),
        ("[" + "1" * 5000 + "]", 1, 2, "beyond"),
        ("[1,\n NaN]", 2, 2, "finite"),
        ("[-Infinity]", 1, 2, "finite"),
        ("[1e999]", 1, 2, "finite"),
        ('["\\ud800"]', 1, 2, "surrogate"),
        ('{"\\udc00": 1}', 1, 2, "surrogate"),
        ("[" * 65 + "]" * 65, 1, 65, "deeper than 64"),
        ("[" * 100_000, 1, 65, "deeper than 64"),
        ('{"a": 1,\n}', 1, 8, "nothing follows this comma"),
        ('{\n// note\n"a": 1}', 2, 1, "no comments"),
        ("{'a': 1}", 1, 2, "straight double quotes"),
        ('{"a": 1\n "b": 2}', 2, 2, "Add a comma"),
        ('{"a":\u00a01}', 1, 6, "U+00A0"),
        ("", 1, 1, "empty"),
        (b'{\n"a": "caf\xe9"}', 2, 10, "UTF-8"),
        ("{}".encode("utf-16"), 1, 1, "UTF-16"),
        ("{}".encode("utf-16-le"), 1, 1, "UTF-16"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_place_and_the_cause(text, line, column, words):
    with pytest.raises(Unreadable) as refusal:
        parse(text)
    problem = refusal.value.problem
    assert (problem.place.line, problem.place.column) == (line, column)
    assert words in problem.text


@pytest.mark.parametrize(
    "text",
    [
        "[9007199254740991, 9007199254740993.0, 1e300]",
        '["\\ud83d\\ude00", "\\\\ud800"]',
        "[" * 64 + "]" * 64,
    ],
)
def test_the_edges_of_the_profile_are_accepted(text):
    assert parse(text).data == json.loads(text)


values = st.recursive(
    st.none() | st.booleans() | st.integers(-MAX_INTEGER, MAX_INTEGER) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4)
    ),
)


def pointers(value, at=()):
    yield at
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from pointers(value[step], (*at, step))


@given(values, st.sampled_from([None, 0, 2, "\t"]), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_every_value_is_where_its_place_says(value, indent, newline, is_ascii):
    text = json.dumps(value, indent=indent, ensure_ascii=is_ascii)
    document = parse("\ufeff" + text.replace("\n", newline))
    for pointer in pointers(value):
        place = document.place(pointer)
        rest = "\n".join(text.split("\n")[place.line - 1 :])[place.column - 1 :]
        assert json.JSONDecoder().raw_decode(rest)[0] == document.value(pointer)


@given(
    st.lists(
        st.sampled_from([*'{}[],:" \n\\-e.1', '"a"', "NaN", "1e999", '"\\ud800"']), max_size=12
    )
)
@settings(max_examples=500)
def test_any_text_is_read_as_json_does_or_refused(pieces):
    text = "".join(pieces)
    try:
        document = parse(text)
    except Unreadable as refusal:
        assert refusal.problem.fix
    else:
        assert document.data == json.loads(text)
