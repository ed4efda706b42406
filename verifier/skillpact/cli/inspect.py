"""`skillpact inspect`: shows what skills and plugins can do. It runs nothing."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from skillpact.analysis.reading import analyse, analyse_plugin
from skillpact.analysis.tree import Tree
from skillpact.arguments.common import add_format
from skillpact.audit.found_audit import with_declarations
from skillpact.gate.request import Request
from skillpact.gate.sources import open_sources
from skillpact.report.console import Console
from skillpact.report.found import Inspected, inspection_text
from skillpact.report.json_report import FOUND
from skillpact.skill.loader import Skill
from skillpact.skill.plugins import find_plugins
from skillpact.support.errors import Refusal
from skillpact.support.wording import listing, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="folders, globs or archives of skills (default: .)"
    )
    add_format(parser)


def run(arguments: Namespace, console: Console) -> int:
    paths = tuple(arguments.paths) or (".",)
    with open_sources(Request(paths)) as sources:
        if sources.errors:
            raise Refusal(sources.errors[0])
        skills = [_inspected(sources.load(folder)) for folder in sources.folders]
        plugins = list(_plugins(find_plugins(paths, (), sources.folders)))
    if not skills and not plugins:
        places = listing(map(show, paths))
        raise Refusal(f"No skill was found in {places}. A skill is a folder with a SKILL.md.")
    data = {"ok": True, "skills": [*map(_json, skills)], "plugins": [*map(_json, plugins)]}
    return console.result(data, partial(inspection_text, [*skills, *plugins]))


def _inspected(skill: Skill) -> Inspected:
    analysis, contract = analyse(skill), skill.contract
    if not contract or contract.schema_problems:
        return Inspected(skill.path, skill.name, analysis)
    return Inspected(
        skill.path, skill.name, with_declarations(analysis, contract), has_contract=True
    )


def _plugins(folders: list[str]) -> Iterator[Inspected]:
    for folder in folders:
        real = Path(os.path.realpath(folder))
        if (analysis := analyse_plugin(Tree(real, folder))).found:
            yield Inspected(folder, real.name, analysis, is_plugin=True)


def _json(each: Inspected) -> dict[str, object]:
    return {
        "path": each.path,
        "name": each.name,
        "programs": each.analysis.programs,
        "found": FOUND.write(each.analysis.found),
    }
