"""The Python API. What this module exports stays as it is; the other modules may change."""

import os
from collections.abc import Iterable

from skillpact.companions.runtime.audit_log import Record
from skillpact.companions.runtime.errors import SkillError
from skillpact.companions.runtime.executor import Executor
from skillpact.companions.runtime.guidance import apply_guidance
from skillpact.companions.runtime.registry import Registry
from skillpact.companions.runtime.results import Result
from skillpact.companions.runtime.settings import Question, Settings
from skillpact.companions.runtime.tools import Tool
from skillpact.environment.options import EnvironmentOptions
from skillpact.gate import check as gate
from skillpact.gate.request import Request, Threshold
from skillpact.gate.results import Level, Report, SkillResult
from skillpact.policy.document import load_policy
from skillpact.policy.model import Policy
from skillpact.rules import validation
from skillpact.rules.catalogue import Finding
from skillpact.rules.validation import Validation
from skillpact.skill.loader import Skill, load_skill
from skillpact.support import host
from skillpact.support.errors import MachineError, Refusal, Stop, UsageError
from skillpact.testing.options import TestOptions
from skillpact.trust.roots import Roots
from skillpact.trust.signatures import trusted_signers

__all__ = [
    "Executor",
    "Finding",
    "Level",
    "MachineError",
    "Policy",
    "Question",
    "Record",
    "Refusal",
    "Registry",
    "Report",
    "Result",
    "Settings",
    "Skill",
    "SkillError",
    "SkillResult",
    "Stop",
    "Tool",
    "UsageError",
    "Validation",
    "apply_guidance",
    "check",
    "load",
    "load_policy",
    "validate",
]

AnyPath = str | os.PathLike[str]


def load(folder: AnyPath, contract: AnyPath | None = None) -> Skill:
    """Reads SKILL.md, the contract and the manifest. What is wrong with them, `validate` tells."""
    return load_skill(os.fspath(folder), os.fspath(contract) if contract else None)


def validate(skill: Skill | AnyPath) -> Validation:
    """Runs nothing."""
    return validation.validate(skill if isinstance(skill, Skill) else load(skill), Roots())


def check(
    *paths: AnyPath,
    min_level: Level | str | None = None,
    trusted_keys: Iterable[str] = (),
    policy: AnyPath | None = None,
    allow_uncontracted: bool = False,
    run_tests: bool = True,
) -> Report:
    """What `skillpact check` does."""
    request = Request(
        paths=tuple(os.fspath(path) for path in paths) or (".",),
        threshold=Threshold(
            Level.named(min_level) if isinstance(min_level, str) else min_level,
            trusted_signers(list(trusted_keys)),
            allow_uncontracted,
        ),
        tests=TestOptions(EnvironmentOptions(host.processors())) if run_tests else None,
        policy=os.fspath(policy) if policy else None,
    )
    return gate.check(request)
