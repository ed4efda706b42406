"""Checks of the `x.runtime` declarations."""

from collections.abc import Iterator

from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem
from skillpact.support.wording import show


def check_shape(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for each in contract.runtime_problems:
        yield CodedProblem("RUNTIME_DECL", each.problem)


def check_each_code_has_one_class(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    first_class = dict(contract.runtime.error_classes)
    for capability in contract.capabilities:
        for code, error_class in capability.runtime.error_classes.items():
            if first_class.setdefault(code, error_class) != error_class:
                at = (*capability.at, "x", "runtime", "errors", "classes", code)
                message = (
                    f"The error code {show(code)} has the class {show(error_class)} here, "
                    f"and {show(first_class[code])} elsewhere."
                )
                yield CodedProblem(
                    "RUNTIME_DECL", contract.problem(at, message, "Give it one class.")
                )


def check_idempotency_agrees(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for capability in contract.capabilities:
        mode = capability.runtime.idempotency
        if mode and capability.is_idempotent is (mode == "none"):
            message = f'{show(mode)} contradicts "idempotent": {show(capability.is_idempotent)}.'
            at = (*capability.at, "x", "runtime", "idempotency")
            yield CodedProblem(
                "RUNTIME_DECL", contract.problem(at, message, "Change one of the two.")
            )


CHECKS = (check_shape, check_each_code_has_one_class, check_idempotency_agrees)
