"""What reading a skill's files shows, in the sentences that the OWASP items quote."""

from collections.abc import Iterable

from skillpact.analysis.found import Found
from skillpact.audit.found_audit import action_of, must_declare
from skillpact.gate.evidence import Evidence
from skillpact.report.found import label, not_determined, place_within
from skillpact.skill.allowed_tools import effects_of_tools
from skillpact.skill.contract import Contract
from skillpact.support.wording import listing


class FoundFacts:
    """Each sentence is empty where there is nothing to tell."""

    def __init__(self, evidence: Evidence, contract: Contract) -> None:
        analysis, self._folder = evidence.files.analysis, evidence.skill.path
        self._found = [each for each in analysis.found if not each.is_not_run]
        self._is_compared = evidence.validation.allows_tests
        self._undeclared = [e for e in self._found if self._is_compared and not e.is_declared]
        # Unlike the gate's findings, these do not depend on `--audit`.
        self._excess = must_declare(analysis, contract) if self._is_compared else []

    @property
    def excess(self) -> str:
        named = self._placed((action_of(each), each) for each in self._excess)
        return named and f"Its files can {named}, which it does not declare."

    @property
    def comparison(self) -> str:
        if not self._is_compared:
            return "Its files were not compared with a valid contract."
        return self.excess or "Reading its files showed no more that it must declare."

    @property
    def hooks(self) -> str:
        return self._sentence("It runs unasked:", (e for e in self._found if e.kind == "hook"))

    @property
    def secrets(self) -> str:
        return self._sentence("Sensitive:", (each for each in self._found if each.is_secret))

    @property
    def unsettled(self) -> str:
        return not_determined(self._found, self._folder)

    @property
    def grants(self) -> str:
        grants = (each for each in self._undeclared if each.kind == "grant")
        wider = (each for each in grants if any(effects_of_tools([each.target or ""])))
        return self._sentence("Beyond its contract, it grants itself", wider)

    @property
    def packages(self) -> str:
        return self._sentence("Its files also use", (e for e in self._undeclared if e.package))

    @property
    def unpinned(self) -> str:
        fetched = (
            e for e in self._found if e.package and e.package.launcher and not e.package.version
        )
        return self._sentence("It fetches whatever is the latest version of", fetched)

    @property
    def hosts(self) -> str:
        return self._sentence("Its files reach", (e for e in self._found if e.kind == "network"))

    def _sentence(self, start: str, found: Iterable[Found]) -> str:
        named = self._placed((label(each), each) for each in found)
        return named and f"{start} {named}."

    def _placed(self, named: Iterable[tuple[str, Found]]) -> str:
        """Each name once, with its first line."""
        places: dict[str, str] = {}
        for name, found in named:
            places.setdefault(name, place_within(found, self._folder))
        return listing((f"{name} ({place})" for name, place in places.items()), limit=5)
