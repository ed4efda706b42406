"""Over random contracts and policies: no output allows what the decision asks about or denies."""

import json
from collections import Counter
from pathlib import Path

import pytest

from companions.interop.targets import models
from companions.interop.targets.promise import (
    WHOLE,
    breaches,
    demands,
    first_match,
    is_partly_open,
    rank,
    stands_for,
)
from helpers.machine import installed
from helpers.policies import FOLDERS, PROBES, draw
from helpers.skills import process, write
from skillpact.companions.interop.targets import hushspec, rego
from skillpact.companions.interop.targets.harnesses import HARNESSES, schema_errors, translate


@pytest.fixture(scope="module")
def drawings():
    return [draw(seed) for seed in range(400)]


def test_the_drawings_reach_every_decision_on_every_effect(drawings):
    seen = Counter(
        (effect, demand)
        for each in drawings
        for (effect, _), demand in demands(each).items()
        if demand
    )
    assert len(seen) == 15
    assert min(seen.values()) > 50


def test_an_entry_is_as_strict_as_every_name_that_it_stands_for(drawings):
    for drawn in drawings:
        for skill in drawn.decided.skills.values():
            verdicts = [
                *skill.permissions,
                *(v for each in skill.capabilities for v in each.verdicts),
            ]
            assert rank(skill.decision_worst_case) >= max(rank(v.decision) for v in verdicts)
            for verdict in verdicts:
                for name in PROBES.get(verdict.effect, ()):
                    if stands_for(verdict, name):
                        said = first_match(drawn.policy, verdict.effect, name)
                        assert rank(verdict.decision) >= rank(said), (drawn.policy, verdict, name)


@pytest.mark.parametrize("harness", HARNESSES)
def test_no_harness_is_looser(harness, drawings):
    answers = Counter()
    for drawn in drawings:
        translation = translate(harness, drawn.grants)
        answer = getattr(models, harness.replace("-", "_"))(translation.files)
        assert schema_errors(harness, translation) == []
        assert list(breaches(drawn, answer, is_codex=harness == "codex")) == [], (
            drawn.policy,
            drawn.contracts,
            translation.files,
        )
        answers.update(answer(*key) for key, demand in demands(drawn).items() if demand == "allow")
    assert answers["allow"] + answers["unasked"] > answers.total() / 4, "to deny all would be easy"


def test_no_skill_closes_a_whole_tool_that_the_policy_leaves_partly_open(drawings):
    whole = {"read": {"Read", "Read(./**)"}, "write": {"Edit", "Edit(./**)"}, "exec": {"Bash"}}
    checked = 0
    for drawn in drawings:
        denied = translate("claude-code", drawn.grants).config["permissions"]["deny"]
        for effect, rules in whole.items():
            own = [rule for rule in drawn.policy["rules"] if rule["effect"] == effect]
            is_closed = any(
                p in WHOLE for r in own if r["decision"] == "deny" for p in r.get("scope", "*")
            )
            is_closed |= effect in drawn.decided.policy.sandbox.closed_effects
            if is_partly_open(drawn.policy, effect, "deny") and not is_closed:
                assert rules.isdisjoint(denied), (drawn.policy, drawn.contracts)
                checked += 1
    assert checked > 500


def test_codex_opens_its_sandbox_only_to_what_the_policy_allows(drawings):
    opened = 0
    for drawn in drawings:
        answer = models.codex(translate("codex", drawn.grants).files)
        for effect in ("write", "network"):
            for name in PROBES[effect]:
                if name != "$OUTPUT" and answer(effect, name) == "unasked":
                    assert first_match(drawn.policy, effect, name) == "allow", (drawn.policy, name)
                    opened += 1
    assert opened > 50


def test_the_hushspec_sdk_is_no_looser(drawings):
    for drawn in drawings[:200]:
        [text] = hushspec.translate(drawn.grants, "skills", FOLDERS).files.values()
        assert list(breaches(drawn, models.hushspec(text))) == [], (drawn.contracts, text)


@pytest.mark.parametrize(
    ("make", "query", "words"),
    [
        (rego.plain, "decision", {}),
        (rego.aps, "decision", {"ask": "deny"}),
        (rego.acs, "verdict.decision", {"ask": "escalate"}),
    ],
)
def test_opa_gives_each_tool_its_worst_case(make, query, words, drawings):
    expected, calls = [], []
    for number, drawn in enumerate(drawings[:60]):
        module = next(iter(make(drawn.grants, "any").files.values()))
        write("bundle", {f"{number}.rego": f"package p{number}\n" + module.partition("\n")[2]})
        tools = {tool.name: decision for tool, decision in drawn.grants.tools.items()}
        assert all(
            rank(tools[name]) >= rank(d)
            for (kind, name), d in demands(drawn).items()
            if kind == "tool"
        )
        for name, decision in {**tools, "unknown": "deny"}.items():
            given = json.dumps({"tool_name": name, "tool": {"name": name}})
            calls.append(f"[d | d := data.p{number}.{query} with input as {given}][0]")
            expected.append(words.get(decision, decision))
    Path("bundle/all.rego").write_text(f"package probe\nanswers := [{', '.join(calls)}]\n")
    ran = process(
        installed("opa"), "eval", "--strict", "--format=raw", "--data=bundle", "data.probe.answers"
    )
    assert ran.json == expected, ran.stderr


@pytest.mark.parametrize(
    ("harness", "name"), [("claude-code", "claude-code-settings"), ("codex", "codex-config")]
)
def test_the_harnesses_own_schemas_accept_the_settings(harness, name, drawings, public_data):
    from jsonschema_rs import validator_for

    validator = validator_for(
        json.loads((public_data / f"facts/schemas/{name}.schema.json").read_text())
    )
    for drawn in drawings:
        validator.validate(translate(harness, drawn.grants).config)
