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

    def __init__(
        self, code: Code, message: str, *, stdout: bytes = b"", exit_code: int | None = None
    ) -> None:
        """`stdout` and `exit_code` are those of a tool that ended in failure."""
        super().__init__(f"{code}: {message}")
        self.code: Code = code
        self.message, self.stdout, self.exit_code = message, stdout, exit_code

    def adding(self, text: str) -> "SkillError":
        return SkillError(
            self.code, self.message + text, stdout=self.stdout, exit_code=self.exit_code
        )


def invalid(message: str) -> SkillError:
    return SkillError("SKILL_VALIDATION_ERROR", message)


def forbidden(message: str) -> SkillError:
    return SkillError("SKILL_POLICY_ERROR", message)
