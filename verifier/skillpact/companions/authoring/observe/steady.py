"""Compares the scope entries of several runs, to put wildcards where they differ."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence

from skillpact.companions.authoring.observe.timestamps import without_dates
from skillpact.skill.scopes import Effect, contains
from skillpact.testing.results import CaseResult


def steady_entries(effect: Effect, by_run: Sequence[Sequence[str]]) -> list[str]:
    """What every run had stays as it is. Paths that only some had are made more general."""
    runs = [[_without_dates(effect, entry) for entry in each if entry] for each in by_run]
    if effect != "network":
        for vaguer in (_with_any_number, _with_any_ending):
            runs = _made_vaguer(runs, vaguer, _in_all([[*map(vaguer, each)] for each in runs]))
        runs = _made_vaguer(runs, _with_any_name)
    entries = list(dict.fromkeys(entry for each in runs for entry in each))
    series = Counter(_with_any_number(entry) for entry in entries if "/" in entry)
    entries = [_with_any_number(e) if series[_with_any_number(e)] > 1 else e for e in entries]
    entries = list(dict.fromkeys(entries))
    wild = [entry for entry in entries if "*" in entry]
    return [
        entry
        for entry in entries
        if not any(contains(effect, w, entry) and not contains(effect, entry, w) for w in wild)
    ]


def steady_cases(
    cases: Sequence[CaseResult], run_again: Callable[[], Sequence[CaseResult]]
) -> list[CaseResult]:
    """The cases, with entries that will also hold next time. Paths take a second run to tell."""
    has_paths = any("/" in violation.entry for case in cases for violation in case.violations)
    again = {case.id: case for case in run_again()} if has_paths else {}
    return [_steady_case(case, again.get(case.id, case)) for case in cases]


def _steady_case(case: CaseResult, again: CaseResult) -> CaseResult:
    violations = []
    for each in case.violations:
        by_run = [[v.entry for v in c.violations if v.effect == each.effect] for c in (case, again)]
        entries = steady_entries(each.effect, by_run)
        wider = (entry for entry in entries if contains(each.effect, entry, each.entry))
        violations.append(each._replace(entry=next(wider, each.entry)))
    return case._replace(violations=tuple(violations))


def _made_vaguer(
    runs: list[list[str]], vaguer: Callable[[str], str], wanted: set[str] | None = None
) -> list[list[str]]:
    """Changes the paths that not every run had, where that gives one of the `wanted` entries."""
    everywhere = _in_all(runs)

    def changed(entry: str) -> str:
        is_unsteady = "/" in entry and entry not in everywhere
        return (
            vaguer(entry) if is_unsteady and (wanted is None or vaguer(entry) in wanted) else entry
        )

    return [[*map(changed, each)] for each in runs]


def _in_all(runs: list[list[str]]) -> set[str]:
    return set(runs[0]).intersection(*runs[1:])


def _without_dates(effect: Effect, entry: str) -> str:
    is_path = effect != "network" and "/" in entry
    return without_dates(entry).replace("\\", "?") if is_path else entry


def _with_any_number(entry: str) -> str:
    return re.sub(r"[0-9]+", "*", entry)


def _with_any_ending(entry: str) -> str:
    """As for a temporary name with a prefix, such as `build-k3j2h1_x`."""
    return re.sub(r"(?<=[^/][-_.])[\w*]{6,}(?=(\.[a-z]{1,5})?(/|$))", "*", entry)


def _with_any_name(entry: str) -> str:
    path = entry.removesuffix("/**")
    folder, name = posixpath.split(path)
    extension = re.search(r"(?<=.)\.[a-z]{1,5}$", name)
    return f"{folder}/*{extension[0] if extension else ''}{entry[len(path) :]}" if folder else entry
