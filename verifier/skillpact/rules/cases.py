"""Checks of the declared test cases. None of them is run here."""

from collections.abc import Iterator

from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem, Problem
from skillpact.skill.user_schema import schema_fault
from skillpact.support.wording import choices, listing, nearest, show, suggest

# The schema leaves these objects open, so a misspelt key would check nothing, silently.
_KEYS_OF_OPEN_CHECKS = {
    "stdout_json": ("equals", "min", "max", "exists"),
    "files": ("exists", "min_bytes"),
}


def check_capabilities_exist(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    if not contract.is_sound("capabilities", "*", "id"):
        return
    ids = dict.fromkeys(capability.id for capability in contract.capabilities)
    for case in contract.cases:
        if case.capability and case.capability not in ids:
            message = f"No capability has the id {show(case.capability)}."
            fix = suggest(case.capability, ids, f"Use {choices(ids)}.")
            problem = contract.problem((*case.at, "capability"), message, fix)
            yield CodedProblem("TEST_UNKNOWN_CAPABILITY", problem)


def check_network_is_permitted(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for case in contract.cases:
        if case.uses_network and contract.permissions["network"].level == "none":
            message = f'The case {show(case.id)} uses the network, whose level is "none".'
            fix = 'Declare its hosts under permissions.network, or remove "network".'
            problem = contract.problem((*case.at, "network"), message, fix)
            yield CodedProblem("TEST_UNDECLARED_NETWORK", problem)


def check_capabilities_are_tested(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    if not contract.is_sound("tests", "cases", "*", "capability") or not contract.is_sound("kind"):
        return
    if not contract.cases:
        if contract.kind == "tool":
            message = "This tool has no test case, so it cannot reach L2."
            fix = 'Add one under tests.cases, or set "kind" to "instructions" if nothing runs.'
            yield CodedProblem("NO_TESTS", Problem(message, fix, contract.key_place("tests")))
        return
    tested = {case.capability for case in contract.cases}
    if untested := [each for each in contract.capabilities if each.id and each.id not in tested]:
        message = f"No case tests {listing(show(each.id) for each in untested)}."
        fix = 'Add a case whose "capability" is that id.'
        yield CodedProblem(
            "UNTESTED_CAPABILITY", contract.problem((*untested[0].at, "id"), message, fix)
        )


def check_expectations_take_effect(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for case in contract.cases:
        expect = case.expect
        if expect.json_schema and (fault := schema_fault(expect.json_schema)):
            at = (*expect.at, "stdout_json_schema", *fault.at)
            message = f"This is not a JSON Schema, so the case will fail: {fault.message}."
            yield CodedProblem("X_EXPECT_INEFFECTIVE", contract.problem(at, message, fault.fix))
        for at in [check.at for check in expect.json_checks] + [file.at for file in expect.files]:
            known = _KEYS_OF_OPEN_CHECKS[str(at[-2])]
            for key in contract.document.value(at):
                if key not in known and (near := nearest(key, known) if key != "path" else None):
                    message = f"{show(key)} checks nothing."
                    place = contract.key_place(*at, key)
                    problem = Problem(message, f"Did you mean {show(near)}?", place)
                    yield CodedProblem("X_EXPECT_INEFFECTIVE", problem)


CHECKS = (
    check_capabilities_exist,
    check_network_is_permitted,
    check_capabilities_are_tested,
    check_expectations_take_effect,
)
