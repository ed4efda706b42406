"""Our schemas accept what the published ones do, as judged by another validator."""

import copy
import json

import jsonschema
import pytest

from helpers.machine import ROOT
from skillpact.gate.evaluation import evaluate
from skillpact.gate.settings import GateSettings
from skillpact.skill import schema
from skillpact.skill.contract_reader import read_contract
from skillpact.skill.source import Source, Unreadable
from skillpact.skill.strict_json import JsonDocument

REPLACEMENTS = [None, True, 0, 1.5, "", "x", "A b", [], ["x"], [{}], {}, {"x": 1}]


def mutations(value, rebuild=lambda value: value):
    """The document with one member removed, added or replaced, in every way."""
    if isinstance(value, dict):
        yield rebuild({**value, "Unknown": 1})
    steps = (
        list(value)
        if isinstance(value, dict)
        else range(len(value))[:1]
        if isinstance(value, list)
        else ()
    )
    for step in steps[:14]:

        def put(member, step=step):
            changed = copy.copy(value)
            changed[step] = member
            return rebuild(changed)

        without = copy.copy(value)
        del without[step]
        yield rebuild(without)
        yield from map(put, REPLACEMENTS)
        yield from mutations(value[step], put)


def document(data):
    return JsonDocument(Source("c.json", json.dumps(data).encode()))


def full_contract():
    return json.loads((ROOT / "tests/skill/every_key.contract.json").read_text())


def test_the_example_with_every_key_is_valid():
    contract = read_contract(document(full_contract()))
    assert contract.schema_problems == contract.runtime_problems == ()


def test_agreement_with_the_published_contract_schema(public_data):
    published = json.loads((public_data / "suite/schemas/contract-v0.8.json").read_text())
    oracle = jsonschema.Draft202012Validator(published)
    for data in mutations(full_contract()):
        assert (schema.schema_problems("contract", document(data)) == []) == oracle.is_valid(
            data
        ), data


@pytest.mark.parametrize("owner", ["contract", "capability"])
def test_agreement_with_the_published_runtime_schema(public_data, owner):
    published = json.loads((public_data / "suite/schemas/runtime-v0.8-r1.json").read_text())
    oracle = jsonschema.Draft202012Validator({**published, "$ref": f"#/$defs/{owner}"})
    full = full_contract()
    original = (full if owner == "contract" else full["capabilities"][0])["x"]["runtime"]
    for runtime in [*mutations(original), *REPLACEMENTS, {"progress": False}]:
        holder = {"x": {"runtime": runtime}}
        data = holder if owner == "contract" else {"capabilities": [holder]}
        assert (schema.schema_problems("x-runtime", document(data)) == []) == oracle.is_valid(
            runtime
        )


def test_every_damaged_contract_gets_findings_and_no_crash(tmp_path):
    from helpers.skills import make_skill
    from skillpact.skill.loader import load_skill

    skill = load_skill(str(make_skill()))
    for data in mutations(full_contract()):
        try:
            damaged = skill._replace(contract=read_contract(document(data)))
        except Unreadable:
            continue
        [(_, result)] = evaluate([damaged], GateSettings())
        assert all(finding.problem.message and finding.problem.fix for finding in result.findings)
        assert bool(damaged.contract.schema_problems) == (
            "SCHEMA" in [e.code for e in result.errors]
        )
