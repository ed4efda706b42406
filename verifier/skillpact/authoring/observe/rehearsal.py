"""Runs the examples in the sandbox, under a contract that permits nothing."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skillpact.authoring.observe.calendar import TIME_ZONES
from skillpact.authoring.observe.take import Take
from skillpact.conformance.bench import Bench
from skillpact.conformance.results import TestRun
from skillpact.conformance.suite import run_suite
from skillpact.conformance.witness import Summons
from skillpact.conformance.workspace import Listing
from skillpact.errors import Refusal
from skillpact.skill.contract import Case
from skillpact.skill.contract_writer import as_contract, blank_contract, permission
from skillpact.skill.loader import Skill

_MAX_RUNS = 6
# It gives the examples a copy of the skill to write to, and matches nothing that they write.
_NOWHERE = "$SKILL_DIR/.nowhere"


def rehearse(
    bench: Bench, skill: Skill, data: Mapping[str, Any], programs: Iterable[str]
) -> list[Sequence[Take]]:
    """Three takes of each case of `data`, or none of one that is skipped.

    The sandbox shows only programs that are named, so it starts with those that the code
    suggests, and runs again with those that it was asked for in vain.
    """
    shown = dict.fromkeys(programs)
    for _ in range(_MAX_RUNS):
        first = _run(bench, skill, data, shown)
        missed = {name for take in first.values() for name in take.missed_programs} - shown.keys()
        shown |= dict.fromkeys(sorted(missed))
        if not missed:
            break
    runs = [first, *(_run(bench, skill, data, shown, TZ=zone) for zone in TIME_ZONES)]
    indexes = range(len(data["tests"]["cases"]))
    return [[run[index] for run in runs if index in run] for index in indexes]


def run_cases(
    bench: Bench, skill: Skill, data: Mapping[str, Any], summon: Summons | None = None
) -> TestRun:
    contract = as_contract(data, skill.contract_path)
    run = run_suite(bench, skill, contract, summon=summon)
    if run.unmet:
        raise Refusal(run.unmet[0].problem.text)
    if run.error:
        step = re.fullmatch(r"/tests/setup/(\d+)", run.error.place.pointer)
        command = f" The step was `{shlex.join(contract.setup[int(step[1])])}`." if step else ""
        raise Refusal(f"{run.error.text}{command}")
    return run


def _run(
    bench: Bench, skill: Skill, data: Mapping[str, Any], programs: Iterable[str], **env: str
) -> dict[int, Take]:
    takes: dict[int, Take] = {}

    def summon(case: Case, before: Listing) -> Take:
        takes[int(case.at[-1])] = take = Take(before)
        return take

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
    run_cases(bench, skill, trial | {"tests": data["tests"] | {"cases": cases}}, summon)
    return takes
