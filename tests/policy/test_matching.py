from itertools import product

import pytest

from helpers.policies import ENTRIES, PROBES, compiled, policy, rule, skill
from skillpact.policy import matching

OTHER_SPELLINGS = {
    "read": [
        "*/x",
        "a/x",
        "$INPUT/x",
        "~/.ssh",
        "$HOME/.SSH/a",
        "/home/u/.ssh/*",
        "${WORKDIR}/a",
        "$WORKDIR/.home/.ssh/a",
        "**/.git",
        "/etc",
        "?*/**",
    ],
    "network": [
        "**",
        "https://me@a.test/x",
        "a.test:443",
        "[::1]:80",
        "fe80:*",
        "a.**.test",
        "*.*",
    ],
    "exec": ["**", "RM.exe", "rm -rf", "../bin/rm", "/bin/*", "*/rm"],
}


@pytest.mark.parametrize("effect", OTHER_SPELLINGS)
def test_the_index_misses_no_pattern_that_bears_on_an_entry(effect):
    entries = [*ENTRIES[effect], *PROBES[effect], *OTHER_SPELLINGS[effect]]
    index = matching.Entries(effect, entries)
    tests = (matching.covers, matching.may_meet, matching._is_in_folder)
    for entry, (number, pattern) in product(entries, enumerate(entries)):
        if any(test(effect, pattern, entry) for test in tests):
            assert number in index.near(entry), (pattern, entry)


def test_a_long_scope_and_a_long_policy_are_not_compared_pair_by_pair(monkeypatch):
    compared = []
    monkeypatch.setattr(matching, "overlaps", lambda *pair: compared.append(pair))
    skill(read=[f"$WORKDIR/d{number}/*.txt" for number in range(300)])
    patterns = {"allow": "**/shared{}/*.key", "deny": "**/keys{}/*"}
    rules = (rule(d, "read", *map(each.format, range(300))) for d, each in patterns.items())
    assert len(compiled("cursor", policy(*rules))["config"]["permissions"]["allow"]) == 300
    assert len(compared) < 3000
