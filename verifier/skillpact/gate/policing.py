"""Holds the skills of a check against the caller's policy."""

import hashlib
import os
from collections.abc import Callable, Iterable

from skillpact.gate.approved import approved_content
from skillpact.gate.decisions import decisions_of
from skillpact.gate.examination import Evidence, validate_only
from skillpact.gate.request import Bar, Request
from skillpact.gate.results import PolicyFile, Report, SkillResult
from skillpact.policy import decision
from skillpact.policy.composition import DangerousPath, Member, find_paths, verdicts_on
from skillpact.policy.decision import SkillDecision, Verdict
from skillpact.policy.document import InvalidPolicy, load_policy, parse_policy
from skillpact.skill.contract import Contract
from skillpact.skill.git import is_checkout_of
from skillpact.skill.loader import Skill
from skillpact.skill.source import Problem
from skillpact.wording import count

_UNDECLARED = Verdict("ask", "It has no contract, so nothing says what it does.")


def under_policy(
    request: Request, path: str, work: "Callable[[Request, Policing], Report]"
) -> Report:
    """`work` gets a request that trusts the policy's keys too."""
    try:
        policing = Policing(path, approved_content(path, request))
    except InvalidPolicy as invalid:
        error = f"The policy has {count(len(invalid.problems), 'mistake')}, so nothing was checked."
        unusable = PolicyFile(path, errors=invalid.problems)
        return Report((), errors=(error,), shard=request.shard, policy=unusable)
    bar, policy = request.bar, policing.policy
    bar = bar._replace(trusted=bar.trusted | policy.trusted_keys, roots=policy.roots(bar.roots))
    report = work(request._replace(bar=bar), policing)
    return report._replace(
        errors=(*report.errors, *policing.errors),
        notes=(*report.notes, *policing.notes),
        policy=policing.file,
    )


class Policing:
    def __init__(self, path: str, approved: bytes | None) -> None:
        """Raises InvalidPolicy."""
        self.notes: list[str] = []
        self.errors: list[str] = []
        self._is_edited = False
        self._mistakes: tuple[Problem, ...] = ()
        self._paths: tuple[DangerousPath, ...] = ()
        if approved is None:
            self.policy = load_policy(path)
        elif is_checkout_of(approved, path):
            self.policy = parse_policy(approved, path)
        else:
            self.policy = parse_policy(approved, f"the base's {path}")
            self._look_at_the_edit(path)

    @property
    def file(self) -> PolicyFile:
        digest = hashlib.sha256(self.policy.document.source.text.encode()).hexdigest()
        warnings = () if self._is_edited else self.policy.warnings
        return PolicyFile(self.policy.file, digest, self._mistakes, warnings)

    def look_at_the_set(self, skills: Iterable[Skill], bar: Bar) -> None:
        """All the skills that were found, also those that this run leaves to another shard."""
        if not self.policy.compositions:
            return
        contracts = [
            (skill, skill.contract if isinstance(skill.contract, Contract) else None)
            for skill in skills
        ]
        needs_trust = "spend_untrusted" in self.policy.compositions and any(
            contract and contract.permissions["spend"].level != "none" for _, contract in contracts
        )

        def member(skill: Skill, contract: Contract | None) -> Member:
            if not contract or not needs_trust:
                return Member(skill.path, contract, is_trusted=False)
            validation = validate_only(skill, bar.roots).validation
            keys = self.policy.trusted_keys
            return Member(skill.path, contract, decision.is_trusted(contract, validation, keys))

        self._paths = find_paths([member(*each) for each in contracts])

    def judge(
        self, result: SkillResult, evidence: Evidence, *, is_signed_later: bool = False
    ) -> SkillResult:
        """A skill with errors has failed already, and its contract is nothing to decide on."""
        skill, validation, _ = evidence
        if result.errors:
            return result
        if not isinstance(skill.contract, Contract):
            verdict = (
                decision.barrier(self.policy, skill.name, None, is_trusted=False) or _UNDECLARED
            )
            decided = SkillDecision(skill.name, None, False, verdict, verdict)
        elif is_signed_later:
            decided = decision.decide(skill.contract, self.policy, is_trusted=True)
        else:
            decided = decision.decide_skill(skill, validation, self.policy)
        shared = list(verdicts_on(skill.path, self._paths, self.policy))
        decisions = decisions_of(decided, self.policy, result.place.file, shared)
        result = result._replace(decisions=decisions)
        if decisions.worst_cause.decision != "deny":
            return result
        reason = f"{'' if result.is_ok else f'{result.reason} '}The policy denies it."
        return result._replace(is_ok=False, reason=reason, is_machine_at_fault=False)

    def _look_at_the_edit(self, path: str) -> None:
        """Once merged, a policy with a mistake would fail every later change."""
        self._is_edited = True
        self.notes.append(
            f"The policy is that of the base. {path} differs, and decides nothing yet."
        )
        try:
            if os.path.lexists(path):
                load_policy(path)
        except InvalidPolicy as invalid:
            self._mistakes = invalid.problems
            self.errors.append(f"This change leaves mistakes in {path}.")
