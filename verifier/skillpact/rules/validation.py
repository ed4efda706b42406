"""Runs every check that the readable parts of a skill allow."""

from collections.abc import Iterator
from typing import NamedTuple

from skillpact.rules import capabilities, cases, documents, frontmatter, links, permissions, runtime
from skillpact.rules.catalogue import RULES, Finding, as_finding
from skillpact.skill.contract import VERSIONS
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd
from skillpact.skill.source import CodedProblem, Place, Problem
from skillpact.support.errors import Refusal
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import Verification, verify_signatures

_KEYS_OF_EVERY_HARNESS = {"name", "description", "license", "compatibility", "allowed-tools"}
_SKILL_MD_CHECKS = (*frontmatter.CHECKS, links.check_links)
_CONTRACT_CHECKS = (
    *documents.CONTRACT_CHECKS,
    *permissions.CHECKS,
    *capabilities.CHECKS,
    *cases.CHECKS,
    *runtime.CHECKS,
)


class Validation(NamedTuple):
    """The findings and checked signatures of one skill."""

    findings: tuple[Finding, ...]
    signatures: tuple[Verification, ...]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_error]

    @property
    def allows_tests(self) -> bool:
        """Stale hashes and signatures need not keep an author from seeing test results."""
        return all(RULES[error.code].is_about_signing for error in self.errors)


def validate(skill: Skill, roots: Roots) -> Validation:
    contract = skill.contract
    signatures = verify_signatures(contract, roots) if contract else ()
    version = contract.version if contract else VERSIONS[-1]
    findings = (as_finding(each, version) for each in _problems(skill, signatures))
    return Validation(tuple(findings), signatures)


def validate_readable(skill: Skill, roots: Roots) -> Validation:
    """Like `validate`, but a file that cannot be read is a finding too."""
    try:
        return validate(skill, roots)
    except (OSError, Refusal) as error:
        return unreadable(skill, error)


def unreadable(skill: Skill, error: OSError | Refusal) -> Validation:
    """The one finding on a skill whose files cannot be read."""
    problem = Problem(str(error), "", Place(skill.contract_path))
    if isinstance(error, OSError):
        message = f"Cannot read {error.filename}: {error.strerror}."
        problem = problem._replace(message=message, fix="Make it readable, or remove it.")
    return Validation((as_finding(CodedProblem("X_UNREADABLE", problem)),), ())


def _problems(skill: Skill, signatures: tuple[Verification, ...]) -> Iterator[CodedProblem]:
    yield from documents.check_skill_md_is_readable(skill)
    if isinstance(skill.skill_md, SkillMd):
        for check_skill_md in _SKILL_MD_CHECKS:
            yield from check_skill_md(skill, skill.skill_md)
        if skill.skill_md.fields.keys() - _KEYS_OF_EVERY_HARNESS:
            from skillpact.rules.harness import check_harness_fields

            yield from check_harness_fields(skill, skill.skill_md)
    if skill.manifest:
        from skillpact.rules.manifest import check_manifest

        yield from check_manifest(skill, skill.manifest)
    yield from documents.check_contract_is_readable(skill)
    if skill.contract:
        for check_contract in _CONTRACT_CHECKS:
            yield from check_contract(skill, skill.contract)
        if skill.contract.integrity:
            from skillpact.rules import integrity

            yield from integrity.check_files(skill, skill.contract, skill.contract.integrity)
            yield from integrity.check_signatures(skill, skill.contract, signatures)
