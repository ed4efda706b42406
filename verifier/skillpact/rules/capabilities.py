"""Checks of each capability."""

from collections.abc import Iterator
from functools import cache

from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem
from skillpact.skill.user_schema import schema_fault
from skillpact.support.wording import show, suggest


def check_ids_are_unique(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    seen = set()
    for capability in contract.capabilities:
        if capability.id and capability.id in seen:
            message = f"An earlier capability already has the id {show(capability.id)}."
            problem = contract.problem((*capability.at, "id"), message, "Give each its own id.")
            yield CodedProblem("DUP_CAPABILITY", problem)
        seen.add(capability.id)


def check_effects_are_permitted(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for capability in contract.capabilities:
        listed = [(e, (*capability.at, "effects", n)) for n, e in enumerate(capability.effects)]
        conditional = [(c.effect, (*c.at, "effect")) for c in capability.conditional_effects]
        for effect, at in (*listed, *conditional):
            if contract.permissions[effect].level == "none":
                message = f'{show(capability.id)} has the effect {effect}, whose level is "none".'
                fix = f'Give permissions.{effect} the level "scoped" and a scope, or remove this.'
                yield CodedProblem("UNDECLARED_EFFECT", contract.problem(at, message, fix))


def check_destructive(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for capability in contract.capabilities:
        can_destroy = {"write", "send", "spend"} & set(capability.effects)
        is_known = contract.is_sound(*capability.at, "effects")
        if capability.is_destructive and is_known and not can_destroy:
            message = f"{show(capability.id)} is destructive, but does not write, send or spend."
            fix = 'List the effect through which it destroys, or remove "destructive".'
            problem = contract.problem((*capability.at, "destructive"), message, fix)
            yield CodedProblem("DESTRUCTIVE_NO_EFFECT", problem)


def check_schemas(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for capability in contract.capabilities:
        for key, schema in (("inputs", capability.inputs), ("outputs", capability.outputs)):
            if schema and (fault := schema_fault(schema)):
                message = f'"{key}" is not a JSON Schema (2020-12): {fault.message}.'
                problem = contract.problem((*capability.at, key, *fault.at), message, fault.fix)
                yield CodedProblem("BAD_SUBSCHEMA", problem)


def check_requirements_exist(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    if not _programs_are_sound(contract, "name"):
        return
    names = {program.name for program in contract.requirements.programs}
    for capability in contract.capabilities:
        for index, name in enumerate(capability.requires):
            if name not in names:
                message = f"{show(name)} is not among the required binaries or runtimes."
                fix = suggest(name, names, f"Add {show({'name': name})} to requirements.binaries.")
                problem = contract.problem((*capability.at, "requires", index), message, fix)
                yield CodedProblem("UNKNOWN_REQUIREMENT", problem)


def check_feature_kinds(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    if not all(_programs_are_sound(contract, key) for key in ("name", "features_check")):
        return
    kinds = {kind for program in contract.requirements.programs for kind in program.features_check}
    for capability in contract.capabilities:
        for key, features in (
            ("requires_features", capability.requires_features),
            ("optional_features", capability.optional_features),
        ):
            for index, feature in enumerate(features):
                if (kind := feature.partition(":")[0]) not in kinds:
                    message = f"No required program says how to list the kind {show(kind)}."
                    fix = suggest(kind, kinds, 'Add that kind to a program\'s "features_check".')
                    problem = contract.problem((*capability.at, key, index), message, fix)
                    yield CodedProblem("UNKNOWN_FEATURE_KIND", problem)


def check_entries(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    resolve = cache(skill.files.resolve)  # many capabilities may share one script
    for capability in contract.capabilities:
        for index, word in enumerate(capability.cli):
            path = word.removeprefix("$SKILL_DIR/")
            if path != word and not resolve(f"./{path}"):
                if skill.may_share_files and skill.files.is_shared(path):
                    continue
                fix = suggest(path, skill.files.entries, "Add the file, or correct the path.")
                at = (*capability.at, "entry", "cli", index)
                problem = contract.problem(at, f"{show(path)} is not in the skill.", fix)
                yield CodedProblem("ENTRY_MISSING", problem)
        has_entry = capability.cli or capability.mcp_tool or capability.doc
        is_known = contract.is_sound(*capability.at, "entry") and contract.is_sound("kind")
        if contract.kind == "tool" and capability.effects and is_known and not has_entry:
            message = f"{show(capability.id)} has effects, but nothing says how it is called."
            fix = 'Add an "entry" with "cli", "mcp_tool" or "doc".'
            yield CodedProblem("NO_ENTRY", contract.problem((*capability.at, "id"), message, fix))


CHECKS = (
    check_ids_are_unique,
    check_effects_are_permitted,
    check_destructive,
    check_schemas,
    check_requirements_exist,
    check_feature_kinds,
    check_entries,
)


def _programs_are_sound(contract: Contract, key: str) -> bool:
    return all(
        contract.is_sound("requirements", kind, "*", key) for kind in ("binaries", "runtimes")
    )
