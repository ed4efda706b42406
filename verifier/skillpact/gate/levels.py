"""The level that a skill reaches, and what keeps it from the next."""

from typing import NamedTuple

from skillpact.gate.evidence import Evidence
from skillpact.gate.results import Level
from skillpact.rules.validation import Validation
from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill
from skillpact.support.wording import count, listing
from skillpact.testing.results import TestRun

NO_CODE = "it has no code to test"


class LevelResult(NamedTuple):
    """The level reached, and how to reach the next."""

    level: Level
    obstacle: str = ""  # what keeps it from the next level
    fix: str = ""


def level_of(evidence: Evidence, trusted: frozenset[str]) -> LevelResult:
    skill, validation, tests = evidence.skill, evidence.validation, evidence.tests
    if validation.errors or not (contract := skill.contract):
        return LevelResult(Level.NONE, *_short_of_l1(skill, validation))
    if (errors := evidence.files.errors) and not (tests and tests.failed):
        excess = f"its files can do {count(len(errors), 'thing')} that it does not declare"
        return LevelResult(
            Level.L1, excess, "Remove that, or declare it: `skillpact check --fix --widen`."
        )
    if not evidence.has_code and not evidence.is_tested_elsewhere:
        fix = (
            "To ask less of skills that are only instructions, set `instructions-min-level` to L1."
        )
        return LevelResult(Level.L1, NO_CODE, fix)
    if not evidence.is_tested_elsewhere and (gap := _short_of_l2(contract, tests)):
        return LevelResult(Level.L1, *gap)
    if gap := _short_of_l3(skill, contract, validation, tests or TestRun(), trusted):
        return LevelResult(Level.L2, *gap)
    return LevelResult(Level.L3)


def _short_of_l1(skill: Skill, validation: Validation) -> tuple[str, str]:
    others = [error for error in validation.errors if error.code != "CONTRACT_MISSING"]
    if not skill.has_contract_file and len(others) < len(validation.errors):
        if not others:
            return "it has no contract", "Write one with `skillpact init`."
        fix = "Correct what the findings name, and write a contract with `skillpact init`."
        return f"it has {count(len(others), 'error')} and no contract", fix
    if skill.contract and validation.allows_tests:
        return "its hashes or signatures are stale", validation.errors[0].problem.fix
    return f"it has {count(len(validation.errors), 'error')}", "Correct what the findings name."


def _short_of_l2(contract: Contract, tests: TestRun | None) -> tuple[str, str] | None:
    if tests and tests.unmet:
        names = listing(requirement.name for requirement in tests.unmet)
        return f"it needs {names}", tests.unmet[0].problem.fix
    if not contract.cases:
        return "it declares no test", "Add a case under tests.cases."
    if tests is None:
        return "its tests were not run", "Run the check with tests."
    if tests.obstacle and not tests.is_confined:
        return "this machine cannot run its tests", str(tests.obstacle)
    if tests.error:
        return "its setup failed", "Correct tests.setup."
    if tests.failed:
        failed = f"{len(tests.failed):,} of {count(len(tests.cases), 'case')} failed"
        if any(case.violations for case in tests.failed):
            return (
                failed,
                "Correct the skill, or declare what it does: `skillpact check --fix --widen`.",
            )
        return failed, "Correct the skill, or what the case expects."
    if not tests.is_confined:
        return "its tests ran without the sandbox", "Leave out `--no-sandbox`."
    if tests.audit_fault:
        fix = tests.obstacle.fix if tests.obstacle else "`skillpact doctor` checks the tracer."
        return f"the audit did not run ({tests.audit_fault.rstrip('.')})", fix
    if all(case.uses_network for case in tests.passed):
        fix = "Add a case that needs neither the network nor a variable."
        return "no case passed with the network cut off", fix
    return None


def _short_of_l3(
    skill: Skill,
    contract: Contract,
    validation: Validation,
    tests: TestRun,
    trusted: frozenset[str],
) -> tuple[str, str] | None:
    vouched = [each for each in validation.signatures if each.signer in trusted]
    if not validation.signatures:
        return (
            "it is not signed",
            f"Run {_signing(skill, contract)}, and trust the key that this prints.",
        )
    if not contract.is_at_least("0.8"):
        fix = f'Set the version to "0.8", and run {_signing(skill, contract)}.'
        return "its contract's version is below 0.8", fix
    if tests.altered_files:
        fix = "Keep what the skill writes out of its signed files, with integrity.exclude."
        return f"its tests changed the signed {listing(tests.altered_files)}", fix
    if any(each.is_valid and each.signature.role == "author" for each in vouched):
        return None
    if unchecked := [each for each in vouched if each.is_valid is None]:
        return "a trusted signature could not be checked", f"The reason: {unchecked[0].reason}."
    if vouched:
        return "only a reviewer or a scanner of it is trusted", "Trust its author as well."
    signers = listing((f"`{each.signer}`" for each in validation.signatures), limit=3)
    fix = f"It is signed by {signers}. Give `check` an author whom you know as `trusted-key`."
    return "none of its signers is trusted", fix


def _signing(skill: Skill, contract: Contract) -> str:
    from skillpact.rules.integrity import sign_again_command

    return f"`{sign_again_command(skill, contract, must_sign=True)}`"
