"""Why a call did not give a result."""

from typing import Literal

from skillpact.support.errors import Refusal

Code = Literal[
    "SKILL_VALIDATION_ERROR",
    "SKILL_POLICY_ERROR",
    "SKILL_ENGINE_UNAVAILABLE",
    "SKILL_EXECUTION_ERROR",
    "SKILL_TIMEOUT",
    "SKILL_CANCELLED",
    "SKILL_OUTPUT_LIMIT",
    "SKILL_OUTPUT_INVALID",
    "SKILL_PREPARE_FAILED",
]


class SkillError(Refusal):
    """A call that was refused or failed, with a stable code."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code: Code = code
        self.message = message


def invalid(message: str) -> SkillError:
    return SkillError("SKILL_VALIDATION_ERROR", message)


def forbidden(message: str) -> SkillError:
    return SkillError("SKILL_POLICY_ERROR", message)
