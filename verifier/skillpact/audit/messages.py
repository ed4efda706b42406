"""Words a violation: who did what, and exactly what the contract lacks."""

from collections.abc import Sequence

from skillpact.audit.effect_log import Access
from skillpact.audit.results import Violation
from skillpact.environment.paths import covers, without_output
from skillpact.sandbox.events import Program
from skillpact.skill.contract import Capability, Case, Contract
from skillpact.skill.scopes import Effect, Reach
from skillpact.skill.strict_json import Pointer
from skillpact.support.wording import clip, listing, show

_HEADINGS = {"network": "undeclared host"}
_MAX_CHAIN = 5
_OLD_FILE = "$OUTPUT does not cover what was there before."


def violation_of(
    contract: Contract, case: Case, effect: Effect, access: Access, others: Sequence[Access] = ()
) -> Violation:
    """Words an undeclared access. Its fix covers the case's `others` of this effect too."""
    heading = _HEADINGS.get(effect, f"undeclared {effect}")
    message = f"{heading}: {sentence(access)}."
    edits = _edits(contract, contract.capability_of(case), effect, access, others)
    fix = f"If that is intended, {listing(edit for _, edit in edits)}."
    if not access.entry:
        fix = f"If that is intended, declare it in permissions.{effect}. It holds a passed value."
    elif covers(reach := contract.reach(effect), access.target) and not _covers(reach, access):
        fix = f"{_OLD_FILE} {fix} If it is the case's output, list it in expect.files."
    problem = contract.problem(edits[0][0], message, fix)
    return Violation(effect, access.target, _chain(access.program), access.entry, problem)


def sentence(access: Access) -> str:
    return f"{_chain(access.program)} {access.verb} {clip(access.target, 300)}"


def _chain(program: Program | None) -> str:
    """Such as `python3 > tar > gzip`."""
    labels: list[str] = []
    while program and len(labels) < _MAX_CHAIN:
        if program.name != "env":
            labels.append(program.label)
        program = program.parent
    return " > ".join(reversed(labels)) or "the case"


def _covers(reach: Reach, access: Access) -> bool:
    return covers(without_output(reach) if access.is_beyond_output else reach, access.target)


def _edits(
    contract: Contract,
    capability: Capability | None,
    effect: Effect,
    access: Access,
    others: Sequence[Access],
) -> list[tuple[Pointer, str]]:
    permission, entry = contract.permissions[effect], show(access.entry, 300)
    edits: list[tuple[Pointer, str]] = []
    if permission.level == "none":
        entries = dict.fromkeys(show(each.entry, 300) for each in (*others, access) if each.entry)
        wanted = f'{{"level": "scoped", "scope": [{", ".join(entries)}]}}'
        edits.append(((*permission.at, "level"), f"set permissions.{effect} to {wanted}"))
    elif not _covers(contract.reach(effect), access):
        edits.append(((*permission.at, "scope"), f"add {entry} to permissions.{effect}.scope"))
    if capability and effect not in capability.possible_effects:
        edit = f'add "{effect}" to the effects of {show(capability.id)}'
        edits.append(((*capability.at, "effects"), edit))
    narrowed = capability.effect_scopes.get(effect) if capability else None
    if capability and narrowed and not _covers(Reach(effect, narrowed), access):
        edit = f"add {entry} to effect_scopes.{effect} of {show(capability.id)}"
        edits.append(((*capability.at, "effect_scopes", effect), edit))
    return edits or [(permission.at, f"add {entry} to permissions.{effect}.scope")]
