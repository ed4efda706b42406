"""Holds one skill's evidence against the bar."""

from typing import Any

from skillpact.conformance.results import TestRun
from skillpact.gate.levels import Standing, standing
from skillpact.gate.request import Bar
from skillpact.gate.results import Attestation, Grant, Level, SkillResult
from skillpact.rules.catalogue import warning
from skillpact.rules.documents import misnamed_contract
from skillpact.rules.validation import Validation
from skillpact.skill import skill_md
from skillpact.skill.contract import IDEMPOTENCY_MODES, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import Place


def decide(
    skill: Skill,
    validation: Validation,
    tests: TestRun | None,
    bar: Bar,
    *,
    is_tested_elsewhere: bool = False,
) -> SkillResult:
    reached = standing(skill, validation, tests, bar.trusted, is_tested_elsewhere)
    findings = [*validation.findings]
    findings += [warning(*notice) for notice in (tests.notices if tests else ())]
    if skill.contract is None and bar.allows_uncontracted:
        is_misnamed = bool(misnamed_contract(skill))
        findings = [
            finding._replace(severity="warn") if finding.code == "CONTRACT_MISSING" else finding
            for finding in findings
            if finding.code != "CONTRACT_MISSING" or is_misnamed
        ]
        is_ok = not any(finding.is_error for finding in findings)
        reason = "It has no contract, which is allowed." if is_ok else "Its SKILL.md has errors."
    else:
        is_ok, reason = _against_the_bar(reached, tests, bar.min_level)
    contract = skill.contract if isinstance(skill.contract, Contract) else None
    is_usable = contract is not None and validation.allows_tests
    return SkillResult(
        path=skill.path,
        name=skill.name,
        level=reached.level,
        is_ok=is_ok,
        reason=reason,
        place=Place(skill.contract_path if skill.contract else skill.shown(skill_md.FILE_NAME)),
        findings=tuple(findings),
        tests=tests,
        next_step=_next_step(reached, is_explained=not is_ok or bool(tests and not tests.is_ok)),
        grants=_grants(contract) if contract else (),
        attestations=tuple(
            Attestation(each.signer, each.signature.role, each.signer in bar.trusted)
            for each in validation.signatures
            if each.is_valid and each.signature.role != "author" and not validation.errors
        ),
        declares=declares(contract) if contract and is_usable else None,
        is_machine_at_fault=bool(
            not is_ok
            and reached.level is Level.L1
            and tests
            and tests.obstacle
            and not tests.failed
            and not tests.unmet
        ),
    )


def declares(contract: Contract) -> dict[str, Any]:
    """A digest of `x.runtime`, for the programs that call the skill."""
    runtimes = sorted(((c.id, c.runtime) for c in contract.capabilities), key=lambda pair: pair[0])
    return {
        "capabilities": len(runtimes),
        "error_classes": {
            code: kind for _, r in runtimes for code, kind in r.error_classes.items()
        },
        "idempotency": {
            mode: [name for name, runtime in runtimes if runtime.idempotency == mode]
            for mode in IDEMPOTENCY_MODES
        },
        "progress": [name for name, runtime in runtimes if runtime.progress],
    }


def _against_the_bar(
    reached: Standing, tests: TestRun | None, min_level: Level | None
) -> tuple[bool, str]:
    required = min_level or Level.L1
    if reached.level.rank < required.rank:
        return False, f"It is below the required {required.name}: {reached.obstacle}."
    if tests and not tests.is_ok:
        if min_level is None:
            return False, f"Its tests must pass, but {reached.obstacle}."
        return True, f"It meets the required {required.name}, although {reached.obstacle}."
    if tests and tests.passed:
        return True, f"It meets the required {required.name}, and its tests pass."
    return True, f"It meets the required {required.name}."


def _next_step(reached: Standing, *, is_explained: bool) -> str:
    if reached.level is Level.L3:
        return ""
    next_level = list(Level)[reached.level.rank + 1].name
    if is_explained:
        return f"For {next_level}: {reached.cure}"
    return f"Not yet {next_level}: {reached.obstacle}. {reached.cure}"


def _grants(contract: Contract) -> tuple[Grant, ...]:
    return tuple(
        Grant(effect, permission.level, permission.scope if permission.level == "scoped" else ())
        for effect, permission in contract.permissions.items()
        if permission.level
    )
