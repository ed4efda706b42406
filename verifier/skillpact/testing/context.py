"""What all the cases of one skill's test run share."""

from skillpact.environment.session import Session
from skillpact.environment.skill_environment import SkillEnvironment
from skillpact.skill.contract import Contract
from skillpact.skill.loader import Skill
from skillpact.testing.case_observer import ObserverFactory
from skillpact.testing.options import TestOptions


class TestEnvironment(SkillEnvironment):
    """A skill's environment, with the caller's choices about its tests."""

    def __init__(
        self,
        session: Session,
        skill: Skill,
        contract: Contract,
        options: TestOptions,
        new_observer: ObserverFactory | None,
    ) -> None:
        super().__init__(session, skill, contract)
        self.options, self.new_observer = options, new_observer
