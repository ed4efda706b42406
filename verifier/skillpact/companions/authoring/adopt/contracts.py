"""Proposes a contract for one skill that has none. Nothing is written."""

import os
from typing import Any, NamedTuple

from skillpact.analysis.found import Found
from skillpact.companions.authoring.adopt.cases import with_cases
from skillpact.companions.authoring.adopt.from_reading import SkillReading
from skillpact.environment.options import EnvironmentOptions
from skillpact.rules.validation import validate_readable
from skillpact.skill.contract_writer import as_contract
from skillpact.skill.loader import Skill
from skillpact.support.errors import MachineError, Refusal
from skillpact.trust.roots import Roots


class NewContract(NamedTuple):
    """What is proposed for one skill."""

    skill: Skill
    data: dict[str, Any] | None  # None: no valid one can be written
    obstacle: str = ""  # why there is none, or why it has no case
    sensitive: tuple[Found, ...] = ()  # credentials and start-up files that it permits


def wants_contract(skill: Skill) -> bool:
    """Not if it has a model signature, which one more file would void."""
    return not os.path.lexists(skill.contract_path) and not skill.has_model_signature


def propose_contract(skill: Skill, options: EnvironmentOptions | None) -> NewContract:
    """Without `options`, nothing of the skill is run."""
    try:
        reading = SkillReading(skill)
        data, obstacle = reading.contract(), ""
        if error := _first_error(skill, data):
            return NewContract(skill, None, error)
        if options and reading.code.scripts:
            try:
                data, obstacle = with_cases(reading, data, options)
            except MachineError as fault:
                obstacle = str(fault)
        data = reading.finish(data)
    except (Refusal, OSError) as fault:
        return NewContract(skill, None, str(fault))
    if error := _first_error(skill, data):
        return NewContract(skill, None, error)
    sensitive = (e for e in reading.analysis.found if e.effect and e.is_secret and e.is_certain)
    return NewContract(skill, data, obstacle, tuple(sensitive))


def _first_error(skill: Skill, data: dict[str, Any]) -> str:
    with_it = skill._replace(contract=as_contract(data, skill.contract_path))
    return next((each.problem.text for each in validate_readable(with_it, Roots()).errors), "")
