"""Finds out which examples need a passed variable, by running them without it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skillpact.companions.authoring.observe.observation import Observation
from skillpact.companions.authoring.observe.run_examples import run_once
from skillpact.environment.session import Session
from skillpact.skill.loader import Skill

_DURATION = re.compile(r"[0-9]+\.[0-9]+")


def needed_variables(
    session: Session,
    skill: Skill,
    data: Mapping[str, Any],
    programs: Iterable[str],
    observations: Mapping[int, Sequence[Observation]],
) -> dict[int, list[str]]:
    """The variables that each observed case needs, by its place among the cases."""
    needed: dict[int, list[str]] = {place: [] for place in observations}
    for name in session.options.pass_env:
        cases = [
            case | {"skip_unless_env": [n for n in case.get("skip_unless_env", ()) if n != name]}
            if place in needed
            else case
            for place, case in enumerate(data["tests"]["cases"])
        ]
        trial = {**data, "tests": data["tests"] | {"cases": cases}}
        without = run_once(session, skill, trial, programs)
        for place, names in needed.items():
            if place not in without or _differs(observations[place], without[place]):
                names.append(name)
    return needed


def _differs(with_it: Sequence[Observation], without: Observation) -> bool:
    """What a host would make of a missing variable cannot be seen, so that counts too."""
    aspects = zip(_aspects(without), *map(_aspects, with_it), strict=True)
    return any(each.undeclared["network"] for each in with_it) or any(
        len(set(usual)) == 1 and other != usual[0] for other, *usual in aspects
    )


def _aspects(observation: Observation) -> tuple[object, ...]:
    return (
        observation.exit_code,
        _DURATION.sub("", observation.stdout),
        _DURATION.sub("", observation.stderr),
        frozenset((path, entry and entry.size) for path, entry in observation.changes.items()),
        *(frozenset(each.entry for each in seen) for seen in observation.undeclared.values()),
    )
