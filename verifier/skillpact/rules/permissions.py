"""Checks of the skill's permissions, and of each capability's scopes against them."""

import re
from collections.abc import Iterator

from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill
from skillpact.skill.scopes import (
    LOCAL,
    PATH_EFFECTS,
    PATH_VARIABLES,
    VERBS,
    Effect,
    has_traversal,
    uncovered,
)
from skillpact.skill.source import CodedProblem
from skillpact.skill.strict_json import Pointer
from skillpact.support.wording import choices, listing, show, suggest


def check_levels(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for effect, permission in contract.permissions.items():
        level_at = (*permission.at, "level")
        if permission.level == "any" and effect in ("spend", "send"):
            message = f"The skill may {effect} without any limit."
            fix = 'Use the level "scoped", and name the services.'
            yield CodedProblem("HIGH_RISK", contract.problem(level_at, message, fix))
        if permission.level == "scoped" and not contract.document.value(permission.at).get("scope"):
            message = f'The level of {effect} is "scoped", but it has no scope.'
            fix = 'List what the skill touches under "scope", or use the level "none".'
            yield CodedProblem("SCOPE_EMPTY", contract.problem(level_at, message, fix))


def check_permissions_are_used(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    effect_keys = ("effects", "conditional_effects")
    if not all(contract.is_sound("capabilities", "*", key) for key in effect_keys):
        return
    used = {effect for each in contract.capabilities for effect in each.possible_effects}
    for effect, permission in contract.permissions.items():
        if permission.level in ("scoped", "any") and effect not in used:
            message = f"The skill asks for {effect}, but no capability has that effect."
            fix = f'Add "{effect}" to the "effects" of a capability, or use the level "none".'
            at = (*permission.at, "level")
            yield CodedProblem("UNUSED_PERMISSION", contract.problem(at, message, fix))


def check_scope_words(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for effect, permission in contract.permissions.items():
        for index, entry in enumerate(permission.scope):
            at = (*permission.at, "scope", index)
            if entry.startswith("@") and (effect, entry) != ("network", LOCAL):
                message = f"{show(entry)} is not a token that {effect} knows."
                fix = f'The only token is "{LOCAL}", under network.'
                yield CodedProblem("UNKNOWN_SCOPE_TOKEN", contract.problem(at, message, fix))
            for variable in re.findall(r"\$[A-Z_]+", entry):
                if variable not in PATH_VARIABLES:
                    fix = suggest(variable, PATH_VARIABLES, f"Use {choices(PATH_VARIABLES)}.")
                    message = f"{variable} is not a path variable."
                    yield CodedProblem("UNKNOWN_VARIABLE", contract.problem(at, message, fix))


def check_traversal(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    own = [(e, (*p.at, "scope"), p.scope) for e, p in contract.permissions.items()]
    for effect, at, entries in (*own, *_capability_scopes(contract)):
        for index, entry in enumerate(entries):
            if effect in PATH_EFFECTS and has_traversal(entry):
                message = f'{show(entry)} has a backslash, or a ".", ".." or empty segment.'
                fix = 'Write a plain path, such as "$WORKDIR/out/**".'
                if entry.endswith("/") and not has_traversal(f"{entry}**"):
                    fix = f"For all that is in the folder, write {show(entry + '**')}."
                yield CodedProblem("SCOPE_TRAVERSAL", contract.problem((*at, index), message, fix))


def check_scopes_only_narrow(skill: Skill, contract: Contract) -> Iterator[CodedProblem]:
    for effect, at, entries in _capability_scopes(contract):
        permission = contract.permissions[effect]
        if permission.level == "any" or not contract.is_sound(*permission.at):
            continue
        scope = permission.scope if permission.level == "scoped" else ()
        if wider := uncovered(effect, scope, entries):
            declared = listing(map(show, scope)) or 'the level "none"'
            message = (
                f"This capability asks to {VERBS[effect]} {listing(map(show, wider))}, "
                f"but the skill declares only {declared}."
            )
            fix = f"Add it to permissions.{effect}.scope, or narrow it here."
            problem = contract.problem((*at, entries.index(wider[0])), message, fix)
            yield CodedProblem("SCOPE_WIDENED", problem)
        elif scope and not entries and at[-1] == effect and contract.is_sound(*at):
            message = f"An empty list does not narrow {effect}."
            fix = f'List entries, or take "{effect}" out of this capability.'
            yield CodedProblem("SCOPE_WIDENED", contract.problem(at, message, fix))


CHECKS = (
    check_levels,
    check_permissions_are_used,
    check_scope_words,
    check_traversal,
    check_scopes_only_narrow,
)


def _capability_scopes(contract: Contract) -> Iterator[tuple[Effect, Pointer, tuple[str, ...]]]:
    for capability in contract.capabilities:
        for effect, entries in capability.effect_scopes.items():
            yield effect, (*capability.at, "effect_scopes", effect), entries
        for conditional in capability.conditional_effects:
            yield conditional.effect, (*conditional.at, "scope"), conditional.scope
