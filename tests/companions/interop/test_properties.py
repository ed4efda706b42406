"""Round trips, the completeness of `lossy`, and the verdicts of other people's tools."""

import copy
import json
import re
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.machine import ROOT
from helpers.skills import contract, process, skillpact, write
from skillpact.companions.interop import ranges
from skillpact.environment.versions import satisfies
from skillpact.skill import schema
from skillpact.skill.source import Source
from skillpact.skill.strict_json import JsonDocument
from skillpact.skill.yaml_block import YamlBlock
from skillpact.skill.yaml_document import YamlDocument
from skillpact.support.yaml_writer import as_yaml

few = settings(max_examples=60)
texts = st.text(max_size=8) | st.sampled_from(["no", "1e3", "0o7", "<<", "---", "a\n---\nb", "~"])
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**9), 10**9)
    | st.sampled_from([0.5, 1e-07])
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
words = st.text("abcA1-_./ ", min_size=1, max_size=6)
versions = st.tuples(*[st.integers(0, 2)] * 3).map(lambda parts: ".".join(map(str, parts)))


def some(*entries):
    return st.lists(st.sampled_from(entries), unique=True, max_size=3)


def named(*names, **optional):
    items = st.fixed_dictionaries({"name": st.sampled_from(names)}, optional=optional)
    return st.lists(items, max_size=3, unique_by=lambda item: item["name"])


constraints = st.sampled_from(["1.2", "==1.2.3", ">=1.2.0,<2", ">= 0.2.1, <0.3.0", "~=1.4", "new"])
wanted = {"version": constraints, "optional": st.booleans()}
contracts = st.builds(
    contract,
    declare=st.fixed_dictionaries(
        {
            "read": st.just("any") | some("$INPUT", "~/notes/**"),
            "write": st.just("any") | some("$OUTPUT"),
            "network": st.just("any") | some("@local", "a.example", "*.b.example", "**.c.example"),
            "exec": st.just("any") | some("jq", "git"),
            "spend": st.just("any") | some("maps", "speech"),
            "send": some("email"),
        }
    ),
    requirements=st.fixed_dictionaries(
        {
            "binaries": named("jq", "git", **wanted),
            "runtimes": named("python3", "node", **wanted),
            "skills": named("other", "Not Valid", **wanted),
            "env": named("TOKEN", "LANG", secret=st.booleans(), required=st.booleans()),
        }
    ),
)
os_entries = st.fixed_dictionaries(
    {"id": words, "lifecycle": st.sampled_from(["STABLE", "RETIRED"]), "tool_id": words},
    optional={"input_schema": values, "mutates_input": values, "note": values},
)
os_documents = st.builds(
    lambda identity, rest: rest | identity,
    st.fixed_dictionaries({"skill_id": words})
    | st.fixed_dictionaries({"id": words})
    | st.fixed_dictionaries(
        {"skill": st.fixed_dictionaries({"id": words}, optional={"version": versions})}
    ),
    st.fixed_dictionaries(
        {},
        optional={
            "version": versions | values,
            "package": values,
            "provides": st.lists(os_entries, max_size=5, unique_by=lambda entry: entry["id"]),
            "dependencies": st.lists(
                st.fixed_dictionaries({}, optional={"skill_id": words, "version_range": texts}),
                max_size=2,
            ),
        },
    ),
)


def fragment(result):
    return result.get("frontmatter") or result.get("document") or {"metadata": result["metadata"]}


def without_pointer(result):
    document = copy.deepcopy(fragment(result))
    document.pop("x-skillpact", None)
    document.get("metadata", {}).pop("skillpact", None)
    return document


def fits_our_schema(draft):
    document = JsonDocument(Source("draft.json", json.dumps(draft).encode()))
    return schema.schema_problems("contract", document) == []


@few
@given(document=os_documents)
def test_an_os_capability_document_comes_back_unchanged(imported, export, document):
    draft = imported(document, "os-capability")["contract"]
    assert fits_our_schema(draft)
    result = export(draft, "os-capability", "--against", "source.json")
    assert json.dumps(without_pointer(result), sort_keys=True) == json.dumps(
        document, sort_keys=True
    )
    assert (result["mismatches"], result["schema_errors"]) == ([], [])


@pytest.mark.parametrize("name", ["mda", "autovault"])
@few
@given(original=contracts)
def test_a_round_trip_keeps_each_effect_or_reports_it(imported, export, name, original):
    result = export(original, name)
    draft = imported(as_yaml(fragment(result)), name)["contract"]
    assert fits_our_schema(draft)
    for effect, before in original["permissions"].items():
        after = draft["permissions"][effect]
        is_reported = any(line.startswith(f"permissions.{effect}") for line in result["lossy"])
        is_respelt = "**.c.example" in before.get("scope", ())
        assert after == before or is_reported or is_respelt
        if effect not in ("spend", "send") and before["level"] != "none":
            assert after["level"] != "none"
    again = export(draft, name)
    third = export(imported(fragment(again), name)["contract"], name)
    assert without_pointer(third) == without_pointer(again)


@pytest.mark.parametrize("name", ["mda", "autovault", "os-capability"])
@few
@given(data=st.data())
def test_no_source_gives_a_crash_or_a_broken_draft(imported, name, data):
    keys = "name version requires metadata mda capabilities tools network packages runtime id"
    keys += " cost-hints paid-apis depends-on provides skill dependencies requires-secrets"
    trees = st.recursive(
        values | st.lists(texts, max_size=3),
        lambda inner: st.dictionaries(st.sampled_from(keys.split()), inner, max_size=3),
        max_leaves=5,
    )
    result = imported(data.draw(trees.filter(lambda tree: not isinstance(tree, str))), name)
    assert (
        fits_our_schema(result["contract"]) if result["ok"] else "source.json:" in result["error"]
    )


def leaves(value, at=()):
    if not isinstance(value, dict | list):
        yield at
        return
    for step, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(member, (*at, step))


def is_listed(at, lossy):
    steps = (rf"\[({step})?\]" if isinstance(step, int) else re.escape(f".{step}") for step in at)
    prefixes = reduce(lambda inner, step: f"{step}({inner})?", reversed(list(steps)))
    return any(re.fullmatch(prefixes, "." + line.partition(": ")[0]) for line in lossy)


@pytest.mark.parametrize("name", ["mda", "autovault", "os-capability"])
def test_each_value_of_a_contract_reaches_the_export_or_is_listed_as_lost(export, name):
    original = json.loads((ROOT / "tests/skill/every_key.contract.json").read_text())
    for key in ("effect_scopes", "conditional_effects"):  # they would refuse a changed scope
        del original["capabilities"][0][key]
    result = export(original, name)
    implied = {("$schema",), ("contract_version",), ("kind",), ("skill", "name")}
    carried = [at for at in leaves(original) if not is_listed(at, result["lossy"])]
    assert carried
    for at in set(carried) - implied:
        changed = copy.deepcopy(original)
        holder = reduce(getitem, at[:-1], changed)
        value = holder[at[-1]]
        if at[-1] == "level":
            holder["level"] = "any" if value == "none" else "none"
            changed["capabilities"] = [{"id": "a", "summary": "A.", "effects": []}]
        elif isinstance(value, str):
            holder[at[-1]] = f"{value}1"
        else:
            holder[at[-1]] = not value if isinstance(value, bool) else 7
        assert without_pointer(export(changed, name)) != without_pointer(result), at


@given(value=st.dictionaries(texts, values, max_size=3))
def test_what_we_write_as_yaml_we_read_back(value):
    block = YamlBlock(Source("a.yaml", as_yaml(value).encode()), "file")
    assert json.dumps(YamlDocument(block).data) == json.dumps(value)


@given(lowest=versions, found=versions)
def test_a_caret_admits_what_semver_says(lowest, found):
    floor, version = (tuple(map(int, each.split("."))) for each in (lowest, found))
    fixed = 1 if floor[0] else 2 if floor[1] else 3
    constraint = ranges.as_constraint(f"^{lowest}")
    is_admitted = version >= floor and version[:fixed] == floor[:fixed]
    assert satisfies(found, constraint, ">=") == is_admitted
    assert ranges.as_exact_or_caret(constraint) == f"^{lowest}"


@few
@given(original=contracts, version=st.sampled_from(["1.0.0", "1.0.0-rc.1", "1.0.0+7"]))
def test_the_published_schemas_accept_exports_and_drafts(
    imported, export, published_mda_schema, published_contract_schema, original, version
):
    original["skill"]["version"] = version
    heading = {"name": "demo", "description": "A small example."}
    published_mda_schema.validate(heading | fragment(export(original, "mda")))
    for name in ("mda", "autovault", "os-capability"):
        draft = imported(heading | fragment(export(original, name)), name)["contract"]
        published_contract_schema.validate(draft)


def test_exports_agree_with_the_reference(reference):
    declare = {"read": ["$INPUT"], "write": "any", "network": ["a.example"], "spend": ["maps"]}
    requirements = {
        "binaries": [{"name": "jq"}],
        "packages": [{"ecosystem": "pypi", "name": "rich"}],
        "runtimes": [{"name": "python3", "version": ">=3.9"}],
    }
    write("demo", {"skill.contract.json": json.dumps(contract(declare=declare, requirements=requirements))})  # fmt: skip
    ours, theirs = (
        {name: fragment(run("convert", "demo", "--to", name).json) for name in ("mda", "autovault")}
        for run in (skillpact, lambda *words: process(reference, *words))
    )
    assert ours["mda"]["metadata"]["mda"].pop("version") == "1.0.0"
    assert ours["autovault"].pop("metadata") == {"version": "1.0.0"}
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mda", "metadata: {mda: {requires: {tools: [Grep, 'Bash(jq:*)'], network: local, packages: [jq], runtime: ['node>=20'], cost-hints: {paid-apis: [maps]}}}}"),
        ("autovault", "version: 1.2.0\nlicense: MIT\ntools_required: [shell.run]\ncapabilities: {network: true, filesystem: readonly}"),
    ],
)  # fmt: skip
def test_imports_agree_with_the_reference(reference, imported, name, text):
    ours = imported(f"name: demo\n{text}", name)["contract"]
    theirs = process(reference, "convert", "source.md", "--from", name).json["contract"]
    for permission in theirs["permissions"].values():
        permission.pop("why", None)
    for key in ("skill", "permissions"):
        assert ours[key] == theirs[key]
    assert ours.get("requirements", {}) == {k: v for k, v in theirs["requirements"].items() if v}
    assert ours["capabilities"][0]["effects"] == theirs["capabilities"][0]["effects"]
