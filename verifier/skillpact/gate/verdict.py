"""Decides, once and from all the evidence, whether one skill passes."""

from collections.abc import Iterator
from typing import Any

from skillpact.diff.change import Comparison
from skillpact.gate.evidence import Evidence
from skillpact.gate.levels import NO_CODE, LevelResult, level_of
from skillpact.gate.request import Threshold
from skillpact.gate.results import Attestation, DeclaredEffect, Level, SkillResult
from skillpact.gate.settings import GateSettings
from skillpact.gate.signature_check import check_signature
from skillpact.rules.catalogue import Finding, as_finding
from skillpact.rules.documents import misnamed_contract
from skillpact.skill.contract import IDEMPOTENCY_MODES, Contract
from skillpact.skill.loader import Skill
from skillpact.skill.source import CodedProblem
from skillpact.testing.results import TestRun

_ASK_FOR_CASES = ("NO_TESTS", "UNTESTED_CAPABILITY")
WIDENS = "This change widens what it may do."
_AFTER_WIDENING = "Take that out, or have a maintainer accept it with the Action's `accept-label`."


def decide(evidence: Evidence, settings: GateSettings) -> SkillResult:
    skill, validation, tests = evidence.skill, evidence.validation, evidence.tests
    threshold, comparison = settings.threshold, evidence.comparison or Comparison()
    reached = level_of(evidence, threshold.trusted)
    signing = check_signature(skill, validation, threshold.trusted, threshold.roots)
    findings = threshold.shown((*_findings(evidence, threshold), *signing.findings))
    is_widening_fatal = threshold.fails_on_widening and not comparison.is_accepted
    has_errors = any(each.is_error and each not in evidence.files.findings for each in findings)
    # A skill with errors has failed already, and its contract is nothing to decide on.
    policy = None if has_errors else settings.policy
    decisions = policy.decide(evidence, skill.place.file) if policy else None
    is_denied = decisions is not None and decisions.worst_cause.decision == "deny"

    if _is_admitted_without_contract(skill, threshold):
        meets_level = not has_errors
        why = "Its SKILL.md has errors." if has_errors else "It has no contract, which is allowed."
    else:
        meets_level, why = _against_the_threshold(
            reached, evidence, threshold.level_for(has_code=evidence.has_code)
        )
    failures = [why] * (not meets_level) + ["The policy denies it."] * is_denied
    if signing.is_tampered or (threshold.requires_signature and not signing.result.is_ok):
        failures.append(signing.result.reason)
    if comparison.deletes_contract:
        failures = ["This change deletes its contract."]
    elif is_widening_fatal and comparison.widens and not failures:
        failures = [WIDENS]

    is_explained = not meets_level or bool(tests and not tests.is_ok)
    return SkillResult(
        path=skill.path,
        name=skill.name,
        level=reached.level,
        is_ok=not failures,
        reason=" ".join(failures) or why,
        place=skill.place,
        findings=findings,
        tests=tests,
        next_step=_AFTER_WIDENING
        if failures == [WIDENS]
        else _next_step(reached, is_explained=is_explained),
        grants=_grants(skill.contract) if skill.contract else (),
        attestations=tuple(
            Attestation(each.signer, each.signature.role, each.signer in threshold.trusted)
            for each in validation.signatures
            if each.is_valid and each.signature.role != "author" and not validation.errors
        ),
        declares=declares(skill.contract) if skill.contract and validation.allows_tests else None,
        is_machine_at_fault=failures == [why]
        and not evidence.files.errors
        and _is_only_untested(reached, tests),
        changes=comparison.changes,
        is_widening_fatal=is_widening_fatal,
        decisions=decisions,
        signature=signing.result if threshold.trusted else None,
        found=evidence.files.analysis.found,
        programs=evidence.files.programs,
        has_code=evidence.has_code,
        is_accepted=comparison.is_accepted,
        is_untouched=comparison.is_untouched,
    )


def hold_to(threshold: Threshold, result: SkillResult) -> SkillResult:
    """Holds a shard's result to the threshold of a merge, which may be higher."""
    required, is_admitted = (
        threshold.level_for(has_code=result.has_code),
        result.level is Level.NONE,
    )
    is_fatal = threshold.fails_on_widening and not result.is_accepted
    result = result._replace(is_widening_fatal=result.is_widening_fatal or is_fatal)
    if result.is_ok and required and result.level.rank < required.rank and not is_admitted:
        return result._replace(is_ok=False, reason=f"It is below the required {required.name}.")
    if result.is_ok and is_fatal and result.widens:
        return result._replace(is_ok=False, reason=WIDENS, next_step=_AFTER_WIDENING)
    return result


def _is_admitted_without_contract(skill: Skill, threshold: Threshold) -> bool:
    is_expected = skill.has_contract_file or skill.is_contract_named
    return threshold.allows_uncontracted and not is_expected


def _findings(evidence: Evidence, threshold: Threshold) -> Iterator[Finding]:
    skill, comparison = evidence.skill, evidence.comparison
    for finding in evidence.validation.findings:
        if finding.code in _ASK_FOR_CASES and not evidence.has_code:
            continue
        if finding.code != "CONTRACT_MISSING" or not _is_admitted_without_contract(
            skill, threshold
        ):
            yield finding
        elif misnamed_contract(skill):
            yield finding._replace(severity="warn")
    yield from evidence.files.findings
    yield from map(as_finding, evidence.tests.notices if evidence.tests else ())
    yield from map(as_finding, evidence.remarks)
    if comparison and comparison.version_problem:
        yield as_finding(CodedProblem("X_VERSION_NOT_RAISED", comparison.version_problem))


def _is_only_untested(reached: LevelResult, tests: TestRun | None) -> bool:
    """Whether nothing but this machine keeps it from L2."""
    is_hindered = tests and tests.obstacle and not tests.failed and not tests.unmet
    return reached.level is Level.L1 and bool(is_hindered)


def _against_the_threshold(
    reached: LevelResult, evidence: Evidence, min_level: Level | None
) -> tuple[bool, str]:
    required, tests = min_level or Level.L1, evidence.tests
    if reached.level.rank < required.rank:
        return False, f"It is below the required {required.name}: {reached.obstacle}."
    if (tests and not tests.is_ok) or evidence.files.errors:
        if min_level is None:
            rule = (
                "Its tests must pass"
                if (tests and tests.failed) or not evidence.files.errors
                else "It must keep to its contract"
            )
            return False, f"{rule}, but {reached.obstacle}."
        return True, f"It meets the required {required.name}, although {reached.obstacle}."
    if tests and tests.passed:
        return True, f"It meets the required {required.name}, and its tests pass."
    return True, f"It meets the required {required.name}."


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


def _next_step(reached: LevelResult, *, is_explained: bool) -> str:
    if reached.level is Level.L3:
        return ""
    next_level = list(Level)[reached.level.rank + 1].name
    if reached.obstacle == NO_CODE:
        return reached.fix * is_explained
    if is_explained:
        return f"For {next_level}: {reached.fix}"
    return f"Not yet {next_level}: {reached.obstacle}. {reached.fix}"


def _grants(contract: Contract) -> tuple[DeclaredEffect, ...]:
    return tuple(
        DeclaredEffect(
            effect, permission.level, permission.scope if permission.level == "scoped" else ()
        )
        for effect, permission in contract.permissions.items()
        if permission.level
    )
