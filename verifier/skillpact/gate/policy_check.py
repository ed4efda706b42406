"""Holds the skills of a check against the caller's policy."""

import hashlib
import os
from collections.abc import Iterable

from skillpact.gate.decisions import decisions_of
from skillpact.gate.evidence import Evidence
from skillpact.gate.results import Decisions, PolicyFile
from skillpact.policy import decision
from skillpact.policy.composition import DangerousPath, SkillInSet, find_paths, verdicts_on
from skillpact.policy.decision import SkillDecision, Verdict
from skillpact.policy.document import InvalidPolicy, load_policy, parse_policy
from skillpact.rules.validation import validate_readable
from skillpact.skill.git import is_checkout_of
from skillpact.skill.loader import Skill
from skillpact.skill.source import Problem
from skillpact.trust.roots import Roots

_UNDECLARED = Verdict("ask", "It has no contract, so nothing says what it does.")


class PolicyCheck:
    """The policy that counts, and its decision on each skill."""

    def __init__(self, path: str, approved: bytes | None) -> None:
        """Raises InvalidPolicy."""
        self.notes: tuple[str, ...] = ()
        self.errors: tuple[str, ...] = ()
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
        warnings = () if self.notes else self.policy.warnings
        return PolicyFile(self.policy.file, digest, self._mistakes, warnings)

    def look_at_the_set(self, skills: Iterable[Skill], roots: Roots) -> None:
        """All the skills that were found, also those that this run leaves to another shard."""
        if not self.policy.compositions:
            return
        skills = list(skills)
        needs_trust = "spend_untrusted" in self.policy.compositions and any(
            skill.contract and skill.contract.permissions["spend"].level != "none"
            for skill in skills
        )

        def is_trusted(skill: Skill) -> bool:
            if not skill.contract or not needs_trust:
                return False
            validation = validate_readable(skill, roots)
            return decision.is_trusted(skill.contract, validation, self.policy.trusted_keys)

        self._paths = find_paths([SkillInSet(s.path, s.contract, is_trusted(s)) for s in skills])

    def decide(self, evidence: Evidence, file: str) -> Decisions:
        """For a skill without errors. `file` stands for a contract that is missing."""
        skill, policy = evidence.skill, self.policy
        if not skill.contract:
            verdict = decision.barrier(policy, skill.name, None, is_trusted=False) or _UNDECLARED
            decided = SkillDecision(skill.name, None, False, verdict, verdict)
        elif evidence.is_signed_later:
            decided = decision.decide(skill.contract, policy, is_trusted=True)
        else:
            decided = decision.decide_skill(skill, evidence.validation, policy)
        shared = list(verdicts_on(skill.path, self._paths, policy))
        return decisions_of(decided, policy, file, shared)

    def _look_at_the_edit(self, path: str) -> None:
        """Once merged, a policy with a mistake would fail every later change."""
        self.notes = (f"The policy is that of the base. {path} differs, and decides nothing yet.",)
        try:
            if os.path.lexists(path):
                load_policy(path)
        except InvalidPolicy as invalid:
            self._mistakes = invalid.problems
            self.errors = (f"This change leaves mistakes in {path}.",)
