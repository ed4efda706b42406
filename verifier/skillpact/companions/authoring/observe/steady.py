"""Compares the scope entries of several runs, to put wildcards where they differ."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from skillpact.companions.authoring.observe.timestamps import without_dates
from skillpact.skill.scopes import Effect, contains


def steady_entries(effect: Effect, by_run: Sequence[Sequence[str]]) -> list[str]:
    """What every run had stays as it is. Paths that only some had are made more general."""
    names = [e for each in by_run for e in each if e and (effect == "network" or "/" not in e)]
    runs = [
        [without_dates(e).replace("\\", "?") for e in each if e and e not in names]
        for each in by_run
    ]
    for vaguer in (_with_any_number, _with_any_ending, _with_any_name):
        everywhere = set(runs[0]).intersection(*runs[1:])
        general = set(map(vaguer, runs[0])).intersection(*(map(vaguer, each) for each in runs[1:]))
        is_last = vaguer is _with_any_name
        runs = [
            [
                e if e in everywhere or not (is_last or vaguer(e) in general) else vaguer(e)
                for e in each
            ]
            for each in runs
        ]
    paths = list(dict.fromkeys(entry for each in runs for entry in each))
    series = Counter(map(_with_any_number, paths))
    paths = [_with_any_number(e) if series[_with_any_number(e)] > 1 else e for e in paths]
    order = {entry: None for each in by_run for entry in each if entry in names or entry in paths}
    entries = list(order | dict.fromkeys(paths))
    wild = [entry for entry in entries if "*" in entry]
    return [
        entry
        for entry in entries
        if not any(contains(effect, w, entry) and not contains(effect, entry, w) for w in wild)
    ]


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
