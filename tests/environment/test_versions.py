import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from skillpact.environment.versions import (
    as_npm_range,
    as_pypi_specifier,
    is_in_npm_range,
    satisfies,
)


def versions(shortest):
    return st.lists(st.sampled_from("012"), min_size=shortest, max_size=3).map(".".join)


@given(versions(3), st.sampled_from(["", "==", "!=", ">=", "<=", ">", "<", "~="]), versions(2))
def test_the_installers_are_asked_for_what_the_contract_admits(found, sign, wanted):
    is_admitted = satisfies(found, sign + wanted, "==")
    assert SpecifierSet(as_pypi_specifier(sign + wanted)).contains(found) == is_admitted
    assert sign == "!=" or is_in_npm_range(found, as_npm_range(sign + wanted)) == is_admitted


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("^1.2.3", "1.9.0", "2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("1.x || >=3 <4", "3.1.0", "2.0.0"),
        ("=1.2.3", "1.2.3", "1.2.4"),
    ],
)
def test_npm_ranges(text, inside, outside):
    assert (is_in_npm_range(inside, text), is_in_npm_range(outside, text)) == (True, False)
