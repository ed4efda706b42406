"""Runs the examples in the sandbox, under a contract that permits nothing."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skillpact.companions.authoring.observe.observation import Observation
from skillpact.companions.authoring.observe.timestamps import TIME_ZONES
from skillpact.environment.session import Session
from skillpact.environment.workspace import Listing
from skillpact.skill.contract import Case
from skillpact.skill.contract_writer import as_contract, blank_contract, permission
from skillpact.skill.loader import Skill
from skillpact.support.errors import Refusal
from skillpact.testing.case_observer import ObserverFactory
from skillpact.testing.options import TestOptions
from skillpact.testing.results import TestRun
from skillpact.testing.suite import run_suite

_MAX_RUNS = 6
# It gives the examples a copy of the skill to write to, and matches nothing that they write.
_NOWHERE = "$SKILL_DIR/.nowhere"


def run_examples(
    session: Session, skill: Skill, data: Mapping[str, Any], programs: Iterable[str]
) -> list[Sequence[Observation]]:
    """Three observations of each case of `data`, or none of one that is skipped.

    The sandbox shows only programs that are named, so it starts with those that the code
    suggests, and runs again with those that it was asked for in vain.
    """
    shown = dict.fromkeys(programs)
    for _ in range(_MAX_RUNS):
        first = run_once(session, skill, data, shown)
        missed = {
            name for observation in first.values() for name in observation.missed_programs
        } - shown.keys()
        shown |= dict.fromkeys(sorted(missed))
        if not missed:
            break
    runs = [first, *(run_once(session, skill, data, shown, TZ=zone) for zone in TIME_ZONES)]
    indexes = range(len(data["tests"]["cases"]))
    return [[run[index] for run in runs if index in run] for index in indexes]


def run_cases(
    session: Session,
    skill: Skill,
    data: Mapping[str, Any],
    new_observer: ObserverFactory | None = None,
) -> TestRun:
    contract = as_contract(data, skill.contract_path)
    options = TestOptions(session.options, network_skip_reason="it needs the network")
    run = run_suite(session, skill, contract, options, new_observer=new_observer)
    if run.unmet:
        raise Refusal(run.unmet[0].problem.text)
    if run.error:
        step = re.fullmatch(r"/tests/setup/(\d+)", run.error.place.pointer)
        command = f" The step was `{shlex.join(contract.setup[int(step[1])])}`." if step else ""
        raise Refusal(f"{run.error.text}{command}")
    return run


def run_once(
    session: Session, skill: Skill, data: Mapping[str, Any], programs: Iterable[str], **env: str
) -> dict[int, Observation]:
    """One observation of each case that is not skipped, by its place among the cases."""
    observations: dict[int, Observation] = {}

    def new_observer(case: Case, before: Listing) -> Observation:
        observations[int(case.at[-1])] = observation = Observation(before)
        return observation

    trial = blank_contract(**{key: data["skill"][key] for key in ("name", "version")})
    trial["permissions"]["write"] = permission([_NOWHERE])
    # No case names this capability, so it shows programs without permitting them.
    scopes = {"exec": list(programs)}
    trial["capabilities"] = [{"id": "a", "summary": "", "effects": [], "effect_scopes": scopes}]
    trial["requirements"] = data.get("requirements", {})
    cases = [
        case | {"capability": "", "env": env | case.get("env", {})}
        for case in data["tests"]["cases"]
    ]
    trial["tests"] = data["tests"] | {"cases": cases}
    run = run_cases(session, skill, trial, new_observer)
    doubts = [each.problem.text for each in run.notices if each.code == "X_PACKAGE_INCOMPLETE"]
    for place, result in enumerate(run.cases):
        if place in observations:
            observations[place].hidden_path_fix = result.hidden_path_fix
            observations[place].package_doubt = " ".join(doubts)
    return observations
